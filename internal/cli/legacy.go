package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/workspace"
)

// addLegacy accepts the underscores in old kfctl's flags, and adds the commands that only it had.
func addLegacy(root *cobra.Command, s *session) {
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(hyphenate(name))
	})
	root.AddCommand(alphaCommand(s))
}

// openKfDef opens the app that -f names, or else the folder's, with progress on stderr.
func (s *session) openKfDef(ctx context.Context, address string) (*workspace.Workspace, error) {
	report, _ := s.watch()
	w, err := workspace.OpenKfDef(ctx, s.options(report), address)
	if err != nil {
		return nil, err
	}
	s.dir = w.Options.Dir
	return w, nil
}

func fileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("file", "f", "", "a KfDef of old kfctl, by path or URL")
}

func hideFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// noteUnused says, of each of the flags that was given, why it has no effect.
func (s *session) noteUnused(cmd *cobra.Command, why string, flags ...string) {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) {
			s.note(s.asTyped(flag), "has no effect: %s", why)
		}
	}
}

func hyphenate(flag string) string { return strings.ReplaceAll(flag, "_", "-") }

// asTyped spells a flag as the user did, since old kfctl's have underscores.
func (s *session) asTyped(flag string) string {
	for _, arg := range s.args {
		if name, _, _ := strings.Cut(arg, "="); hyphenate(name) == "--"+flag {
			return name
		}
	}
	return "--" + flag
}

func (s *session) note(where, format string, args ...any) {
	s.done()
	ui.Faults(s.Err, fault.List{fault.Note(where, format, args...)})
}
