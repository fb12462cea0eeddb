package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble/images"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
)

type mirroredImages struct {
	Images []images.Copy `json:"images"`
	Faults fault.List    `json:"faults"`
}

func imagesMirrorCommand(s *session) *cobra.Command {
	var copier images.Copier
	var skipped []string
	cmd := &cobra.Command{
		Use:   "mirror [REGISTRY]",
		Short: "Copy the app's images to a registry",
		Long: `Copy every image, with all its platforms and the same digest, to REGISTRY/HOST/PATH. REGISTRY defaults
to images.registry in app.yaml, the setting that makes the app pull from there.

Images and layers that are there already are skipped, so run it again after an interruption.
Logins are those of "docker login" or "podman login".`,
		Example: `  kfctl images mirror registry.example.com/kubeflow
  kfctl images mirror --skip gaudi --skip torchtune
  kfctl images mirror inside.example.com --from laptop.example.com:5000 --plain-http`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				copier.Registry = strings.TrimSuffix(args[0], "/")
			}
			return s.mirrorImages(cmd.Context(), copier, skipped)
		},
	}
	cmd.Flags().StringVar(&copier.From, "from", "", "copy from a registry that this command filled earlier, not from the publishers")
	cmd.Flags().BoolVar(&copier.PlainHTTP, "plain-http", false, "allow REGISTRY and --from to be without TLS")
	cmd.Flags().StringArrayVar(&skipped, "skip", nil, "leave out images whose name has this text; may be repeated")
	return cmd
}

func (s *session) mirrorImages(ctx context.Context, copier images.Copier, skipped []string) error {
	for _, registry := range []string{copier.Registry, copier.From} {
		if registry != "" && !app.IsRegistry(registry) {
			return fault.New("", "this is not a registry: %q", registry[strings.LastIndex(registry, "@")+1:]).WithCure(app.RegistryCure)
		}
	}
	found, configured, err := s.publishedImages(ctx)
	if err != nil {
		return err
	}
	if copier.Registry == "" {
		copier.Registry = configured
	}
	if copier.Registry == "" {
		return fault.New("", "no registry to copy to").WithCure("name one, or set images.registry in %s", app.FileName)
	}
	var wanted []images.Reference
	for _, image := range found {
		if !slices.ContainsFunc(skipped, func(text string) bool { return strings.Contains(image.String(), text) }) {
			wanted = append(wanted, image.Reference)
		}
	}
	report, stop := s.watch()
	copier.Report = report
	copies, err := copier.Copy(ctx, wanted)
	if stop(); copies == nil {
		return err
	}
	if s.json() {
		return cmp.Or(s.printJSON(mirroredImages{copies, append(fault.List{}, fault.From(err)...)}), err)
	}
	count := map[images.Outcome]int{}
	for _, result := range copies {
		count[result.Outcome]++
	}
	fmt.Fprintf(s.Err, "%s: %d copied, %d already there, %d failed, %d skipped.\n",
		ui.Count(len(found), "image"), count[images.Copied], count[images.Present], count[images.Failed], len(found)-len(wanted))
	if err == nil && configured != copier.Registry {
		fmt.Fprintf(s.Err, "To pull from there, put this in %s:\n\n  images:\n    registry: %s\n", app.FileName, copier.Registry)
	}
	return err
}
