package helm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
)

const (
	hookAnnotation   = "helm.sh/hook"
	weightAnnotation = "helm.sh/hook-weight"
	policyAnnotation = "helm.sh/resource-policy"
	maxNameLength    = 63
)

func events(o *object.Object) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(o.GetAnnotations()[hookAnnotation]), ",", " "))
}

func isHook(o *object.Object) bool { return len(events(o)) > 0 }

func firesOn(o *object.Object, suffix string) bool {
	return slices.ContainsFunc(events(o), func(event string) bool { return strings.HasSuffix(event, suffix) })
}

// isRun reports whether o does its work by running once.
func isRun(o *object.Object) bool {
	return o.ID().GroupKind() == object.Job || o.ID().GroupKind() == object.Pod
}

// isLeftOut picks the hooks that the user skips, and those of `helm test` and `helm rollback`, which no install runs.
func (r Release) isLeftOut(o *object.Object) bool {
	isNeeded := firesOn(o, "-install") || firesOn(o, "-upgrade") || firesOn(o, "-delete")
	return isHook(o) && (!isNeeded || slices.Contains(r.SkipHooks, hookName(o)) || slices.Contains(r.SkipHooks, "*"))
}

func hookName(o *object.Object) string { return cmp.Or(o.GetName(), o.GetGenerateName()) }

// orderHooks turns install hooks into ordinary objects with edges, and refuses the others by name.
func (r Release) orderHooks(objects []*object.Object, digest string) ([]*object.Object, error) {
	var faults fault.List
	var before, ordinary, after []*object.Object
	for _, o := range objects {
		if o.GetAnnotations()[policyAnnotation] == "keep" {
			o.Annotate(object.DataAnnotation, "true")
		}
		switch {
		case !isHook(o), firesOn(o, "crd-install"):
			ordinary = append(ordinary, o)
		case !firesOn(o, "-install"), isRun(o) && firesOn(o, "-delete"):
			faults.Add(fault.New(o.Where(), "kfctl cannot run a hook on %s", strings.Join(events(o), ", ")).
				WithCure("add %s to helm.skipHooks and do its work yourself, or turn it off in the values", hookName(o)))
		case firesOn(o, "pre-install"):
			before = append(before, o)
		default:
			o.PostInstall = true
			after = append(after, o)
		}
	}
	if len(faults) > 0 {
		return nil, faults
	}
	last := r.chain(before, nil, digest)
	for _, o := range ordinary {
		if _, isWorkload := o.PodTemplatePath(); isWorkload {
			r.dependOn(o, last)
		}
	}
	r.chain(after, slices.Concat(last, ordinary), digest)
	return slices.Concat(before, ordinary, after), nil
}

// chain sorts hooks as Helm does, and makes each wait for the one before. It returns what the next would wait for.
func (r Release) chain(hooks, previous []*object.Object, digest string) []*object.Object {
	rank := func(o *object.Object) int {
		weight, _ := strconv.Atoi(strings.TrimSpace(o.GetAnnotations()[weightAnnotation]))
		if isRun(o) {
			return 2*weight + 1
		}
		return 2 * weight
	}
	slices.SortStableFunc(hooks, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(hookName(a), hookName(b)))
	})
	var tier []*object.Object
	var tierRank int
	for _, o := range hooks {
		// Equals that only have to exist are left to the graph, which knows what they need of each other.
		if len(tier) > 0 && (isRun(o) || rank(o) != tierRank) {
			previous, tier = tier, nil
		}
		tier, tierRank = append(tier, o), rank(o)
		settle(o, digest)
		r.dependOn(o, previous)
	}
	if len(tier) == 0 {
		return previous
	}
	return tier
}

// settle makes a hook run when Helm would: once, or under a new name whenever the release changes.
func settle(o *object.Object, digest string) {
	if name := strings.TrimRight(hookName(o), "-"); isRun(o) && firesOn(o, "-upgrade") {
		o.SetName(strings.TrimRight(name[:min(len(name), maxNameLength-len(digest)-1)], "-.") + "-" + digest)
	} else if o.SetName(name); isRun(o) {
		setCreateOnly(o, "/spec")
	}
	o.SetGenerateName("")
	o.Notes = append(o.Notes, "Helm hook on "+strings.Join(events(o), ", "))
	// Argo CD would act on these, in what `generate` writes.
	annotations := o.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, hookAnnotation) })
	if len(annotations) == 0 {
		annotations = nil
	}
	o.SetAnnotations(annotations)
}

func (r Release) dependOn(o *object.Object, needs []*object.Object) {
	var references []string
	if own := o.GetAnnotations()[object.DependsOnAnnotation]; own != "" {
		references = append(references, own)
	}
	for _, need := range needs {
		id := need.ID()
		references = append(references, strings.Join([]string{id.Group, "namespaces", cmp.Or(id.Namespace, r.Namespace), id.Kind, id.Name}, "/"))
	}
	if len(references) > 0 {
		o.Annotate(object.DependsOnAnnotation, strings.Join(references, ","))
	}
}
