package remove

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/engine/ready"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

const diagnosisTime = 10 * time.Second

// blockers says what holds each object that outlasted the deadline.
func (e *execution) blockers(ctx context.Context, items []*Item) fault.List {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTime)
	defer cancel()
	faults := fault.List{fault.New("", "the time ran out before everything was deleted").WithCure("cure the following and run the command again, or raise --timeout")}
	for _, item := range items {
		l, err := e.client.Get(ctx, item.Resource, item.ID)
		switch {
		case err != nil || l != nil && l.DeletionTimestamp == nil:
			faults.Add(fault.New(item.String(), "not deleted yet"))
		case l == nil:
		case item.GroupKind() == object.Namespace:
			faults.Add(e.namespaceBlocker(ctx, l))
		case item.GroupKind() == object.Claim:
			faults.Add(fault.New(item.String(), "a pod still uses it").WithCure("delete that pod"))
		default:
			faults.Add(fault.New(item.String(), "it is held by the finalizers [%s]", strings.Join(l.Finalizers, ", ")).
				WithCure("delete what still uses it, or repair its controller; if that is gone for good: %s",
					clearFinalizersCommand(item)))
		}
	}
	return faults
}

func clearFinalizersCommand(item *Item) string {
	command := "kubectl"
	if item.Namespace != "" {
		command += " -n " + item.Namespace
	}
	resource := strings.TrimSuffix(item.Resource.Plural+"."+item.Group, ".")
	return command + " patch " + resource + " " + item.Name + ` --type merge -p '{"metadata":{"finalizers":null}}'`
}

func (e *execution) namespaceBlocker(ctx context.Context, l *kube.Live) *fault.Fault {
	if dead, _ := ready.DeadAPIServices(ctx, e.client); len(dead) > 0 {
		return fault.New(l.ID.String(), "it cannot be emptied while %s is down: %s", dead[0].ID, dead[0].Why).
			WithCure("repair its server, or remove it: kubectl delete apiservice %s", dead[0].ID.Name)
	}
	reasons := []string{"it is still being emptied"}
	for _, condition := range kube.As[corev1.Namespace](l).Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			reasons = append(reasons, condition.Message)
		}
	}
	return fault.New(l.ID.String(), "%s", strings.Join(reasons, "; "))
}
