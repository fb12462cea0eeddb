package operate

import (
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/fault"
)

// helmLeftovers warns that Helm still believes that it owns what is being adopted.
func helmLeftovers(p *plan.Draft) (faults fault.List) {
	var releases []string
	for _, step := range p.Steps {
		if step.Adopt && p.Adopt && step.Live != nil {
			if name := step.Live.Annotations["meta.helm.sh/release-name"]; name != "" {
				releases = append(releases, step.Live.Annotations["meta.helm.sh/release-namespace"]+"/"+name)
			}
		}
	}
	slices.Sort(releases)
	for _, release := range slices.Compact(releases) {
		namespace, name, _ := strings.Cut(release, "/")
		faults.Add(fault.Warn("Helm release "+release, "helm uninstall would still delete the adopted objects").
			WithCure("make Helm forget them: kubectl -n %s delete secret -l owner=helm,name=%s", namespace, name))
	}
	return faults
}
