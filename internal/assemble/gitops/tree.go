package gitops

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/object"
)

// Tree is an app on its way into files.
type Tree struct {
	// Name prefixes the names of Flux's objects.
	Name string
	Plan *plan.Plan
	// Omit are the Secrets that must not be committed.
	Omit []*object.Object
	// GitPath is where the tree lies in its repository, and Source names Flux's GitRepository for that.
	GitPath, Source string
}

// each visits the objects to write. Precious ones take data along when they are deleted.
func (t Tree) each(visit func(o *object.Object, wave int, precious bool)) {
	waves, rule := Waves(t.Plan.Graph), t.Plan.DataRule()
	for _, step := range t.Plan.Steps {
		if o, kind := step.Object, step.Entry.GroupKind(); !slices.Contains(t.Omit, o) {
			visit(o, waves[o.ID()], rule.MayBe(o.ID(), nil) || kind == object.Namespace || kind == object.CRD)
		}
	}
}

// ArgoCD returns a file for each component, with the order in sync waves.
func (t Tree) ArgoCD() (map[string][]byte, error) {
	groups := map[string][]*object.Object{}
	t.each(func(o *object.Object, wave int, precious bool) {
		options := "ServerSideApply=true,SkipDryRunOnMissingResource=true"
		if precious {
			options += ",Prune=false,Delete=false"
		}
		o.Annotate("argocd.argoproj.io/sync-wave", strconv.Itoa(wave))
		o.Annotate("argocd.argoproj.io/sync-options", options)
		groups[fileOf(o)] = append(groups[fileOf(o)], o)
	})
	return withKustomizations(groups)
}

type reference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

type fluxKustomization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              fluxSpec `json:"spec"`
}

type fluxSpec struct {
	DependsOn     []reference `json:"dependsOn,omitempty"`
	Interval      string      `json:"interval"`
	RetryInterval string      `json:"retryInterval"`
	Timeout       string      `json:"timeout"`
	Path          string      `json:"path"`
	Prune         bool        `json:"prune"`
	Wait          bool        `json:"wait"`
	SourceRef     reference   `json:"sourceRef"`
}

// Flux returns a folder for each wave, and a chain of Flux Kustomizations that apply them in turn.
func (t Tree) Flux() (map[string][]byte, error) {
	groups, used := map[string][]*object.Object{}, map[int]bool{}
	// An object may move to another wave when the app changes. Only the last wave prunes, under a name that stays:
	// what leaves it has been taken over by an earlier one by then, so nothing is deleted and made again.
	last := slices.Max(append(slices.Collect(maps.Values(Waves(t.Plan.Graph))), 0))
	folder := func(wave int) string {
		if wave == last {
			return "wave-last"
		}
		return fmt.Sprintf("wave-%d", wave)
	}
	t.each(func(o *object.Object, wave int, precious bool) {
		if precious {
			o.Annotate("kustomize.toolkit.fluxcd.io/prune", "disabled")
		}
		name := path.Join(folder(wave), fileOf(o))
		groups[name], used[wave] = append(groups[name], o), true
	})
	var previous []reference
	for _, wave := range slices.Sorted(maps.Keys(used)) {
		name := t.Name + "-" + folder(wave)
		o, err := object.FromTyped("", &fluxKustomization{
			TypeMeta:   metav1.TypeMeta{APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "flux-system"},
			Spec: fluxSpec{
				DependsOn: previous, Interval: "1h", RetryInterval: "20s", Timeout: "15m", Path: "./" + path.Join(t.GitPath, folder(wave)),
				Prune: wave == last, Wait: true, SourceRef: reference{"GitRepository", t.Source},
			},
		})
		if err != nil {
			return nil, err
		}
		groups["flux.yaml"], previous = append(groups["flux.yaml"], o), []reference{{Name: name}}
	}
	return withKustomizations(groups)
}
