package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/legacy"
	"github.com/kfctl/kfctl/internal/workspace"
)

// oldGenerate holds the flags of old kfctl's generate and build.
type oldGenerate struct {
	cmd              *cobra.Command
	file             *string
	dump, mountLocal bool
	settings         legacy.Flags
}

func addOldGenerateFlags(cmd *cobra.Command) *oldGenerate {
	old := &oldGenerate{cmd: cmd, file: fileFlag(cmd)}
	flags := cmd.Flags()
	flags.BoolVarP(&old.dump, "dump", "d", false, "print the objects, as show does")
	flags.StringVar(&old.settings.Email, "email", "", "the administrator's address")
	flags.StringVar(&old.settings.Zone, "zone", "", "the GCP zone")
	flags.StringVar(&old.settings.IPName, "ipName", "", "the name of the static address on GCP")
	flags.StringVar(&old.settings.Hostname, "hostname", "", "the host name on GCP")
	flags.BoolVar(&old.mountLocal, "mount-local", false, "let a ksonnet app's notebooks see the machine's files")
	hideFlags(cmd, "dump", "email", "zone", "ipName", "hostname", "mount-local")
	return old
}

// openToGenerate opens the app, with the old flags' settings stored in it, and writes an old app's kustomize/.
func (s *session) openToGenerate(ctx context.Context, old *oldGenerate) (*workspace.Workspace, error) {
	w, err := s.openKfDef(ctx, *old.file)
	if err != nil {
		return nil, err
	}
	if old.cmd.Flags().Changed("mount-local") {
		old.settings.MountLocal = &old.mountLocal
	}
	if old.settings != (legacy.Flags{}) {
		unused, err := w.StoreOldSettings(old.settings)
		if err != nil {
			return nil, err
		}
		for _, flag := range unused {
			s.noteUnused(old.cmd, flag.Why, flag.Name)
		}
		w, err = s.openKfDef(ctx, "")
		if err != nil {
			return nil, err
		}
	}
	return w, w.WriteKustomize(ctx)
}
