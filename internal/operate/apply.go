package operate

import (
	"context"
	"errors"
	"time"

	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/engine/apply"
	"github.com/kfctl/kfctl/internal/engine/check"
	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/platform"
	"github.com/kfctl/kfctl/internal/platform/sandbox"
)

// ErrDeclined is returned when the user says no.
var ErrDeclined = errors.New("nothing was changed")

// maxPasses bounds how often a run plans again, after another run or for the cloud's sake.
const maxPasses = 4

// ApplyOptions are apply's flags and hooks.
type ApplyOptions struct {
	PlanOptions
	// Timeout bounds the work on the objects, not the creation of a cluster.
	Timeout time.Duration
	// Confirm is asked before anything is pruned or replaced.
	Confirm func(*Preview) bool
	// Commit, if set, runs when all checks have passed, before the first write. It may run again.
	Commit func() error
}

// Applied is what a run did, or got to before it failed.
type Applied struct {
	*Preview
	Result *apply.Result
	// Reached is nil if the cluster was not.
	Reached *platform.Cluster
}

// Apply converges the platform and the objects. Its result is never nil.
func (o *Operator) Apply(ctx context.Context, opts ApplyOptions) (*Applied, error) {
	applied := &Applied{Preview: o.newPreview(), Result: &apply.Result{}}
	bundle, l, err := o.prepare(ctx, opts, applied.Preview)
	if err != nil {
		return applied, err
	}
	applied.Cluster, applied.Reached = l.Name, l.Cluster
	if opts.Scope == PlatformOnly {
		return applied, o.remember(l)
	}
	for pass := 1; ; pass++ {
		err := o.converge(ctx, l, bundle, opts, applied)
		if errors.Is(err, errModesRenamed) {
			opts.Confirm = func(*Preview) bool { return true }
		}
		again := errors.Is(err, inventory.ErrStale) || errors.Is(err, credentials.ErrRaced)
		if err == nil && o.cloud != nil {
			again, err = o.cloud.Finish(ctx, l.Cluster)
		}
		if !again || pass == maxPasses {
			return applied, err
		}
		if err := l.client.Discover(ctx); err != nil {
			return applied, err
		}
	}
}

// prepare renders the app and reaches its cluster, making that if the scope allows.
func (o *Operator) prepare(ctx context.Context, opts ApplyOptions, preview *Preview) (*assemble.Bundle, *link, error) {
	reach := o.platform.Ensure
	if opts.Scope == ObjectsOnly {
		reach = o.platform.Connect
	}
	connect := func(ctx context.Context) (*link, error) { return o.open(ctx, reach, opts.Retarget) }
	if o.cloud != nil && opts.Scope != ObjectsOnly {
		return o.prepareCloud(ctx, opts, preview, connect)
	}
	if opts.Scope == PlatformOnly {
		l, err := connect(ctx)
		return nil, l, err
	}
	box, _ := o.platform.(*sandbox.Sandbox)
	isNew := box != nil && box.State() == sandbox.Absent
	bundle, l, err := o.renderWhile(ctx, connect)
	if bundle == nil && isNew {
		// The sandbox was only started ahead of time, and holds nothing.
		_, _ = box.Remove(context.WithoutCancel(ctx), platform.RemoveOptions{DeleteData: true})
	}
	if err == nil && o.cloud != nil {
		err = o.cloud.CheckEnsured(ctx)
	}
	return bundle, l, err
}

// prepareCloud checks all that it can before anything is created that costs money.
func (o *Operator) prepareCloud(ctx context.Context, opts ApplyOptions, preview *Preview, connect func(context.Context) (*link, error)) (bundle *assemble.Bundle, l *link, err error) {
	if err := o.planCloud(ctx, preview); err != nil {
		return nil, nil, err
	}
	if err := preview.Faults.Err(); err != nil {
		return nil, nil, err
	}
	o.report.Notify(preview.Faults...)
	if o.Lock.Cluster != "" {
		if _, err = o.open(ctx, o.platform.Connect, opts.Retarget); errors.Is(err, platform.ErrNoCluster) {
			err = o.checkNewCluster(opts.Retarget)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if opts.Scope != PlatformOnly {
		if bundle, err = o.Render(ctx); err != nil {
			return nil, nil, err
		}
	}
	if bundle != nil && preview.HasChanges() {
		// A cluster that exists may hold credentials that this machine lacks.
		planned, err := o.planOffline(ctx, bundle, o.Lock.Cluster == "")
		if err == nil {
			err = planned.Faults.Err()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if preview.Destroys() && !opts.Confirm(preview) {
		return nil, nil, ErrDeclined
	}
	l, err = connect(ctx)
	return bundle, l, err
}

func (o *Operator) converge(ctx context.Context, l *link, bundle *assemble.Bundle, opts ApplyOptions, applied *Applied) error {
	planned, err := o.plan(ctx, l, bundle, opts.PlanOptions, check.Apply)
	if err != nil {
		return err
	}
	preview := o.newPreview()
	preview.Cluster, preview.Faults = l.Name, append(preview.Faults, planned.Faults...)
	preview.describe(planned.Plan, planned.Removal)
	// A further pass adds a little to a run that is described by its first.
	isFirst := len(applied.Result.Components) == 0
	if isFirst {
		applied.Preview, preview.Platform = preview, applied.Platform
	}
	o.report.Notify(planned.Faults.Warnings()...)
	if err := planned.Faults.Err(); err != nil {
		return err
	}
	if preview.Summary.Prune+preview.Summary.Replace > 0 && !opts.Confirm(preview) {
		return ErrDeclined
	}
	ctx, cancel := context.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	isLocked := !planned.IsIdle() || isRenaming(planned)
	if isLocked {
		locked, unlock, err := planned.Survey.Store.Lock(ctx, o.report)
		if err != nil {
			return explainDeadline(err)
		}
		defer unlock()
		ctx = locked
	}
	if opts.Commit != nil {
		if err := opts.Commit(); err != nil {
			return err
		}
	}
	if planned.HasChanges() {
		// Credentials are on disk before the cluster depends on them.
		if _, err := bundle.Adapt(ctx, o.target(l, opts.PlanOptions, false)); err != nil {
			return err
		}
	}
	if err := o.remember(l); err != nil {
		return err
	}
	if err := o.keepModelModes(ctx, planned); err != nil {
		return explainDeadline(err)
	}
	result, err := apply.Run(ctx, planned.Plan, planned.Survey, o.report)
	if err == nil && !isLocked {
		err = planned.Survey.Store.ClearStaleLock(ctx, o.report)
	}
	if err == nil {
		err = o.renameModeAnnotations(ctx, planned)
	}
	if isFirst || err != nil {
		applied.Result = result
	}
	if isFirst && result.Removal != nil {
		from := preview.FromRelease
		preview.describe(planned.Plan, result.Removal)
		preview.FromRelease = from
	}
	return explainDeadline(err)
}

// explainDeadline words a timeout that struck outside the engine's waits, which explain themselves.
func explainDeadline(err error) error {
	if _, explained := errors.AsType[fault.List](err); !explained && errors.Is(err, context.DeadlineExceeded) {
		return fault.New("", "timed out: %w", err).WithCure("run the command again, or raise --timeout")
	}
	return err
}
