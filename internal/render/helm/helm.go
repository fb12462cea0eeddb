// Package helm renders charts with Helm's own template engine, with no cluster and no release record.
package helm

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render/budget"
	"github.com/kfctl/kfctl/internal/render/codec"
	"github.com/kfctl/kfctl/internal/render/plain"
	"github.com/kfctl/kfctl/internal/source"
)

// limits are stated in docs/limits.md.
var limits = budget.For(time.Minute)

// Release is one chart to render.
type Release struct {
	Chart
	Component, Name, Namespace string
	// Values are merged in order.
	Values      []Values
	KubeVersion string
	APIVersions []string
	SkipHooks   []string
}

// Render returns a release's objects. Relative paths start at baseDir.
func Render(ctx context.Context, fetcher *source.Fetcher, baseDir string, release Release) ([]*object.Object, error) {
	child, err := budget.Start(role, limits)
	if err != nil {
		return nil, err
	}
	defer child.Close()
	for message := any(release); ; {
		var got reply
		if err := child.Ask(ctx, release.where(), message, &got); err != nil {
			return nil, err
		}
		if len(got.Faults) > 0 {
			return nil, got.Faults
		}
		if got.Fetch == nil {
			return codec.Decode(got.Objects)
		}
		content, err := loader{fetcher, baseDir}.fetch(ctx, *got.Fetch)
		if err != nil {
			return nil, err
		}
		message = content.Handle()
	}
}

func (r Release) where() string { return "chart " + source.Redact(r.Address) }

func (r Release) fault(format string, args ...any) *fault.Fault {
	return fault.New(r.where(), format, args...)
}

func (r Release) render(fetch fetchFunc) ([]*object.Object, error) {
	c, err := load(fetch, r.Chart, nil, 0)
	if err != nil {
		return nil, err
	}
	values, err := mergeValues(c, r.Values)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return nil, r.explain(err, c, values)
	}
	outputs, err := r.runTemplates(c, values)
	if err != nil {
		return nil, err
	}
	var renderings [2][]*object.Object
	for i, texts := range outputs {
		if renderings[i], err = r.parse(c, texts); err != nil {
			return nil, err
		}
	}
	digest, err := r.markRandom(renderings[0], renderings[1])
	if err != nil {
		return nil, err
	}
	return r.orderHooks(renderings[0], digest)
}

// parse returns the chart's CRDs and the objects of its templates, without the hooks that are left out.
func (r Release) parse(c *chart.Chart, texts map[string][]byte) ([]*object.Object, error) {
	var objects []*object.Object
	var faults fault.List
	add := func(name string, data []byte) {
		parsed, err := plain.ParseGenerated(r.Component, name, data)
		faults.Add(err)
		objects = append(objects, parsed...)
	}
	for _, crd := range c.CRDObjects() {
		add(crd.Filename, crd.File.Data)
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if path.Base(name) != "NOTES.txt" {
			add(fmt.Sprintf("%s (rendered)", name), texts[name])
		}
	}
	return slices.DeleteFunc(objects, r.isLeftOut), faults.Err()
}
