package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/assemble/params"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/workspace"
)

type paramList struct {
	Params []params.Param `json:"params"`
}

type changedParam struct {
	Component string `json:"component"`
	Key       string `json:"key"`
	// Value is nil once it is unset.
	Value *string `json:"value,omitempty"`
}

func paramCommand(s *session) *cobra.Command {
	list := &cobra.Command{
		Use:               "list [COMPONENT]",
		Short:             "List parameters, with their values and defaults",
		Example:           "  kfctl param list notebooks",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeParams(1),
		RunE:              s.onApp(s.listParams),
	}
	set := &cobra.Command{
		Use:   "set COMPONENT KEY VALUE",
		Short: "Set a parameter",
		Example: `  kfctl param set notebooks ENABLE_CULLING true
  kfctl param set pipelines ARTIFACT_RETENTION_DAYS -- -1`,
		Args:              cobra.ExactArgs(3),
		ValidArgsFunction: s.completeParams(2),
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, args []string) error {
			component, key, value := args[0], args[1], args[2]
			if err := w.SetParam(ctx, component, key, value); err != nil {
				return err
			}
			return s.edited(changedParam{component, key, &value}, fmt.Sprintf("Set %s of %s.", key, component))
		}),
	}
	unset := &cobra.Command{
		Use:               "unset COMPONENT KEY",
		Short:             "Return a parameter to its default",
		Example:           "  kfctl param unset notebooks ENABLE_CULLING",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: s.completeParams(2),
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, args []string) error {
			component, key := args[0], args[1]
			if err := w.UnsetParam(ctx, component, key); err != nil {
				return err
			}
			return s.edited(changedParam{component, key, nil}, fmt.Sprintf("%s of %s has its default.", key, component))
		}),
	}
	cmd := group("param", "List and set the parameters of components", list, set, unset)
	cmd.Aliases = []string{"params"}
	return cmd
}

func (s *session) listParams(ctx context.Context, w *workspace.Workspace, args []string) error {
	exposed, err := w.ParamsInEffect(ctx, strings.Join(args, ""))
	if err != nil {
		return err
	}
	s.done()
	if s.json() {
		return s.printJSON(paramList{append([]params.Param{}, exposed...)})
	}
	if len(exposed) == 0 {
		fmt.Fprintln(s.Err, "There are no parameters. Patches can change any object.")
		return nil
	}
	var rows [][]string
	for _, p := range exposed {
		value, preset := quoteIfBlank(p.Value), quoteIfBlank(p.Default)
		if p.Required {
			preset = "(required)"
		}
		if p.Required && !p.Set {
			value = "(missing)"
		}
		rows = append(rows, []string{p.Component, p.Key, value, preset})
	}
	return ui.Table(s.Out, []string{"COMPONENT", "KEY", "VALUE", "DEFAULT"}, rows)
}

func quoteIfBlank(text string) string {
	if text == "" || text != strings.TrimSpace(text) {
		return strconv.Quote(text)
	}
	return text
}
