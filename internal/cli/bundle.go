package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/source"
	"github.com/kfctl/kfctl/internal/workspace"
)

type bundled struct {
	Directory string            `json:"directory"`
	Sources   []source.Mirrored `json:"sources"`
}

func bundleCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "bundle DIR",
		Short: "Write the app's sources to a mirror folder, for use with --offline",
		Long: `Write every remote source of the app to DIR, laid out as HOST/PATH, and record their digests in app.lock.
With that folder and the app's own, kfctl needs no network. What DIR already holds stays, so several
apps and releases can share it. Images are copied by "kfctl images mirror".`,
		Example: `  kfctl bundle ./sources
  kfctl apply --offline --mirror ./sources`,
		Args: cobra.ExactArgs(1),
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, args []string) error {
			written, err := w.MirrorSources(ctx, args[0])
			s.done()
			if err != nil {
				return err
			}
			if s.json() {
				return s.printJSON(bundled{args[0], written})
			}
			for _, file := range written {
				fmt.Fprintln(s.Out, ui.Printable(file.Path))
			}
			fmt.Fprintf(s.Err, "Wrote %s to %s. Use them with --offline --mirror %[2]s.\n", ui.Count(len(written), "source"), args[0])
			return nil
		}),
	}
}
