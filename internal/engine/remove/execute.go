package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/engine/ready"
	"github.com/kfctl/kfctl/internal/engine/survey"
	"github.com/kfctl/kfctl/internal/engine/webhook"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/progress"
)

// stage orders deletion so that nothing waits for what is already gone.
type stage int

const (
	// Webhooks go first: one that outlived its backend would refuse the deletions and finalizer updates that follow.
	interceptors stage = iota
	// A tenant's controller puts its namespace back for as long as the tenant exists.
	tenants
	// What users have in their namespaces may hold the app's custom objects, by a finalizer on those.
	tenantNamespaces
	// Custom objects and their CRDs go while the controllers that hold their finalizers still run.
	customObjects
	definitions
	workloads
	others
	// A controller that still ran would put its leftovers back.
	leftovers
	namespaces
)

var stageNames = [...]string{
	"webhooks", "owners of namespaces", "users' namespaces", "custom objects", "CRDs", "workloads", "other objects",
	"controllers' leftovers", "namespaces",
}

// How long controllers get to clear their finalizers under DeleteData, if any of ours runs and if none does.
const (
	runningGrace = 45 * time.Second
	absentGrace  = time.Second
)

func (p *Plan) stageOf(item *Item) stage {
	kind := item.GroupKind()
	switch {
	case webhook.IsConfig(kind) || kind == object.APIService:
		return interceptors
	case item.leftover:
		return leftovers
	case p.request.Policy.IsTenant(kind):
		return tenants
	case kind == object.CRD:
		return definitions
	case isTenantNamespace(item):
		return tenantNamespaces
	case !fields.BuiltIn().IsGroupRegistered(kind.Group):
		return customObjects
	case kind == object.Namespace:
		return namespaces
	case object.IsWorkload(kind):
		return workloads
	}
	return others
}

type execution struct {
	decider
	client *kube.Client
	report progress.Reporter
	verb   string
	stages [namespaces + 1][]*Item
	// cleared is set once finalizers have been dealt with.
	cleared bool
}

// Execute deletes the doomed objects, and waits until they are gone. Verb names the work in progress events.
func (p *Plan) Execute(ctx context.Context, found *survey.Survey, verb string, report progress.Reporter) error {
	e := &execution{decider: decider{p, found}, client: found.Client, report: report, verb: verb}
	for _, item := range p.Delete {
		s := p.stageOf(item)
		e.stages[s] = append(e.stages[s], item)
	}
	if err := e.stopAggregating(ctx); err != nil {
		return err
	}
	for s := range e.stages {
		if stage(s) == leftovers {
			if err := e.afterControllers(ctx); err != nil {
				return err
			}
		}
		if err := e.run(ctx, stage(s)); err != nil {
			return err
		}
	}
	if err := e.sweepAggregated(ctx); err != nil {
		return err
	}
	return live.Each(ctx, p.Release, e.release)
}

// afterControllers does what the app's controllers would undo while they ran.
func (e *execution) afterControllers(ctx context.Context) error {
	abandoned := e.abandonedKinds()
	needsQuiet := func(item *Item) bool { return item.leftover || e.isDraining(item.Name) }
	if len(abandoned) > 0 || slices.ContainsFunc(e.Delete, needsQuiet) {
		e.awaitPods(ctx)
	}
	e.releaseKept(ctx, abandoned)
	if err := e.sweepWebhooks(ctx); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (e *execution) run(ctx context.Context, s stage) error {
	items := e.stages[s]
	if e.stages[s] = nil; len(items) == 0 {
		return nil
	}
	var mu sync.Mutex
	var faults fault.List
	pending := map[*Item]bool{}
	event := progress.Event{Task: e.verb + " " + stageNames[s], Total: int64(len(items))}
	e.report.Send(event)
	var work sync.WaitGroup
	for _, item := range items {
		work.Go(func() {
			lingers, err := e.client.Delete(ctx, item.Resource, item.Live)
			if err == nil && lingers {
				err = e.client.AwaitGone(ctx, item.Resource, item.Live)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				event.Done++
				e.report.Send(event)
			case ctx.Err() != nil:
				pending[item] = true
			default:
				faults.Add(fault.New(item.String(), "cannot delete it: %w", err))
			}
		})
	}
	finished := make(chan struct{})
	go func() { work.Wait(); close(finished) }()
	var err error
	if s >= tenants && s <= definitions {
		err = e.clearFinalizersIfStuck(ctx, finished)
	}
	<-finished
	faults.Add(err)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		faults = e.blockers(ctx, slices.DeleteFunc(items, func(item *Item) bool { return !pending[item] }))
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if event.State = progress.Done; len(faults) > 0 {
		event.State = progress.Failed
	}
	e.report.Send(event)
	return faults.Err()
}

// clearFinalizersIfStuck gives our controllers their time, then removes them, so that no finalizer is taken from a live one.
func (e *execution) clearFinalizersIfStuck(ctx context.Context, finished <-chan struct{}) error {
	if !e.request.DeleteData || e.cleared {
		return nil
	}
	grace := absentGrace
	if slices.ContainsFunc(e.stages[workloads], func(item *Item) bool { return ready.Of(item.Live, e.Survey.State).Ready }) {
		grace = runningGrace
	}
	if deadline, ok := ctx.Deadline(); ok {
		grace = min(grace, time.Until(deadline)/2)
	}
	select {
	case <-finished:
		return nil
	case <-time.After(grace):
	}
	e.cleared = true
	if err := e.run(ctx, workloads); err != nil {
		return err
	}
	return live.Each(ctx, e.dependents, func(ctx context.Context, item *Item) error {
		l, err := e.client.Get(ctx, item.Resource, item.Live.ID)
		if err != nil || l == nil || l.UID != item.Live.UID || len(l.Finalizers) == 0 {
			return err
		}
		var patch struct {
			Metadata struct {
				UID        types.UID `json:"uid"`
				Finalizers []string  `json:"finalizers"`
			} `json:"metadata"`
		}
		patch.Metadata.UID = l.UID
		if _, err := e.client.Merge(ctx, kube.Write{Resource: item.Resource, ID: l.ID}, patch); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s: cannot clear its finalizers: %w", l.ID, err)
		}
		return nil
	})
}
