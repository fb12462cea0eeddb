package operate

import (
	"cmp"
	"context"
	"errors"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/credentials/live"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/platform"
)

// Credentials resolves the app's credentials, from its cluster where that is in reach. Missing ones are generated
// and kept, unless the app has been applied and its cluster cannot say what it has.
func (o *Operator) Credentials(ctx context.Context, bundle *assemble.Bundle, only func(*credentials.Spec) bool) (*credentials.Values, error) {
	req := credentials.Request{Save: true, Only: only}
	var reader *live.Reader
	l, err := o.open(ctx, o.platform.Connect, false)
	switch {
	case err == nil:
		// The cluster decides in which namespace the registry's password is.
		if bundle.CheckObserved() != nil {
			if _, err := bundle.Observe(ctx, observed{l}, false); err != nil {
				return nil, err
			}
		}
		if reader, err = live.NewReader(l.Config, o.App.ID); err != nil {
			return nil, err
		}
	case ctx.Err() != nil || fault.From(err)[0].Where == app.LockName:
		return nil, err
	case !errors.Is(err, platform.ErrNoCluster):
		req.Existing = o.Lock.Cluster != ""
		o.report.Notify(fault.Warn("", "these are this machine's values, which may differ from the cluster's: %s", fault.From(err)[0].Problem))
	}
	values, err := bundle.ResolveCredentials(ctx, reader, req)
	if err == nil {
		o.report.Notify(values.Warnings...)
	}
	return values, err
}

// PushCredentials puts only the credentials into the cluster, and ties the app to it.
func (o *Operator) PushCredentials(ctx context.Context, bundle *assemble.Bundle, adopt bool) (*live.Pushed, error) {
	l, err := o.open(ctx, o.platform.Connect, false)
	if err != nil {
		return nil, err
	}
	// What the cluster cannot serve is the business of whatever applies the other objects.
	if _, err = bundle.Observe(ctx, observed{l}, false); err != nil {
		return nil, err
	}
	if bundle, err = bundle.Adapt(ctx, o.target(l, PlanOptions{Adopt: adopt}, false)); err != nil {
		return nil, err
	}
	o.report.Notify(bundle.Findings...)
	for _, each := range bundle.Objects {
		each.SetNamespace(cmp.Or(each.GetNamespace(), o.App.Namespace))
	}
	return live.Push{
		AppID: o.App.ID, Secrets: bundle.CredentialSecrets(), Objects: bundle.Objects, Adopt: adopt,
		Commit: func() error { return o.remember(l) },
	}.Run(ctx, l.Config)
}
