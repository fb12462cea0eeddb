package cli

import (
	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/operate"
)

// wrapDelete gives delete the old flags, unless it declares them itself.
func (s *session) wrapDelete(root *cobra.Command) {
	cmd, _, _ := root.Find([]string{"delete"})
	if cmd.Flags().Lookup("file") != nil {
		return
	}
	old, run := addOldDeleteFlags(cmd), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts := operate.DeleteOptions{Scope: scopeOf(args)}
		_, err := s.operatorToDelete(cmd.Context(), old, &opts)
		if err == nil && opts.DeleteData {
			err = cmd.Flags().Set("delete-data", "true")
		}
		if err != nil {
			return err
		}
		return run(cmd, args)
	}
}
