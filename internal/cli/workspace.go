package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/operate"
	"github.com/kfctl/kfctl/internal/progress"
	"github.com/kfctl/kfctl/internal/workspace"
)

// workspace opens the app that the global flags name.
func (s *session) workspace(report progress.Reporter, adjust ...func(*workspace.Options)) (*workspace.Workspace, error) {
	opts := workspace.Options{
		Dir: s.dir, Mirror: s.mirror, Offline: s.offline, Locked: s.locked, Report: report,
		Kubeconfig: s.kubeconfig, Context: s.kubeContext, As: s.as, AsGroups: s.asGroups,
	}
	for _, change := range adjust {
		change(&opts)
	}
	return workspace.Open(opts)
}

// onApp makes a command of work on the open app. Work calls done before it prints.
func (s *session) onApp(work func(ctx context.Context, w *workspace.Workspace, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		report, stop := s.watch()
		defer stop()
		w, err := s.workspace(report)
		if err != nil {
			return err
		}
		return work(cmd.Context(), w, args)
	}
}

// operator opens the app, with progress on stderr.
func (s *session) operator(adjust ...func(*workspace.Options)) (*operate.Operator, error) {
	report, _ := s.watch()
	w, err := s.workspace(report, adjust...)
	if err != nil {
		return nil, err
	}
	return operate.New(w)
}

// operatorAt opens the app as if it named another Kubeflow release, unless that is "".
func (s *session) operatorAt(version string) (*operate.Operator, error) {
	o, err := s.operator(func(opts *workspace.Options) {
		opts.Edit = func(a *app.App) {
			if a.Kubeflow != nil && version != "" {
				a.Kubeflow.Version = version
			}
		}
	})
	if err == nil && version != "" && o.App.Kubeflow == nil {
		return nil, fault.New(app.FileName, "this app has no Kubeflow release to upgrade").WithCure("change its components, and run apply")
	}
	return o, err
}

// readApp fetches and renders the app, with no cluster and no credentials. Progress has stopped when it returns.
func (s *session) readApp(ctx context.Context, adjust ...func(*workspace.Options)) (*workspace.Workspace, *assemble.Bundle, error) {
	report, stop := s.watch()
	defer stop()
	w, err := s.workspace(report, adjust...)
	if err != nil {
		return nil, nil, err
	}
	bundle, err := renderOffline(ctx, w, assemble.Target{HideCredentials: true})
	return w, bundle, err
}

// renderOffline gives the app's finished objects without a cluster, and reports what was found on the way.
func renderOffline(ctx context.Context, w *workspace.Workspace, target assemble.Target) (*assemble.Bundle, error) {
	bundle, err := w.Render(ctx)
	if err != nil {
		return nil, err
	}
	if target.Cloud, err = w.Cloud(); err != nil {
		return nil, err
	}
	if bundle, err = bundle.Finish(ctx, target); err != nil {
		return nil, err
	}
	if err := w.SaveCredentials(ctx, bundle.State.Credentials); err != nil {
		return nil, err
	}
	w.Options.Report.Notify(bundle.Findings...)
	return bundle, nil
}
