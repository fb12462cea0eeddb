package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render/plain"
	"github.com/kfctl/kfctl/internal/workspace"
)

// objectList is a v1 List.
type objectList struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Items      []map[string]any `json:"items"`
}

func showCommand(s *session) *cobra.Command {
	var reveal bool
	var kubeVersion string
	cmd := &cobra.Command{
		Use:   "show [COMPONENT...]",
		Short: "Print the app's objects",
		Long: `Print the app's objects as YAML, or as one v1 List with -o json. It needs no cluster.

Credentials are hidden. With --reveal they are those on this machine, generated and kept if there are none yet.`,
		Example: `  kfctl show
  kfctl show dex oauth2-proxy --reveal
  kfctl show pipelines -o json`,
		ValidArgsFunction: s.completeComponents(kubeflow.Enabled),
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, args []string) error {
			bundle, err := renderOffline(ctx, w, assemble.Target{HideCredentials: !reveal, KubeVersion: kubeVersion})
			if err != nil {
				return err
			}
			objects := bundle.Objects
			if !reveal {
				objects = bundle.Masked()
			}
			if objects, err = selectComponents(objects, bundle.Components(), args); err != nil {
				return err
			}
			s.done()
			return s.printObjects(objects)
		}),
	}
	cmd.Flags().BoolVar(&reveal, "reveal", false, "print credentials too")
	kubeVersionFlag(cmd, &kubeVersion)
	return cmd
}

func kubeVersionFlag(cmd *cobra.Command, version *string) {
	cmd.Flags().StringVar(version, "kube-version", "", "version of Kubernetes to convert removed APIs for (default: the newest known)")
}

// selectComponents keeps the objects of the wanted components. A scope, as old scripts give it, means all.
func selectComponents(objects []*object.Object, have, wanted []string) ([]*object.Object, error) {
	if len(wanted) == 0 || slices.Contains(wanted, "all") || slices.Contains(wanted, "k8s") {
		return objects, nil
	}
	var faults fault.List
	for _, name := range wanted {
		if !slices.Contains(have, name) && name != "platform" {
			faults.Add(fault.New("", "the app has no component %q", name).WithCure("%s", fault.Suggest(name, have)))
		}
	}
	return slices.DeleteFunc(objects, func(o *object.Object) bool { return !slices.Contains(wanted, o.Component) }), faults.Err()
}

func (s *session) printObjects(objects []*object.Object) error {
	if !s.json() {
		return plain.Encode(s.Out, objects)
	}
	list := objectList{APIVersion: "v1", Kind: "List", Items: make([]map[string]any, len(objects))}
	for i, o := range objects {
		list.Items[i] = o.Object
	}
	return s.printJSON(list)
}
