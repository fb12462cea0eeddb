package cli

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/operate"
	"github.com/kfctl/kfctl/internal/workspace"
)

// cloudFile describes the platform's resources. They are no Kubernetes objects, so tools that apply the folder skip it.
const cloudFile = "platform/resources.yaml.txt"

// layout arranges an adapted bundle as files of manifests/.
type layout func(bundle *assemble.Bundle) (map[string][]byte, error)

type generateOptions struct {
	cloud, objects bool
	kubeVersion    string
	arrange        layout
}

type generated struct {
	Directory string   `json:"directory"`
	Files     []string `json:"files"`
	Objects   int      `json:"objects"`
	// Secrets are left out, since they hold credentials.
	Secrets []object.ID `json:"secretsLeftOut"`
}

func generateCommand(s *session) *cobra.Command {
	cmd := scoped(&cobra.Command{
		Use:     "generate",
		Aliases: []string{"build"},
		Short:   "Fetch and lock the sources, and write manifests/",
		Long: `Fetch the app's sources, record their digests in app.lock, and write the objects to manifests/,
a file for each component. It needs no cluster and no cloud credentials, and the same app gives the same bytes.

Secrets that hold credentials are left out; "kfctl credentials apply" puts them into a cluster.`,
		Example: `  kfctl generate
  kfctl -C prod generate platform`,
	})
	opts := generateOptions{arrange: layoutFlags(cmd)}
	kubeVersionFlag(cmd, &opts.kubeVersion)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.cloud, opts.objects = scopeOf(args) != operate.ObjectsOnly, scopeOf(args) != operate.PlatformOnly
		return s.generate(cmd.Context(), opts)
	}
	return cmd
}

func (s *session) generate(ctx context.Context, opts generateOptions) error {
	report, stop := s.watch()
	defer stop()
	w, err := s.workspace(report)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	result := generated{Directory: filepath.Join(s.dir, app.ManifestsDir), Secrets: []object.ID{}}
	if opts.objects {
		bundle, err := renderOffline(ctx, w, assemble.Target{HideCredentials: true, KubeVersion: opts.kubeVersion})
		if err != nil {
			return err
		}
		if err := bundle.CheckObserved(); err != nil {
			return err
		}
		if files, err = opts.arrange(bundle); err != nil {
			return err
		}
		for _, secret := range bundle.CredentialSecrets() {
			result.Secrets = append(result.Secrets, secret.ID())
		}
		result.Objects = len(bundle.Objects) - len(result.Secrets)
	}
	if opts.cloud {
		if err := describeCloud(w, files); err != nil {
			return err
		}
	}
	inScope := func(name string) bool {
		return (name == cloudFile && opts.cloud) || (name != cloudFile && opts.objects)
	}
	if err := w.SaveLock(); err != nil {
		return err
	}
	if err := w.WriteManifests(files, inScope); err != nil {
		return err
	}
	stop()
	result.Files = append([]string{}, slices.Sorted(maps.Keys(files))...)
	return s.printGenerated(result, opts)
}

func describeCloud(w *workspace.Workspace, files map[string][]byte) error {
	cloud, err := w.Cloud()
	if cloud != nil {
		files[cloudFile], err = cloud.Describe()
	}
	return err
}

func (s *session) printGenerated(result generated, opts generateOptions) error {
	if s.json() {
		return s.printJSON(result)
	}
	files := len(result.Files)
	if slices.Contains(result.Files, cloudFile) {
		files--
		fmt.Fprintf(s.Err, "Described the platform's resources in %s.\n", filepath.Join(result.Directory, cloudFile))
	} else if !opts.objects {
		fmt.Fprintln(s.Err, "The platform has no resources of its own, so there is nothing to write.")
	}
	if opts.objects {
		fmt.Fprintf(s.Err, "Wrote %s in %s to %s.\n", ui.Count(result.Objects, "object"), ui.Count(files, "file"), result.Directory)
	}
	if len(result.Secrets) > 0 {
		fmt.Fprintf(s.Err, "Left out %s with credentials. `%s` installs everything; `%s` only those.\n",
			ui.Count(len(result.Secrets), "Secret"), s.commandLine("apply"), s.commandLine("credentials apply"))
	}
	return nil
}
