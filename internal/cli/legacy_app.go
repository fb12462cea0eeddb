package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/legacy"
	"github.com/kfctl/kfctl/internal/progress"
	"github.com/kfctl/kfctl/internal/source"
	"github.com/kfctl/kfctl/internal/workspace"
)

func (s *session) fetcher(report progress.Reporter, pins map[string]string) *source.Fetcher {
	return source.New(source.Options{Mirror: s.mirror, Offline: s.offline, Locked: s.locked, Report: report}, pins)
}

// kfDefFetcher needs no digest, since the copy in the app's folder pins a download.
func (s *session) kfDefFetcher() *source.Fetcher {
	return source.New(source.Options{Mirror: s.mirror, Offline: s.offline}, nil)
}

// openKfDef reads the KfDef that -f names, and makes its folder the app's.
func (s *session) openKfDef(cmd *cobra.Command, address string) (*legacy.File, error) {
	file, err := legacy.OpenFile(cmd.Context(), s.kfDefFetcher(), address, s.dir)
	if err == nil {
		s.dir = file.Dir
	}
	return file, err
}

// legacyApp returns the old app that -f or the folder names, and whether its file says so already.
// The app is nil for one of today's, and for a folder whose faults the command itself will report.
func (s *session) legacyApp(cmd *cobra.Command, address string) (a *app.App, saved bool, err error) {
	if address == "" {
		if a, err = app.Load(s.dir); errors.Is(err, app.ErrLegacy) {
			a, err = legacy.Load(s.dir)
			return a, false, err
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil, false, s.suggestKfDef()
		} else if err != nil || a.Legacy == nil {
			return nil, false, nil //nolint:nilerr // reported by the command
		}
		return a, true, nil
	}
	file, err := s.openKfDef(cmd, address)
	if err != nil {
		return nil, false, err
	}
	if a, saved, err = file.App(); err != nil {
		return nil, false, err
	}
	if cluster := a.Platform.Existing; cluster != nil && !saved {
		cluster.Context = cmp.Or(s.kubeContext, cluster.Context)
	}
	ui.Faults(s.Err, file.Findings)
	return a, saved, file.SaveDownload()
}

// suggestKfDef helps in a folder that old kfctl v1 made, where the KfDef has a name of its own.
func (s *session) suggestKfDef() error {
	if name := legacy.Find(s.dir); name != "" {
		return fault.New(s.dir, "has a KfDef, and no %s", app.FileName).WithCure("Name it once with -f %s.", filepath.Join(s.dir, name))
	}
	return nil
}

// buildLegacy writes what old kfctl's build did, before generate or apply does the rest.
func (s *session) buildLegacy(cmd *cobra.Command, address string) error {
	a, saved, err := s.legacyApp(cmd, address)
	if a == nil || err != nil {
		return err
	}
	lock, err := app.LoadLock(s.dir)
	if err != nil {
		return err
	}
	report, stop := s.watch()
	defer stop()
	w := &workspace.Workspace{App: a, Lock: lock, Fetcher: s.fetcher(report, lock.Sources)}
	return w.WriteLegacy(cmd.Context(), saved)
}

// saveLegacyApp gives a folder whose app.yaml is a KfDef the file that editing commands change.
func (s *session) saveLegacyApp() error {
	if _, err := app.Load(s.dir); !errors.Is(err, app.ErrLegacy) {
		return nil
	}
	a, err := legacy.Load(s.dir)
	if err != nil {
		return err
	}
	return legacy.Save(a)
}
