// Package assemble turns an app into the objects to apply: it renders the components, then adapts them to a cluster.
package assemble

import (
	"context"
	"maps"
	"slices"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble/params"
	"github.com/kfctl/kfctl/internal/assemble/patch"
	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/engine/lifecycle"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/legacy"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render"
	"github.com/kfctl/kfctl/internal/roster"
	"github.com/kfctl/kfctl/internal/source"
)

// Bundle is an app's objects, with all that they were made from.
type Bundle struct {
	App *app.App
	// Lock is a copy of the one that the objects were rendered against.
	Lock     *app.Lock
	Fetcher  *source.Fetcher
	Renderer *render.Renderer

	Objects []*object.Object
	// Release is Kubeflow's version, or "" for an app without it.
	Release string
	// Findings are warnings and notes. A fault that stops the run is an error instead.
	Findings fault.List
	// Params holds the parameters of the user's own components, of a legacy app, and of each Kubeflow component that
	// has one set.
	Params      []params.Param
	Credentials *credentials.Keeper
	// Unserved has the settings that the observed cluster cannot serve.
	Unserved fault.List
	// Records holds the records of the app's charts in the observed cluster.
	// They are not read for an app without charts.
	Records []*lifecycle.Record

	// Facts, Values and State are set by Adapt. Values is nil where credentials are hidden.
	Facts  *Facts
	Values *credentials.Values
	State  State
	// People is set by Adapt too, for an app whose login kfctl sets up.
	People roster.Roster

	// givenSecrets are the passwords and keys in the settings of the user's own components.
	givenSecrets []string
	// toAccept is set by Finish.
	toAccept []publishedValue

	trace   kubeflow.Trace
	install *kubeflow.Install
	old     *legacy.Result
	patches []patch.Patch
	// defaults are the objects of profileDefaults.resources.
	defaults []*object.Object
	// pins are set by Adapt.
	pins []Pin
	// charts are rendered by Observe. All copies share lastRendered, so that observing again renders nothing.
	charts       []chart
	rendered     []*renderedChart
	lastRendered map[chartKey]*renderedChart
	// published holds a digest of each ConfigMap's data and each ServiceAccount's cloud identity, as its source has it.
	published map[object.ID]string
	// sourceDigest identifies the release that kubeflow.source has given, by its images.
	sourceDigest string
	// registryPVC is the model registry's PVC, where the release has it in a Profile.
	registryPVC object.ID
}

// Render fetches and renders the app's components. It needs no cluster.
func Render(ctx context.Context, a *app.App, lock *app.Lock, fetcher *source.Fetcher) (*Bundle, error) {
	return RenderTraced(ctx, a, lock, fetcher, nil)
}

// RenderTraced is Render with a trace of all that kfctl does to the objects, here and in Adapt.
func RenderTraced(
	ctx context.Context, a *app.App, lock *app.Lock, fetcher *source.Fetcher, trace kubeflow.Trace,
) (*Bundle, error) {
	b := newBundle(a, lock, fetcher)
	b.trace = trace
	faults := a.Warnings()
	var err error
	b.patches, err = patch.Load(a)
	faults.Add(err)
	faults.Add(b.renderKubeflow(ctx))
	b.addIAPClient()
	faults.Add(b.renderOwn(ctx))
	faults.Add(b.renderLegacy(ctx))
	faults.Add(b.renderDefaults(ctx))
	faults.Add(b.renderNetwork())
	b.notePrivateValues(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if faults.Err() == nil {
		faults = append(faults, b.checkParams()...)
		faults = append(faults, b.checkRotations()...)
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	b.addPullSecret()
	b.trace.Step("", b.Objects)
	b.Credentials.Hide(b.Objects)
	b.trace.Step("a Secret that unlocks data is marked, so that it stays through prune and delete", b.Objects)
	b.Findings = append(b.Findings, faults.Warnings()...)
	return b, nil
}

func newBundle(a *app.App, lock *app.Lock, fetcher *source.Fetcher) *Bundle {
	return &Bundle{
		App: a, Lock: copyOf(lock), Fetcher: fetcher, Renderer: render.New(fetcher),
		Credentials: credentials.NewKeeper(a, nil), published: map[object.ID]string{},
		lastRendered: map[chartKey]*renderedChart{},
	}
}

// copy returns a bundle that shares the objects themselves with b, but nothing else that Observe or Adapt changes.
func (b *Bundle) copy() *Bundle {
	c := *b
	c.Objects, c.Findings = slices.Clone(b.Objects), slices.Clone(b.Findings)
	c.Lock, c.charts = copyOf(b.Lock), slices.Clone(b.charts)
	return &c
}

func copyOf(lock *app.Lock) *app.Lock {
	c := *lock
	c.Resolved = map[string]string{}
	maps.Copy(c.Resolved, lock.Resolved)
	return &c
}

// Components lists the components that have objects, in order.
func (b *Bundle) Components() []string {
	var names []string
	for _, o := range b.Objects {
		if !slices.Contains(names, o.Component) {
			names = append(names, o.Component)
		}
	}
	return names
}

func clone(objects []*object.Object) []*object.Object {
	return object.InParallel(objects, (*object.Object).Clone)
}
