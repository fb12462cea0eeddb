package object

import (
	"maps"
	"strings"
)

// IsCloudIdentityKey reports whether an annotation of a ServiceAccount is one that the webhook of EKS or AKS copies
// into each new pod. GKE's is not among them, since its metadata server reads that while a pod runs.
func IsCloudIdentityKey(annotation string) bool {
	prefix, _, _ := strings.Cut(annotation, "/")
	return prefix == "eks.amazonaws.com" || prefix == "azure.workload.identity"
}

// CloudIdentity returns those of a ServiceAccount's annotations that reach only new pods.
func (o *Object) CloudIdentity() map[string]string {
	identity := map[string]string{}
	maps.Copy(identity, o.GetAnnotations())
	maps.DeleteFunc(identity, func(annotation, _ string) bool { return !IsCloudIdentityKey(annotation) })
	return identity
}
