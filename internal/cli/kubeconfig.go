package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

func kubeconfigCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for the app's cluster",
		Long:  "Print a kubeconfig with one context, for the app's cluster. It may hold credentials, so keep it private.",
		Example: `  kfctl -C demo kubeconfig > demo.kubeconfig
  kubectl --kubeconfig demo.kubeconfig get pods -A`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := s.operator()
			if err != nil {
				return err
			}
			cluster, err := o.Connect(cmd.Context())
			s.done()
			if err != nil {
				return err
			}
			text, err := clientcmd.Write(*cluster.Kubeconfig)
			if err != nil {
				return err
			}
			if !s.json() {
				_, err = s.Out.Write(text)
				return err
			}
			if text, err = yaml.YAMLToJSON(text); err != nil {
				return err
			}
			return s.printJSON(json.RawMessage(text))
		},
	}
}
