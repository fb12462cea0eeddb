package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/legacy"
	"github.com/kfctl/kfctl/internal/legacy/kfdef"
)

type migrated struct {
	File     string           `json:"file"`
	Settings []legacy.Setting `json:"settings"`
}

func migrateCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --to DIR",
		Short: "Make an app for today's Kubeflow from an old one",
		Long: `Write an app for today's Kubeflow into DIR, from a KfDef of any version, and list each setting
that was carried over or could not be. The old app and its cluster are left alone; no data is copied.`,
		Example: `  kfctl migrate --to ../research
  kfctl migrate -f kfctl_k8s_istio.v1.2.0.yaml --to research`,
		Args: cobra.NoArgs,
	}
	file, to := fileFlag(cmd), cmd.Flags().String("to", "", "the new app's folder")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *to == "" {
			return fault.New("", "migrate needs a folder for the new app").WithCure("Add --to DIR.")
		}
		result, err := s.migrate(cmd, *file, *to)
		if err != nil {
			return err
		}
		if s.json() {
			return s.printJSON(result)
		}
		var rows [][]string
		for _, carried := range []bool{true, false} {
			for _, setting := range result.Settings {
				if setting.Carried == carried {
					rows = append(rows, []string{setting.Setting, map[bool]string{true: "carried over", false: "not carried"}[carried], setting.Detail})
				}
			}
		}
		if err := ui.Table(s.Out, []string{"SETTING", "RESULT", "DETAIL"}, rows); err != nil {
			return err
		}
		s.dir = *to
		fmt.Fprintf(s.Err, "Wrote %s. Next: %s\n", result.File, s.commandLine("plan"))
		return nil
	}
	return cmd
}

func (s *session) migrate(cmd *cobra.Command, address, to string) (*migrated, error) {
	old, def, err := s.oldApp(cmd, address)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(to)
	if err != nil {
		return nil, err
	}
	if dir == old.Dir {
		return nil, fault.New("--to", "is the old app's folder").WithCure("Name a new one.")
	}
	a, settings, err := legacy.Migrate(cmd.Context(), s.fetcher(nil, nil), old, def, dir)
	if err != nil {
		return nil, err
	}
	return &migrated{File: filepath.Join(to, app.FileName), Settings: settings}, app.Create(a)
}

// oldApp reads the app that -f or the folder names, and writes nothing.
func (s *session) oldApp(cmd *cobra.Command, address string) (*app.App, *kfdef.KfDef, error) {
	if address == "" {
		a, err := app.Load(s.dir)
		switch {
		case errors.Is(err, app.ErrLegacy):
			address = app.FileName
		case errors.Is(err, fs.ErrNotExist):
			if address = legacy.Find(s.dir); address == "" {
				return nil, nil, fault.New(s.dir, "has neither %s nor exactly one KfDef", app.FileName).WithCure("Name the KfDef with -f.")
			}
		case err != nil:
			return nil, nil, err
		case a.Legacy == nil:
			return nil, nil, fault.New(a.File, "is no app of old kfctl").WithCure("Move to another release with `kfctl upgrade VERSION`.")
		default:
			def, _, err := legacy.ReadAsWritten(cmd.Context(), s.fetcher(nil, nil), a)
			return a, def, err
		}
	}
	file, err := s.openKfDef(cmd, address)
	if err != nil {
		return nil, nil, err
	}
	a, saved, err := file.App()
	if !saved {
		// Any app in that folder is another one.
		a, err = legacy.NewApp(file.Def, file.Dir, file.Name)
	}
	return a, file.Def, err
}
