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

// Run applies a plan that has no fatal fault. It returns inventory.ErrStale, having written nothing, if the plan is out of date.
func Run(ctx context.Context, p *plan.Plan, report progress.Reporter) (*Result, error) {
	store, pending := p.Survey.Store, p.Pending()
	final := pending.Clone()
	final.UpgradingFrom = ""
	p.Removal.Record(final)
	if !p.HasChanges() && final.Equal(store.Current) {
		result, err := newRun(p, report).converge(ctx)
		if result.Removal = p.Removal; err == nil {
			err = store.ClearStaleLock(ctx, report)
		}
		return result, err
	}

	ctx, unlock, err := store.Lock(ctx, report)
	if err != nil {
		return &Result{}, err
	}
	defer unlock()
	if err := store.Save(ctx, pending); err != nil {
		return &Result{}, err
	}
	if err := liftWebhooks(ctx, p); err != nil {
		return &Result{}, err
	}
	r := newRun(p, report)
	result, err := r.converge(ctx)
	if err == nil {
		err = r.resyncHooks(ctx)
	}
	r.record(pending)
	if err == nil {
		result.Removal, err = prune(ctx, p, pending, report)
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

func prune(ctx context.Context, p *plan.Plan, inv *inventory.Inventory, report progress.Reporter) (*remove.Plan, error) {
	removal, err := p.Removal.Recheck(ctx)
	if err != nil {
		return nil, err
	}
	if err := removal.Execute(ctx, "prune", report); err != nil {
		return nil, err
	}
	removal.Record(inv)
	inv.UpgradingFrom = ""
	return removal, nil
}

// liftWebhooks removes our configurations whose backends are down, where they would block their own repair or are obsolete.
func liftWebhooks(ctx context.Context, p *plan.Plan) error {
	var errs []error
	lift := func(r kube.Resource, l *kube.Live) {
		_, err := p.Survey.Client.Delete(ctx, r, l)
		errs = append(errs, err)
	}
	for _, step := range p.Steps {
		if step.Lift {
			lift(step.Resource, step.Live)
			step.Live, step.Adopt = nil, false
		}
	}
	isDown := func(hook webhook.Hook) bool { return !p.Survey.HasReadyEndpoint(hook.Service) }
	for _, item := range p.Removal.Delete {
		if webhook.IsConfig(item.GroupKind()) && slices.ContainsFunc(webhook.Live(p.Survey.Get(item.ID)), isDown) {
			lift(item.Resource, item.Live)
		}
	}
	return errors.Join(errs...)
}
