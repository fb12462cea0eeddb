package kubeflow

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kfctl/kfctl/internal/kubeflow/known"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

const (
	registryField = "kubeflow"
	// registryAlias differs from upstream's name, which a team's own registry in its Profile would have.
	registryAlias = "shared-model-registry"
	// The registry's page lists the Services with this label and port in the Profile that the user has chosen.
	registryLabel, registryPort = "component", "http-api"
)

// moveRegistry takes the registry out of the release's own Profile, which an app need not have and may drop later.
// It stays if the cluster has its data there.
func (c *configuration) moveRegistry() {
	for _, profile := range c.profiles() {
		shipped, home := profile.GetName(), cmp.Or(c.facts.RegistryNamespace, known.Namespace)
		for _, o := range c.Objects {
			if o.Component != known.Registry {
				continue
			}
			if o.ID().GroupKind() == object.Claim && o.GetNamespace() == shipped {
				c.RegistryClaim = o.ID()
			}
			edit.RewriteTexts(o, func(text string) string {
				if text == shipped {
					return home
				}
				return strings.ReplaceAll(text, "."+shipped+".svc", "."+home+".svc")
			})
		}
	}
}

// shareRegistry gives each Profile a Service for the page to find, which the mesh routes to the one registry.
func (c *configuration) shareRegistry() {
	service, port := c.registryService()
	page := slices.IndexFunc(c.Objects, func(o *object.Object) bool { return runs(o, "model-registry/ui", "hub/ui") })
	if service == nil || page < 0 {
		return
	}
	home, ui := c.namespaceOf(service), c.Objects[page]
	var server corev1.ServiceSpec
	_ = service.Decode(&server, "spec")
	c.addTyped(known.Registry, registryField, authorizationPolicy{
		Action: "ALLOW", Selector: &metav1.LabelSelector{MatchLabels: server.Selector},
		Rules: []rule{{From: from(caller{Principals: []string{principalOf(ui)}})}},
	}.named(home, registryAlias))
	// The release's default hides the Profiles' Services from other namespaces' sidecars.
	view := sidecar{Egress: []sidecarEgress{{Hosts: []string{"*/*"}}}}
	view.WorkloadSelector.Labels = selectorOf(ui).MatchLabels
	c.addTyped(known.Registry, registryField, newResource(istioNetworking, "Sidecar", ui.GetNamespace(), registryAlias, view))

	var to routeDestination
	to.Destination.Host, to.Destination.Port.Number = service.GetName()+"."+home+".svc.cluster.local", port
	for _, profile := range c.profiles() {
		namespace := profile.GetName()
		if namespace == home {
			continue
		}
		c.addTyped(known.Registry, registryField, &corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
			ObjectMeta: metav1.ObjectMeta{
				Name: registryAlias, Namespace: namespace, Labels: map[string]string{registryLabel: known.Registry},
				Annotations: map[string]string{"displayName": "Model Registry", "description": "Shared by all Profiles"},
			},
			Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: registryPort, Port: port, TargetPort: intstr.FromInt32(port)}}},
		})
		c.addTyped(known.Registry, registryField, newResource(istioNetworking, "VirtualService", namespace, registryAlias, virtualService{
			Hosts: []string{registryAlias + "." + namespace + ".svc.cluster.local"},
			HTTP:  []httpRoute{{Route: []routeDestination{to}}},
		}))
	}
}

func (c *configuration) registryService() (*object.Object, int32) {
	for _, o := range c.Objects {
		var spec corev1.ServiceSpec
		if o.Component != known.Registry || o.ID().GroupKind() != object.Service || o.Decode(&spec, "spec") != nil {
			continue
		}
		i := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Name == registryPort })
		if i >= 0 && o.GetLabels()[registryLabel] == known.Registry {
			return o, spec.Ports[i].Port
		}
	}
	return nil, 0
}
