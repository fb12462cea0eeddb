package apply

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// podsOf lists a workload's pods, but for those that are being deleted.
func podsOf(ctx context.Context, client *kube.Client, workload *object.Object) ([]*kube.Live, error) {
	selector := labels.SelectorFromSet(workload.PodTemplate().Labels)
	q := kube.Query{Resource: kube.Pods, Namespace: workload.GetNamespace(), Labels: selector.String(), Full: true}
	pods, _, err := client.List(ctx, q, func(l *kube.Live) bool {
		return l.DeletionTimestamp == nil && kube.IsPodOf(l, workload.ID())
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the pods of %s: %w", workload.ID(), err)
	}
	return pods, nil
}

func isPodReady(l *kube.Live) bool {
	return slices.ContainsFunc(kube.As[corev1.Pod](l).Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
