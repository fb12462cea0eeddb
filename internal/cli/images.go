package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble/images"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/workspace"
)

type listedImage struct {
	// Image is what the cluster pulls, and Source what its publisher calls it.
	Image      string      `json:"image"`
	Source     string      `json:"source"`
	Components []string    `json:"components"`
	UsedBy     []object.ID `json:"usedBy"`
}

type imageList struct {
	Images []listedImage `json:"images"`
}

func imagesCommand(s *session) *cobra.Command {
	return group("images", "List the app's container images, or copy them to your registry", imagesListCommand(s), imagesMirrorCommand(s))
}

// publishedImages returns the app's images under their publishers' names, and the registry that app.yaml redirects them to.
func (s *session) publishedImages(ctx context.Context) (found []images.Image, registry string, err error) {
	w, bundle, err := s.readApp(ctx, func(o *workspace.Options) {
		o.Edit = func(a *app.App) {
			if a.Images != nil {
				registry, a.Images = a.Images.Registry, nil
			}
		}
	})
	if err != nil {
		return nil, "", err
	}
	// The images to copy have to be those of the sources that will be installed.
	return images.List(bundle.Objects, kubeflow.ImpliedImages), registry, w.SaveLock()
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, registry, err := s.publishedImages(cmd.Context())
			if err != nil {
				return err
			}
			listed := []listedImage{}
			for _, image := range found {
				entry := listedImage{Image: image.In(registry).String(), Source: image.String()}
				for _, o := range image.UsedBy {
					if entry.UsedBy = append(entry.UsedBy, o.ID()); !slices.Contains(entry.Components, o.Component) {
						entry.Components = append(entry.Components, o.Component)
					}
				}
				listed = append(listed, entry)
			}
			if s.json() {
				return s.printJSON(imageList{listed})
			}
			for _, entry := range listed {
				fmt.Fprintln(s.Out, entry.Image)
			}
			return nil
		},
	}
}
