package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// whyTerminating says what holds an object that is being deleted.
func (in *Inspector) whyTerminating(ctx context.Context, l *kube.Live) Cause {
	// What holds it changes, and only its metadata may have been read.
	if resource, served := in.client.Catalog.Kind(l.ID.GroupKind()); served {
		now, err := in.client.Get(ctx, resource, l.ID)
		if err == nil && now != nil && now.UID == l.UID {
			l = now
		}
	}
	var cause Cause
	switch l.ID.GroupKind() {
	case object.Namespace:
		cause = namespaceHolder(kube.As[corev1.Namespace](l))
	case object.Claim:
		cause = pvcHolder(l, in.podsIn(ctx, l.Namespace))
	}
	if cause.Text == "" && len(l.Finalizers) > 0 {
		cause.Text = "it is held by the finalizers [" + strings.Join(l.Finalizers, ", ") + "]"
		cause.Cure = "delete what still uses it, or repair the controller that clears them; see: " + describeCommand(l.ID)
	}
	cause.Independent = true
	return cause
}

// namespaceHolder repeats the namespace controller, which names the kinds and the finalizers that remain.
func namespaceHolder(namespace corev1.Namespace) Cause {
	var reasons []string
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			reasons = append(reasons, c.Message)
		}
	}
	return Cause{
		Text: strings.Join(reasons, "; "),
		Cure: "repair the controller or the APIService that is named; if a controller is gone for good, " +
			"remove its finalizer from the objects in " + namespace.Name,
	}
}

func pvcHolder(l *kube.Live, pods []corev1.Pod) Cause {
	var users []object.ID
	for _, pod := range pods {
		isThisPVC := func(need object.Need) bool { return need.Matches(l.ID) }
		if slices.ContainsFunc(object.PodNeeds(pod.Namespace, &pod.Spec), isThisPVC) {
			users = append(users, object.NewID(object.Pod, pod.Namespace, pod.Name))
		}
	}
	if len(users) == 0 {
		return Cause{}
	}
	cause := Cause{Text: "it is still used by " + object.Enumerate(users, 3), Cure: "delete those pods"}
	if volume := kube.As[corev1.PersistentVolumeClaim](l).Spec.VolumeName; volume != "" {
		cause.Cure = fmt.Sprintf(`its data may go as soon as those pods stop. To keep it, first run: `+
			`kubectl patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`, volume)
	}
	return cause
}
