package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/source"
	"github.com/kfctl/kfctl/internal/workspace"
)

type lockedSource struct {
	Source string `json:"source"`
	// Change is added, updated, removed or unchanged.
	Change   string `json:"change"`
	Digest   string `json:"digest,omitempty"`
	Previous string `json:"previous,omitempty"`
}

type lockedSources struct {
	Sources []lockedSource `json:"sources"`
}

func lockCommand(s *session) *cobra.Command {
	var update, prune bool
	cmd := &cobra.Command{
		Use:   "lock [--update [SOURCE...]]",
		Short: "Record the sources' digests in app.lock, or accept new content",
		Long: `Fetch the app's sources and add the digests that app.lock lacks.

Content that has changed since it was locked is refused by every command. --update fetches sources
again and accepts what they now hold: all of them, or those named. SOURCE is an address, a part of
one as app.lock has it, or the name of one of your components.`,
		Example: `  kfctl lock
  kfctl lock --update
  kfctl lock --update argo-workflows && kfctl plan`,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case len(names) > 0 && !update:
				return fault.New("", "sources are named only with --update").WithCure("run `%s`", s.commandLine("lock --update "+strings.Join(names, " ")))
			case s.locked && (update || prune):
				return fault.New("", "--locked forbids changing app.lock").WithCure("leave it out")
			}
			var accepts func(key string) bool
			if update {
				var err error
				if accepts, err = s.namedSources(names); err != nil {
					return err
				}
			}
			return s.lock(cmd.Context(), accepts, prune)
		},
	}
	cmd.Flags().BoolVar(&update, "update", false, "accept the sources' present content")
	cmd.Flags().BoolVar(&prune, "prune", false, "drop the digests of sources that the app no longer uses")
	return cmd
}

// namedSources returns a test for the keys of app.lock that names pick. No names pick all.
func (s *session) namedSources(names []string) (func(key string) bool, error) {
	w, err := s.workspace(nil)
	if err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(w.Lock.Sources))
	var picked []string
	for _, name := range names {
		part := name
		if i := slices.IndexFunc(w.App.Components, func(c app.Component) bool { return c.Name == name }); i >= 0 {
			part = assemble.Address(w.App.Components[i])
		}
		matches := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key != part && key != source.Key(part) })
		if len(matches) == 0 && part != "" {
			matches = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.Contains(key, part) })
		}
		if len(matches) == 0 {
			return nil, fault.New(app.LockName, "no source matches %q", name).WithCure("%s", fault.Suggest(name, keys))
		}
		picked = append(picked, matches...)
	}
	return func(key string) bool { return len(names) == 0 || slices.Contains(picked, key) }, nil
}

func (s *session) lock(ctx context.Context, accepts func(key string) bool, prune bool) error {
	w, _, err := s.readApp(ctx, func(o *workspace.Options) { o.Update = accepts })
	if err != nil {
		return err
	}
	before, all := w.Lock.Sources, w.Fetcher.Pins()
	if w.Lock.Sources = all; prune {
		w.Lock.Sources = w.Fetcher.Used()
	}
	if err := w.Lock.Save(); err != nil {
		return err
	}
	sources, rows := []lockedSource{}, [][]string{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		entry := lockedSource{Source: key, Change: "updated", Digest: w.Lock.Sources[key], Previous: before[key]}
		switch {
		case entry.Digest == entry.Previous:
			entry.Change, entry.Previous = "unchanged", ""
		case entry.Digest == "":
			entry.Change = "removed"
		case entry.Previous == "":
			entry.Change = "added"
		}
		sources, rows = append(sources, entry), append(rows, []string{key, fmt.Sprintf("%.19s", entry.Digest), entry.Change})
	}
	switch {
	case s.json():
		return s.printJSON(lockedSources{sources})
	case len(rows) == 0:
		fmt.Fprintln(s.Err, "The app has no remote sources, so there is nothing to lock.")
		return nil
	}
	return ui.Table(s.Out, []string{"SOURCE", "DIGEST", "CHANGE"}, rows)
}
