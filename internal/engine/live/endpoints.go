package live

import (
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// EndpointsOf is the query for the EndpointSlices of the given Services.
func EndpointsOf(services []object.ID) kube.Query {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = service.Name
	}
	slices.Sort(names)
	selector := discoveryv1.LabelServiceName + " in (" + strings.Join(slices.Compact(names), ",") + ")"
	return kube.Query{Resource: kube.EndpointSlices, Labels: selector, Full: true}
}

// HasReadyEndpoint reports whether a Service covered by EndpointsOf has a ready pod.
func (s *State) HasReadyEndpoint(service object.ID) bool {
	// The API server's own Service, through which aggregated APIs are called, has no pods.
	if service.Namespace == "default" && service.Name == "kubernetes" {
		return true
	}
	for _, l := range s.All(kube.EndpointSlices.GroupKind()) {
		if l.Namespace != service.Namespace || l.Labels[discoveryv1.LabelServiceName] != service.Name {
			continue
		}
		for _, endpoint := range kube.As[discoveryv1.EndpointSlice](l).Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				return true
			}
		}
	}
	return false
}
