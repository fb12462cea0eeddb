package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/workspace"
)

type imageList struct {
	Images []workspace.Image `json:"images"`
}

func imagesCommand(s *session) *cobra.Command {
	return group("images", "List the app's container images, or copy them to your registry", imagesListCommand(s), imagesMirrorCommand(s))
}

func imagesListCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Print every image that the app's objects name",
		Long: `Print the images that the cluster will pull, one a line: those of pods, and those that controllers
are told to start through ConfigMaps, variables, flags and runtimes. -o json says where each is named.`,
		Example: `  kfctl images list
  kfctl images list -o json`,
		Args: cobra.NoArgs,
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, _ []string) error {
			listed, err := w.Images(ctx)
			s.done()
			if err != nil {
				return err
			}
			if s.json() {
				return s.printJSON(imageList{listed})
			}
			for _, entry := range listed {
				fmt.Fprintln(s.Out, entry.Image)
			}
			return nil
		}),
	}
}
