package helm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	// clockShift moves every part of a date, so that the second rendering shows which fields hold the time.
	clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second
	// maxOutput bounds the text of one rendering.
	maxOutput = 32 << 20
)

// outputs holds two renderings, each by the names of the templates.
type outputs [2]map[string][]byte

func (r Release) runTemplates(c *chart.Chart, values map[string]any) (rendered outputs, _ error) {
	capabilities, err := r.capabilities(c)
	if err != nil {
		return outputs{}, err
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	for i := range rendered {
		// Templates may change their values, so each rendering gets its own.
		scope, err := util.ToRenderValuesWithSchemaValidation(c, values, options, capabilities, i > 0)
		if err != nil {
			return outputs{}, r.explain(err, c, values)
		}
		now := time.Now().Add(time.Duration(i) * clockShift)
		texts, err := engine.Engine{CustomTemplateFuncs: template.FuncMap{"now": func() time.Time { return now }}}.RenderWithContext(context.Background(), c, scope)
		if err != nil {
			return outputs{}, r.explain(err, c, values)
		}
		size := 0
		rendered[i] = map[string][]byte{}
		for name, text := range texts {
			if size += len(text); size > maxOutput {
				return outputs{}, r.fault("with %s its templates give more than the limit of %d MiB",
					name, maxOutput>>20).
					WithCure("look for a loop or a `repeat` that runs too often")
			}
			rendered[i][name] = []byte(text)
		}
	}
	return rendered, nil
}

var stableVersion = regexp.MustCompile(`^v\d+$`)

// aggregationAPIs are served by every cluster, and missing from client-go's scheme.
var aggregationAPIs = []string{"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}

// capabilities offers what a real cluster serves: Helm's own default has removed betas, and no kinds.
func (r Release) capabilities(c *chart.Chart) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(cmp.Or(r.KubeVersion, capabilities.KubeVersion.Version))
	if err != nil {
		return nil, r.fault("%w", err)
	}
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(r.APIVersions, aggregationAPIs)
	for kind := range scheme.Scheme.AllKnownTypes() {
		if groupVersion := kind.GroupVersion().String(); stableVersion.MatchString(kind.Version) {
			capabilities.APIVersions = append(capabilities.APIVersions, groupVersion, groupVersion+"/"+kind.Kind)
		}
	}
	slices.Sort(capabilities.APIVersions)
	capabilities.APIVersions = slices.Compact(capabilities.APIVersions)
	switch wanted := c.Metadata.KubeVersion; {
	case c.Metadata.Type == "library":
		return nil, r.fault("it is a library chart, which cannot be installed")
	case wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()):
		return nil, r.fault("it wants Kubernetes %s, and is rendered for %s", wanted, version).
			WithCure("set helm.kubeVersion to your cluster's version")
	}
	return capabilities, nil
}
