package operate

import "context"

// Upgrade applies a workspace that was opened at another release. app.yaml names that release once all checks pass.
func (o *Operator) Upgrade(ctx context.Context, opts ApplyOptions) (*Applied, error) {
	opts.Commit = o.SaveVersion
	return o.Apply(ctx, opts)
}
