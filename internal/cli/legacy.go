package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/operate"
)

type runFunc = func(cmd *cobra.Command, args []string) error

// addLegacy gives today's commands the flags of old kfctl, and adds the commands that only old apps need.
func addLegacy(root *cobra.Command, s *session) {
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(hyphenate(name))
	})
	root.AddCommand(alphaCommand(s))
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "generate":
			s.legacyGenerate(cmd)
		case "apply":
			s.legacyApply(cmd)
		case "delete":
			s.legacyDelete(cmd)
		case "param", "component", "user":
			for _, sub := range cmd.Commands() {
				if sub.Name() != "list" {
					runFirst(sub, func(*cobra.Command, []string) error { return s.saveLegacyApp() })
				}
			}
		}
	}
}

func runFirst(cmd *cobra.Command, first runFunc) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := first(cmd, args); err != nil {
			return err
		}
		return run(cmd, args)
	}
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
			ui.Faults(s.Err, fault.List{fault.Note(s.asTyped(flag), "has no effect: %s", why)})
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

func (s *session) legacyApply(cmd *cobra.Command) {
	file, apply := fileFlag(cmd), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if scope := scopeOf(args); *file != "" && scope != operate.All {
			ui.Faults(s.Err, fault.List{fault.Note(string(scope), "has no effect with -f: everything is applied")})
			args = nil
		}
		if err := s.buildLegacy(cmd, *file); err != nil {
			return err
		}
		return apply(cmd, args)
	}
}
