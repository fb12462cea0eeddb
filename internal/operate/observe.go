package operate

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// observed is a kubeflow.Cluster.
type observed struct{ *link }

func (o observed) ID() string { return cmp.Or(o.identity, o.Name) }

func list[T any](ctx context.Context, client *kube.Client, q kube.Query) (items []T, err error) {
	q.Full = true
	_, _, err = client.List(ctx, q, func(l *kube.Live) bool {
		items = append(items, kube.As[T](l))
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", q.Plural, err)
	}
	return items, nil
}

func (o observed) get(ctx context.Context, r kube.Resource, id object.ID) (*kube.Live, error) {
	l, err := o.client.Get(ctx, r, id)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", id, err)
	}
	return l, nil
}

func (o observed) Nodes(ctx context.Context) ([]corev1.Node, error) {
	return list[corev1.Node](ctx, o.client, kube.Query{Resource: kube.Nodes})
}

func (o observed) Pods(ctx context.Context, selector labels.Set) ([]corev1.Pod, error) {
	return list[corev1.Pod](ctx, o.client, kube.Query{Resource: kube.Pods, Labels: selector.String()})
}

func (o observed) Services(ctx context.Context, namespace string) ([]corev1.Service, error) {
	return list[corev1.Service](ctx, o.client, kube.Query{Resource: kube.Services, Namespace: namespace})
}

func (o observed) Ingresses(ctx context.Context, namespace string) ([]networkingv1.Ingress, error) {
	return list[networkingv1.Ingress](ctx, o.client, kube.Query{Resource: kube.Ingresses, Namespace: namespace})
}

func (o observed) ConfigMap(ctx context.Context, id object.ID) (map[string]string, error) {
	l, err := o.get(ctx, kube.ConfigMaps, id)
	return kube.As[corev1.ConfigMap](l).Data, err
}

func (o observed) Secret(ctx context.Context, id object.ID) (map[string][]byte, error) {
	l, err := o.get(ctx, kube.Secrets, id)
	return kube.As[corev1.Secret](l).Data, err
}

func (o observed) HasClaim(ctx context.Context, id object.ID) (bool, error) {
	l, err := o.get(ctx, kube.Claims, id)
	return l != nil && l.DeletionTimestamp == nil, err
}
