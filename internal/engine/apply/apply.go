// Package apply carries out a plan: each object once its edges are met, then the prune.
package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/engine/remove"
	"github.com/kfctl/kfctl/internal/engine/survey"
	"github.com/kfctl/kfctl/internal/engine/webhook"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/progress"
)

// cleanUpTime is for recording and diagnosing after the run's own time has ended.
const cleanUpTime = 8 * time.Second

// Outcome is how one component fared.
type Outcome struct {
	Component string
	Objects   int
	// Problem is empty if the component is ready.
	Problem string
	Took    time.Duration
}

// Result is returned on failure too.
type Result struct {
	Components []Outcome
	// Spans time the nodes of the graph that were met.
	Spans []Span
	// Removal is what was pruned and kept. It is nil if the run failed before that.
	Removal *remove.Plan
}

// Run carries out a plan that has no fatal fault, and does not change it.
// The survey is the one that the plan was made from. Unless the plan is idle, ctx must be that of the app's Lease.
func Run(ctx context.Context, p *plan.Plan, s *survey.Survey, report progress.Reporter) (*Result, error) {
	if p.IsIdle() {
		result, err := newRun(p, s, report).converge(ctx)
		result.Removal = p.Removal
		return result, err
	}
	store, pending := s.Store, p.Pending()
	if err := store.Save(ctx, pending); err != nil {
		return &Result{}, err
	}
	if err := liftWebhooks(ctx, p, s); err != nil {
		return &Result{}, err
	}
	r := newRun(p, s, report)
	result, err := r.converge(ctx)
	if err == nil {
		err = r.resyncHooks(ctx)
	}
	r.record(pending)
	if err == nil {
		result.Removal, err = prune(ctx, p, s, pending, report)
	}
	if err == nil {
		return result, store.Save(ctx, pending)
	}
	// Recording what was sent only saves the next run from sending it again. The write is conditional, so it cannot undo another run's.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	_ = store.Save(ctx, pending)
	return result, err
}

func prune(ctx context.Context, p *plan.Plan, s *survey.Survey, inv *inventory.Inventory, report progress.Reporter) (*remove.Plan, error) {
	removal, err := p.Removal.Recheck(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := removal.Execute(ctx, s, "prune", report); err != nil {
		return nil, err
	}
	removal.Record(inv)
	inv.UpgradingFrom = ""
	return removal, nil
}

// liftWebhooks removes our configurations whose backends are down, where they would block their own repair or are obsolete.
func liftWebhooks(ctx context.Context, p *plan.Plan, s *survey.Survey) error {
	var errs []error
	lift := func(r kube.Resource, l *kube.Live) {
		_, err := s.Client.Delete(ctx, r, l)
		errs = append(errs, err)
	}
	for _, step := range p.Steps {
		if step.Lift {
			lift(step.Resource, step.Live)
		}
	}
	isDown := func(hook webhook.Hook) bool { return !s.HasReadyEndpoint(hook.Service) }
	for _, item := range p.Removal.Delete {
		if webhook.IsConfig(item.GroupKind()) && slices.ContainsFunc(webhook.Live(s.Get(item.ID)), isDown) {
			lift(item.Resource, item.Live)
		}
	}
	return errors.Join(errs...)
}
