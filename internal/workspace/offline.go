package workspace

import (
	"context"

	"github.com/kfctl/kfctl/internal/assemble"
)

// View says how to finish an app's objects without a cluster.
type View struct {
	// Reveal puts in this machine's credentials, which are generated and kept if there are none yet.
	Reveal bool
	// KubeVersion is the version of Kubernetes to convert removed APIs for. It is empty for the newest known.
	KubeVersion string
}

// RenderOffline gives the app's finished objects without a cluster, and reports what was found on the way.
func (w *Workspace) RenderOffline(ctx context.Context, view View) (*assemble.Bundle, error) {
	bundle, err := w.Render(ctx)
	if err != nil {
		return nil, err
	}
	cloud, err := w.Cloud()
	if err != nil {
		return nil, err
	}
	target := assemble.Target{Cloud: cloud, HideCredentials: !view.Reveal, KubeVersion: view.KubeVersion}
	bundle, err = bundle.Finish(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := w.SaveCredentials(ctx, bundle.State.Credentials); err != nil {
		return nil, err
	}
	w.Options.Report.Notify(bundle.Findings...)
	return bundle, nil
}
