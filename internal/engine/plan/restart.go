package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// rollingKinds replace their pods when their template changes.
var rollingKinds = []schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet}

// planRestarts marks the workloads whose variables change, since a container reads those only when it starts.
// The mark is stored before the first write, so a run that stops in between leaves the restart to the next.
func (p *Draft) planRestarts(ctx context.Context) error {
	for _, step := range p.Steps {
		isRunning := step.Live != nil && (step.Action == Unchanged || step.Action == Update)
		if !isRunning || !slices.Contains(rollingKinds, step.Entry.GroupKind()) {
			continue
		}
		why, err := p.whyRestart(ctx, step)
		if err != nil {
			return err
		}
		if why != "" {
			step.Entry.Restart = true
			step.sendBecause("its pods restart, because " + why)
		}
	}
	return nil
}

// sendBecause makes sure that a step is sent, and adds to its reason.
func (s *Step) sendBecause(why string) {
	if s.Action == Unchanged {
		s.Action, s.Entry.Seal = Update, ""
	}
	if s.Reason != "" {
		why = s.Reason + "; " + why
	}
	s.Reason = why
}

func (p *Draft) whyRestart(ctx context.Context, step *Step) (why string, _ error) {
	if p.Inventory.Entries[step.Entry.ID].Restart {
		why = "an earlier run has changed their variables"
	}
	for _, need := range step.Object.Needs() {
		source := p.Step(need.ID)
		switch {
		case need.Via != object.ViaEnv:
		case source == nil && need.Optional && p.isPruned(need.ID):
			// It must be gone before the new pods start.
			step.Holders = append(step.Holders, need.ID)
			why = "their variables from " + need.ID.String() + " go"
		case source != nil && p.changesVariables(source, need.Key):
			isStale, err := p.hasStalePods(ctx, step, source)
			if err != nil {
				return "", err
			}
			if isStale {
				why = "their variables from " + need.ID.String() + " change"
			}
		}
	}
	return why, nil
}

// changesVariables reports whether a step changes one key of a Secret or ConfigMap, or any if key is empty.
func (p *Draft) changesVariables(source *Step, key string) bool {
	if source.Action == Create {
		// One that was deleted by hand is only put back.
		return p.Inventory.Entries[source.Entry.ID].UID == ""
	}
	return slices.ContainsFunc(source.Fields, func(change fields.Change) bool { return isPathOfKey(change.Path, key) })
}

func isPathOfKey(path, key string) bool {
	if key == "" {
		return path == "data" || strings.HasPrefix(path, "data.") || strings.HasPrefix(path, "data[")
	}
	return path == "data" || path == "data."+key || path == fmt.Sprintf("data[%q]", key)
}

// hasStalePods reports whether a workload's pods may hold other values than the source is about to have.
// Where a run only undoes someone's edit, that is so only for containers that have started since the edit.
func (p *Draft) hasStalePods(ctx context.Context, workload, source *Step) (bool, error) {
	if source.Live == nil || source.Live.Annotations[object.HashAnnotation] != source.hash {
		return true, nil
	}
	var edited time.Time
	for _, entry := range source.Live.ManagedFields {
		if entry.Manager != source.manager && entry.Time != nil && (edited.IsZero() || entry.Time.Time.Before(edited)) {
			edited = entry.Time.Time
		}
	}
	selector := labels.SelectorFromSet(workload.Object.PodTemplate().Labels).String()
	q := kube.Query{Resource: kube.Pods, Namespace: workload.Entry.Namespace, Labels: selector, Full: true}
	stale, _, err := p.Survey.Client.List(ctx, q, func(l *kube.Live) bool {
		return kube.IsPodOf(l, workload.Entry.ID) && hasStartedSince(kube.As[corev1.Pod](l), edited)
	})
	if err != nil {
		return false, fmt.Errorf("cannot list the pods of %s: %w", workload.Entry.ID, err)
	}
	return len(stale) > 0, nil
}

func hasStartedSince(pod corev1.Pod, moment time.Time) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && !c.State.Running.StartedAt.Time.Before(moment)
	})
}
