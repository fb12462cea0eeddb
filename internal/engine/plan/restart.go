package plan

import (
	"cmp"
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

// rollingKinds replace their pods when their template changes, unless their strategy is OnDelete.
var rollingKinds = []schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet}

// planRestarts marks the workloads whose containers hold values that change, since they read those only as they start.
// The mark is stored before the first write, so a run that stops in between leaves the restart to the next.
func (p *Draft) planRestarts(ctx context.Context) error {
	outdated, err := p.podsToReinject(ctx)
	if err != nil {
		return err
	}
	for _, step := range p.Steps {
		if step.Live == nil || step.Action != Unchanged && step.Action != Update {
			continue
		}
		switch {
		case slices.Contains(rollingKinds, step.Entry.GroupKind()):
			err = p.planRollout(ctx, step, outdated)
		case runsWithoutRollouts(step.Live):
			err = p.planNewPods(ctx, step)
		}
		if err != nil {
			return err
		}
	}
	p.recordConfigMapHashes()
	return nil
}

// recordConfigMapHashes lets a later run tell whether a ConfigMap that it puts back is the one that was deleted.
func (p *Draft) recordConfigMapHashes() {
	for _, step := range p.Steps {
		switch {
		case step.Entry.GroupKind() != object.ConfigMap:
		case step.Action == Unchanged:
			step.Entry.Hash = p.Inventory.Entries[step.Entry.ID].Hash
		default:
			step.Entry.Hash = step.hash[:min(len(step.hash), recordedHashLength)]
		}
	}
}

// recordedHashLength is short, since space in the inventory is limited.
const recordedHashLength = 8

func (p *Draft) planRollout(ctx context.Context, step *Step, outdated []OutdatedPod) error {
	why, err := p.whyRestart(ctx, step)
	if err != nil {
		return err
	}
	why = cmp.Or(why, whyReinject(step.Entry.ID, outdated))
	step.Entry.Restart = why != ""
	const onDelete = "its strategy is OnDelete, so apply waits until you have deleted its pods"
	isOnDelete := step.Object.Field("spec", "updateStrategy", "type") == "OnDelete"
	switch {
	case isOnDelete && why != "":
		step.sendBecause(why + "; " + onDelete)
	case isOnDelete && step.isNewForm && changesTemplate(step):
		step.sendBecause(onDelete)
	case why != "":
		step.sendBecause("its pods restart, because " + why)
	}
	return nil
}

// runsWithoutRollouts reports whether an object is a running Pod, or a ReplicaSet or ReplicationController with pods.
func runsWithoutRollouts(l *kube.Live) bool {
	switch kind := l.ID.GroupKind(); {
	case !object.IsWorkload(kind) || kind.Group == object.Job.Group:
		return false
	case kind == object.Pod:
		return kube.As[corev1.Pod](l).Status.Phase == corev1.PodRunning
	}
	return kube.As[struct{ Status struct{ Replicas int32 } }](l).Status.Replicas > 0
}

// planNewPods replaces an object that would otherwise keep outdated pods for ever.
func (p *Draft) planNewPods(ctx context.Context, step *Step) error {
	if step.Object.Field("spec", "replicas") == int64(0) {
		return nil
	}
	why, err := p.whyRestart(ctx, step)
	if err != nil {
		return err
	}
	if why == "" && changesTemplate(step) {
		isStale, err := p.hasStalePods(ctx, step, step)
		if err != nil || !isStale {
			return err
		}
		why = "their template changes"
	}
	if why == "" {
		return nil
	}
	step.Entry.Restart, step.Entry.FieldsHash = true, ""
	return p.mustReplace(ctx, step, "a "+step.Entry.Kind+" cannot renew running containers, and "+why)
}

func changesTemplate(step *Step) bool {
	return slices.ContainsFunc(step.Fields, func(change fields.Change) bool {
		return strings.HasPrefix(change.Path, "spec.template")
	})
}

// sendBecause makes sure that a step is sent, and adds to its reason.
func (s *Step) sendBecause(why string) {
	if s.Action == Unchanged {
		s.Action, s.Entry.FieldsHash = Update, ""
	}
	if s.Reason != "" {
		why = s.Reason + "; " + why
	}
	s.Reason = why
}

func (p *Draft) whyRestart(ctx context.Context, step *Step) (why string, _ error) {
	if p.Inventory.Entries[step.Entry.ID].Restart {
		why = "an earlier run has changed what they read as they start"
	}
	for _, need := range step.Object.StartupReads() {
		source, what := p.Step(need.ID), StartupValues(need)
		switch {
		case source == nil && need.Optional && p.isPruned(need.ID):
			// It must be gone before the new pods start.
			step.Holders = append(step.Holders, need.ID)
			why = what + " go"
		case source != nil && p.changesStartupValues(source, need):
			isStale, err := p.hasStalePods(ctx, step, source)
			if err != nil {
				return "", err
			}
			if isStale && source.Action == Create {
				why = what + " may change"
			} else if isStale {
				why = what + " change"
			}
		}
	}
	return why, nil
}

// StartupValues says what a workload's pods take from an object as they start.
func StartupValues(need object.Need) string {
	switch need.Via {
	case object.ViaVolume:
		return "their subPath mounts from " + need.String()
	case object.ViaServiceAccount:
		return "their cloud credentials from " + need.String()
	}
	return "their variables from " + need.String()
}

// changesStartupValues reports whether the step of a needed object changes what pods take from it as they start.
func (p *Draft) changesStartupValues(source *Step, need object.Need) bool {
	switch {
	case source.Action != Create:
		return ChangesStartupValues(source.Fields, need)
	case need.Via == object.ViaServiceAccount:
		return len(source.Object.CloudIdentity()) > 0
	}
	// A Secret has no recorded hash, so one that is put back may differ from the one that was deleted.
	recorded := p.Inventory.Entries[source.Entry.ID]
	return recorded.FieldsHash == "" || recorded.Hash == "" || !strings.HasPrefix(source.hash, recorded.Hash)
}

// ChangesStartupValues reports whether one of the changes to a needed object is to what pods take from it as they
// start.
func ChangesStartupValues(changes []fields.Change, need object.Need) bool {
	return slices.ContainsFunc(changes, func(change fields.Change) bool {
		if need.Via == object.ViaServiceAccount {
			return object.IsCloudIdentityKey(strings.TrimPrefix(change.Path, `metadata.annotations["`))
		}
		return isPathOfKey(change.Path, "data", need.Key) || isPathOfKey(change.Path, "binaryData", need.Key)
	})
}

func isPathOfKey(path, field, key string) bool {
	if key == "" {
		return path == field || strings.HasPrefix(path, field+".") || strings.HasPrefix(path, field+"[")
	}
	return path == field || path == field+"."+key || path == fmt.Sprintf("%s[%q]", field, key)
}

// hasStalePods reports whether a workload's pods may hold other values than the source is about to have.
// Where a run only undoes someone's edit, that is so only for containers that have started since the edit.
func (p *Draft) hasStalePods(ctx context.Context, workload, source *Step) (bool, error) {
	if source.Live == nil || source.Live.Annotations[object.HashAnnotation] != source.hash {
		return true, nil
	}
	var edited time.Time
	for _, entry := range source.Live.ManagedFields {
		isEdit := entry.Manager != source.manager && entry.Subresource == "" && entry.Time != nil
		if isEdit && (edited.IsZero() || entry.Time.Time.Before(edited)) {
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
