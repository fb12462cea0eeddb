// Package ready judges whether live objects work, and finds out why not.
package ready

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// Verdict is the state of one object.
type Verdict struct {
	Ready bool
	// Hopeless is set when waiting longer cannot help.
	Hopeless bool
	// Cure is set where the obvious one, to delete the object and apply again, is not it.
	Cure string
	// Pending is set, with Ready, for a DaemonSet that has no node to run on. There is nothing to wait for, but nothing works either.
	Pending bool
	Why     string
}

var isReady = Verdict{Ready: true}

func waiting(format string, args ...any) Verdict { return Verdict{Why: fmt.Sprintf(format, args...)} }

// condition is the part that the conditions of all kinds share.
type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

type conditions []condition

func (c conditions) get(kind string) condition {
	if at := slices.IndexFunc(c, func(c condition) bool { return c.Type == kind }); at >= 0 {
		return c[at]
	}
	return condition{}
}

func (c conditions) holds(kind string) bool { return c.get(kind).Status == "True" }

func conditionsOf(l *kube.Live) conditions {
	return kube.As[struct {
		Status struct{ Conditions conditions }
	}](l).Status.Conditions
}

var replicaSet = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}

// HasStatus reports whether objects of the kind must be read whole to be judged. Any other is ready once it exists.
func HasStatus(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{
		object.Deployment, object.StatefulSet, object.DaemonSet, replicaSet, object.Job, object.Pod, object.Claim, object.Certificate,
	}, kind)
}

// Of judges an object, which may be nil. A claim needs LoadStorageClasses first.
func Of(l *kube.Live, state *live.State) Verdict {
	switch {
	case l == nil:
		return waiting("missing")
	case l.DeletionTimestamp != nil:
		return waiting("being deleted")
	}
	if kind := l.ID.GroupKind(); (kind == object.Deployment || kind == object.StatefulSet) && isScaledToZero(l) {
		return Verdict{Hopeless: true, Why: "scaled to 0 by hand", Cure: fmt.Sprintf("kubectl -n %s scale %s %s --replicas=1", l.Namespace, kind.Kind, l.Name)}
	}
	switch l.ID.GroupKind() {
	case object.Deployment, replicaSet:
		return deployment(l)
	case object.StatefulSet:
		return statefulSet(kube.As[appsv1.StatefulSet](l))
	case object.DaemonSet:
		return daemonSet(kube.As[appsv1.DaemonSet](l))
	case object.Job:
		return job(conditionsOf(l))
	case object.Pod:
		return pod(l)
	case object.Claim:
		return claim(kube.As[corev1.PersistentVolumeClaim](l), state)
	case object.CRD:
		return definition(l, state.Client.Catalog)
	case object.Certificate:
		if c := conditionsOf(l).get("Ready"); c.Status != "True" || c.ObservedGeneration != 0 && c.ObservedGeneration < l.Generation {
			return waiting("%s", cmp.Or(c.Message, "not issued yet"))
		}
	}
	return isReady
}

// HasReadyPod reports whether a workload, which may be nil, runs at all.
func HasReadyPod(l *kube.Live) bool {
	status := kube.As[struct {
		Status struct{ ReadyReplicas, NumberReady int32 }
	}](l).Status
	return status.ReadyReplicas+status.NumberReady > 0
}

// isScaledToZero holds for good: an autoscaler never scales up from there.
func isScaledToZero(l *kube.Live) bool {
	return replicas(kube.As[struct{ Spec struct{ Replicas *int32 } }](l).Spec.Replicas) == 0 && fields.ScaledByHand(l.ManagedFields)
}

func replicas(wanted *int32) int32 {
	if wanted == nil {
		return 1
	}
	return *wanted
}

// rollout is how far a workload has come.
type rollout struct {
	observed                        bool
	wanted, updated, ready, running int32
}

func (r rollout) verdict() Verdict {
	switch {
	case !r.observed:
		return waiting("not yet seen by its controller")
	case r.ready < r.wanted:
		return waiting("%d/%d pods ready", r.ready, r.wanted)
	case r.updated < r.wanted:
		return waiting("%d/%d pods updated", r.updated, r.wanted)
	case r.running > r.updated:
		return waiting("%d old pods still running", r.running-r.updated)
	}
	return isReady
}

