package apply

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// cacheLag bounds how long the API server's caches may trail what has just been written.
const cacheLag = 10 * time.Second

func (r *run) send(ctx, waits context.Context, t *task) error {
	// The copy follows what happens to the object during the run, so that the plan stays as it was shown.
	step := new(*r.Step(t.node.ID))
	if step.Lift {
		step.Live, step.Adopt = nil, false
	}
	r.awaitReachable(waits, t, step)
	backoff := kube.WebhookBackoff()
	var firstFailure time.Time
	for {
		sent, err := r.sendOnce(ctx, waits, t, step)
		if err == nil {
			r.update(func() { t.sent = sent })
			return nil
		}
		if waits.Err() != nil && !kube.IsMalformed(err) {
			return context.Cause(waits)
		}
		message := fields.Scrub(step.Object, err.Error())
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		// A ready backend may not be reachable yet, so a failed webhook call is retried until the deadline.
		// So is a write that an overloaded server has not finished in time, which is no refusal.
		isTransient := kube.IsWebhookFailure(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
		if !isTransient && (time.Since(firstFailure) > cacheLag || !r.mayBeLag(step, err)) {
			return fault.New(step.Object.Where(), "the cluster refused it: %s", message)
		}
		r.update(func() { t.why = message })
		if !kube.Pause(waits, backoff) {
			return context.Cause(waits)
		}
	}
}

// mayBeLag reports whether an error can come from the server not yet knowing what this run has just done.
func (r *run) mayBeLag(step *plan.Step, err error) bool {
	crd := r.Step(object.NewID(object.CRD, "", step.Resource.Plural+"."+step.Resource.Group))
	text := err.Error()
	switch {
	case apierrors.IsConflict(err):
		return true
	case apierrors.IsNotFound(err):
		return crd != nil || strings.HasPrefix(text, "namespaces ") || strings.Contains(text, "roles.rbac")
	case apierrors.IsForbidden(err):
		return strings.Contains(text, "error looking up service account") || strings.Contains(text, "status unknown for quota") ||
			strings.Contains(text, "no PriorityClass with name") || strings.Contains(text, "because it is being terminated")
	}
	return crd != nil && crd.Action == plan.Update && kube.IsMalformed(err)
}

func (r *run) sendOnce(ctx, waits context.Context, t *task, step *plan.Step) (*kube.Live, error) {
	if step.IsSharedAccount() {
		return r.addToAccount(ctx, waits, t, step)
	}
	if step.HandOver {
		if err := r.handOver(ctx, step); err != nil {
			return nil, err
		}
	}
	client, write := r.Survey.Client, step.Write()
	write.Priority = t.node.Priority
	current := step.Live
	if current != nil && step.Action != plan.Update {
		if step.Action == plan.Replace {
			if _, err := client.Delete(ctx, step.Resource, current); err != nil {
				return nil, err
			}
		}
		r.update(func() { t.why = "the old one is still being deleted" })
		if err := client.AwaitGone(waits, step.Resource, current); err != nil {
			return nil, err
		}
		current = nil
	}
	if current != nil {
		// A controller may have taken a field since the plan was made.
		if watched := r.Survey.Get(step.Entry.ID); watched != nil && watched.UID == current.UID {
			current = watched
		}
		if step.Adopt {
			if err := adopt(ctx, client, step); err != nil {
				return nil, err
			}
		}
		if fields.LeavesRollingUpdate(step.Object, step.Content) {
			strategy := map[string]any{"type": "Recreate", "rollingUpdate": nil}
			if _, err := client.Merge(ctx, write, map[string]any{"spec": map[string]any{"strategy": strategy}}); err != nil {
				return nil, err
			}
		}
	}
	sent, err := client.Apply(ctx, write, step.Ownership(current).ToSend().Object)
	if err == nil && sent.DeletionTimestamp != nil {
		// The server accepts an apply to an object that someone has begun to delete since the plan.
		step.Action, step.Live = plan.Create, sent
		return r.sendOnce(ctx, waits, t, step)
	}
	return sent, err
}

// adopt moves the earlier installers' fields to us, on condition that the object has not changed meanwhile.
func adopt(ctx context.Context, client *kube.Client, step *plan.Step) error {
	for current := step.Live; current != nil; {
		entries, err := step.Ownership(current).Adopted()
		if err != nil || entries == nil {
			return err
		}
		patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: current.ResourceVersion, ManagedFields: entries}}
		if _, err = client.Merge(ctx, step.Write(), patch); !apierrors.IsConflict(err) {
			return err
		}
		if current, err = client.Get(ctx, step.Resource, step.Entry.ID); err != nil {
			return err
		}
	}
	return nil
}
