package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/assemble/gitops"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/operate"
)

func layoutFlags(cmd *cobra.Command) layout {
	var engine, gitPath, source string
	cmd.Flags().StringVar(&engine, "for", "", "order the objects for a GitOps `engine`: flux or argocd")
	cmd.Flags().StringVar(&gitPath, "git-path", "", "with --for flux: the `folder` of manifests/ in its repository (default: where it is now)")
	cmd.Flags().StringVar(&source, "flux-source", "flux-system", "with --for flux: the `name` of the repository's GitRepository")
	offer(cmd, "for", "flux", "argocd")
	return func(bundle *assemble.Bundle) (map[string][]byte, error) {
		if engine == "" {
			return gitops.Plain(bundle.WithoutCredentials())
		}
		write := map[string]func(gitops.Tree) (map[string][]byte, error){"flux": gitops.Tree.Flux, "argocd": gitops.Tree.ArgoCD}[engine]
		if write == nil {
			return nil, fault.New("--for", "there is no engine %q", engine).WithCure("use flux or argocd")
		}
		tree := gitops.Tree{Name: bundle.App.Name, Omit: bundle.CredentialSecrets(), GitPath: cmp.Or(gitPath, pathInRepository(bundle.App.Dir)), Source: source}
		if tree.Plan = operate.Order(bundle); tree.Plan.Faults.Err() != nil {
			return nil, tree.Plan.Faults.Err()
		}
		return write(tree)
	}
}

// pathInRepository locates the app's manifests below the nearest git root. With none, the app's folder is taken for the root.
func pathInRepository(appDir string) string {
	for dir := appDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			relative, _ := filepath.Rel(dir, filepath.Join(appDir, app.ManifestsDir))
			return filepath.ToSlash(relative)
		}
	}
	return app.ManifestsDir
}
