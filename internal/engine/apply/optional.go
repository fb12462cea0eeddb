package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/engine/graph"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// How long nothing must have happened in a run before it goes on without a webhook that may be skipped.
const (
	// certainStall is for a webhook that lacks something, while nothing that could provide it is starting.
	certainStall = 5 * time.Second
	// likelyStall is for the same while other workloads are starting.
	likelyStall = 30 * time.Second
	// possibleStall is for a webhook that may be merely slow, as when its CA's injector waits to become the leader.
	possibleStall = 2 * time.Minute
)

var errWaived = errors.New("the run goes on without the webhook")

// meetOptional waits for a webhook whose failurePolicy is Ignore, so that no object misses it.
// It gives up if the webhook is stuck, since what it lacks may come from the very objects that wait for it.
func (r *run) meetOptional(ctx, waits context.Context, t *task) error {
	held := r.heldBy(t)
	if len(held) == 0 {
		return nil
	}
	patient, waive := context.WithCancelCause(waits)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for sleep(patient, time.Second) {
			if why := r.whyStuck(patient, t); why != "" {
				r.report.Notify(fault.Warn(t.node.ID.String(), "%s, so these are sent without waiting for it and may miss it: %s",
					why, object.Enumerate(held, 5)).
					WithCure("if they need the webhook, restart or change them once it works"))
				waive(errWaived)
			}
		}
	}()
	err := r.meet(ctx, patient, t)
	waive(nil)
	<-watched
	if errors.Is(err, errWaived) {
		return nil
	}
	return err
}

// heldBy lists the objects that are to be sent after a task.
func (r *run) heldBy(t *task) (held []object.ID) {
	for _, node := range r.Graph.Nodes {
		waits := slices.ContainsFunc(node.Needs, func(e graph.Edge) bool { return e.To == t.node })
		if waits && !r.isSettled(node) {
			held = append(held, node.ID)
		}
	}
	return held
}

// whyStuck returns "" for as long as waiting may help. A backend that is pulling its image or has no node is never stuck.
func (r *run) whyStuck(ctx context.Context, t *task) string {
	var quiet time.Duration
	var backends []*task
	var isActive bool
	patience := certainStall
	r.update(func() {
		needed := t.node.Closure()
		quiet, isActive = time.Since(r.started), t.active
		for node, other := range r.tasks {
			quiet = min(quiet, time.Since(r.started)-other.end)
			switch {
			case !other.active || other.done || node.Optional:
			case needed[node] && node.Stage == graph.Ready && object.IsWorkload(node.ID.GroupKind()):
				backends = append(backends, other)
			default:
				patience = likelyStall
			}
		}
	})
	lacksCA := isActive && r.Survey.HasReadyEndpoint(t.node.Service)
	// An operator may be making the backend, or cert-manager may be about to inject the CA.
	lacksBackend := isActive && !lacksCA
	if lacksBackend || lacksCA && graph.AsksForInjection(t.node.Object) {
		patience = possibleStall
	}
	if quiet < patience {
		return ""
	}
	if lacksCA {
		return "it has no CA bundle"
	}
	if lacksBackend {
		return t.node.Service.String() + " has no ready pod"
	}
	for _, backend := range backends {
		if missing := r.missingInput(ctx, backend.node.Object); missing != nil {
			return "its backend waits for " + missing.String() + ", which is not among the app's objects"
		}
		if quiet >= possibleStall && r.hasStarted(ctx, backend.node.Object) {
			return backend.node.String() + " has started but does not turn ready"
		}
	}
	return ""
}

// missingInput returns a Secret or ConfigMap without which a workload cannot start, and that the app does not send.
func (r *run) missingInput(ctx context.Context, workload *object.Object) *object.ID {
	for _, use := range graph.Uses(workload.GetNamespace(), &graph.PodTemplate(workload).Spec) {
		if use.Optional || use.GroupKind() == object.Claim || r.Step(use.ID) != nil {
			continue
		}
		resource, _ := r.Survey.Client.Catalog.Kind(use.GroupKind())
		if l, err := r.Survey.Client.Get(ctx, resource, use.ID); err == nil && l == nil {
			return &use.ID
		}
	}
	return nil
}

// hasStarted reports whether a container of one of a workload's unready pods is running or has crashed.
func (r *run) hasStarted(ctx context.Context, workload *object.Object) bool {
	pods, _ := podsOf(ctx, r.Survey.Client, workload)
	return slices.ContainsFunc(pods, func(l *kube.Live) bool {
		status := kube.As[corev1.Pod](l).Status
		containers := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
		return !isPodReady(l) && slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
			return !c.Ready && (c.State.Running != nil || c.RestartCount > 0)
		})
	})
}
