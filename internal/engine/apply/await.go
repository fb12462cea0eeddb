package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/kfctl/kfctl/internal/engine/graph"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/engine/ready"
	"github.com/kfctl/kfctl/internal/engine/webhook"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// await returns once judge is content, and starts the watches only if it is not at first.
func (r *run) await(ctx context.Context, t *task, ids []object.ID, queries []kube.Query, judge func() ready.Verdict) error {
	var verdict ready.Verdict
	err := r.Survey.Await(ctx, ids, func() bool {
		if verdict = judge(); verdict.Ready || verdict.Hopeless {
			return true
		}
		for _, q := range queries {
			r.Survey.Follow(r.watches, q)
		}
		r.update(func() { t.why, t.fix = verdict.Why, verdict.Cure })
		return false
	})
	r.update(func() { t.pending = verdict.Pending })
	if err == nil && verdict.Hopeless {
		return fault.New(t.node.Object.Where(), "%s", verdict.Why).WithCure("%s", cmp.Or(verdict.Cure, "cure the cause and delete the object; the next apply creates it again"))
	}
	return err
}

// current returns the object from the watch, or nil while the watch has yet to deliver what this run sent.
func (r *run) current(id object.ID) *kube.Live {
	l := r.Survey.Get(id)
	if sent := r.tasks[r.Graph.Find(graph.Sent, id)].sent; l != nil && sent != nil && (l.UID != sent.UID || l.Generation < sent.Generation) {
		return nil
	}
	return l
}

func (r *run) awaitReady(ctx context.Context, t *task) error {
	id, step := t.node.ID, r.Step(t.node.ID)
	if tenant := r.Policy.Tenant(id.GroupKind()); tenant != nil {
		return r.awaitTenant(ctx, t, tenant)
	}
	if !ready.HasStatus(id.GroupKind()) && id.GroupKind() != object.CRD || step.Action == plan.Unchanged && step.Live == nil {
		return nil
	}
	q := r.Survey.Query(step.Resource)
	q.Full = true
	ids, queries := []object.ID{id}, []kube.Query{q}
	if id.GroupKind() == object.Claim {
		ids, queries = append(ids, object.ID{Group: kube.StorageClasses.Group, Kind: kube.StorageClasses.Kind}), append(queries, kube.Query{Resource: kube.StorageClasses, Full: true})
	}
	if !r.unchanged[id] || !step.Verdict(r.Survey).Ready {
		defer r.refreshMounts(ctx, t)()
	}
	seen := false
	return r.await(ctx, t, ids, queries, func() ready.Verdict {
		l := r.current(id)
		if l == nil && !seen {
			return ready.Verdict{Why: "just sent"}
		}
		if seen = true; l == nil && step.Entry.Fleeting {
			return ready.Verdict{Ready: true}
		}
		return ready.Of(l, r.Survey.State)
	})
}

func (r *run) awaitServing(ctx context.Context, t *task) error {
	owner, service := t.node.ID, t.node.Service
	rendered := r.Step(service)
	external := rendered != nil && rendered.Object.Field("spec", "type") == "ExternalName"
	isConfig := webhook.IsConfig(owner.GroupKind())
	queries := []kube.Query{r.Endpoints}
	if isConfig {
		queries = append(queries, plan.WebhookQuery(r.Step(owner).Resource))
	}
	err := r.await(ctx, t, []object.ID{owner, service}, queries, func() ready.Verdict {
		if !external && !r.Survey.HasReadyEndpoint(service) {
			return ready.Verdict{Why: "it has no ready pod"}
		}
		if isConfig {
			config := r.current(owner)
			if config == nil || slices.ContainsFunc(webhook.Live(config), func(h webhook.Hook) bool { return h.Service == service && !h.HasCA }) {
				return ready.Verdict{
					Why:  owner.String() + " has no CA bundle yet",
					Cure: "set its caBundle, have cert-manager inject one, or let its server's ServiceAccount update it",
				}
			}
		}
		return ready.Verdict{Ready: true}
	})
	// No write can show whether such a webhook is reachable yet, so it is given the time.
	if err == nil && t.node.Silent && !t.wasServing && !sleep(ctx, proxyLag) {
		return context.Cause(ctx)
	}
	return err
}

func (r *run) awaitNamespace(ctx context.Context, t *task) error {
	return r.await(ctx, t, []object.ID{t.node.ID}, []kube.Query{r.Survey.Query(kube.Namespaces)}, func() ready.Verdict {
		l := r.Survey.Get(t.node.ID)
		return ready.Verdict{Ready: l != nil && l.DeletionTimestamp == nil, Why: "its controller has not made it yet"}
	})
}