func deployment(l *kube.Live) Verdict {
	d := kube.As[appsv1.Deployment](l)
	r := rollout{d.Status.ObservedGeneration >= d.Generation, replicas(d.Spec.Replicas), d.Status.UpdatedReplicas, d.Status.AvailableReplicas, d.Status.Replicas}
	if l.ID.GroupKind() == replicaSet {
		r.updated = r.running
	}
	if d.Spec.Paused && r.observed && r.updated < r.wanted {
		return Verdict{Hopeless: true, Why: "its rollout is paused", Cure: fmt.Sprintf("kubectl -n %s rollout resume deployment %s", l.Namespace, l.Name)}
	}
	verdict := r.verdict()
	if failure := conditionsOf(l).get("ReplicaFailure"); !verdict.Ready && failure.Status == "True" {
		verdict.Why = "cannot create pods: " + failure.Message
	}
	return verdict
}

func statefulSet(s appsv1.StatefulSet) Verdict {
	r := rollout{s.Status.ObservedGeneration >= s.Generation, replicas(s.Spec.Replicas), s.Status.UpdatedReplicas, s.Status.ReadyReplicas, s.Status.Replicas}
	if update := s.Spec.UpdateStrategy; update.Type == appsv1.OnDeleteStatefulSetStrategyType {
		r.updated = r.running
	} else if update.RollingUpdate != nil && update.RollingUpdate.Partition != nil {
		r.updated += *update.RollingUpdate.Partition
	}
	return r.verdict()
}

func daemonSet(d appsv1.DaemonSet) Verdict {
	r := rollout{d.Status.ObservedGeneration >= d.Generation, d.Status.DesiredNumberScheduled, d.Status.UpdatedNumberScheduled, d.Status.NumberAvailable, 0}
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		r.updated = r.wanted
	}
	if r.observed && r.wanted == 0 {
		return Verdict{Ready: true, Pending: true, Why: "pending: it matches no node"}
	}
	return r.verdict()
}

func job(c conditions) Verdict {
	switch {
	case c.holds("Complete"), c.holds("Suspended"):
		return isReady
	case c.holds("Failed"):
		return Verdict{Hopeless: true, Why: "failed: " + c.get("Failed").Message}
	}
	return waiting("not complete")
}

func pod(l *kube.Live) Verdict {
	p := kube.As[corev1.Pod](l)
	if p.Status.Phase == corev1.PodSucceeded || conditionsOf(l).holds("Ready") {
		return isReady
	}
	return Verdict{Hopeless: p.Status.Phase == corev1.PodFailed, Why: podTrouble(&p).text}
}

// LoadStorageClasses makes sure that claims can be judged.
func LoadStorageClasses(ctx context.Context, state *live.State) error {
	if state.Loaded(kube.StorageClasses.GroupKind()) {
		return nil
	}
	return state.Load(ctx, kube.Query{Resource: kube.StorageClasses, Full: true})
}

// claim counts as ready one that will not be bound before a pod asks for it.
func claim(c corev1.PersistentVolumeClaim, state *live.State) Verdict {
	switch {
	case c.Status.Phase == corev1.ClaimBound:
		return isReady
	case c.Status.Phase == corev1.ClaimLost:
		return Verdict{Hopeless: true, Why: "its volume is lost"}
	case c.Spec.StorageClassName != nil && c.Annotations["volume.kubernetes.io/selected-node"] == "":
		class := kube.As[storagev1.StorageClass](state.Get(object.NewID(kube.StorageClasses.GroupKind(), "", *c.Spec.StorageClassName)))
		if class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer {
			return isReady
		}
	}
	return waiting("not bound to a volume")
}

// definition trusts discovery where it can, since CRDs are too large to list whole.
func definition(l *kube.Live, catalog *kube.Catalog) Verdict {
	if _, served := catalog.Defined(l.Name); served && l.Raw == nil {
		return isReady
	}
	c := conditionsOf(l)
	if c.holds("Established") {
		return isReady
	}
	if names := c.get("NamesAccepted"); names.Status == "False" {
		return Verdict{Hopeless: true, Why: names.Message}
	}
	return waiting("not established")
}

// Remark describes the state of an object that is reported but not awaited, or is empty if all is well.
func Remark(l *kube.Live) string {
	switch l.ID.GroupKind() {
	case kube.Ingresses.GroupKind():
		type status struct{ LoadBalancer struct{ Ingress []struct{} } }
		if len(kube.As[struct{ Status status }](l).Status.LoadBalancer.Ingress) == 0 {
			return "has no address yet"
		}
	case kube.Autoscalers.GroupKind():
		if c := conditionsOf(l).get("ScalingActive"); c.Status == "False" {
			return "is not scaling: " + c.Reason
		}
	}
	return ""
}
