package kube

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestIsRefusal(t *testing.T) {
	forbidden := func(text string) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New(text))
	}
	internal := func(text string) error { return apierrors.NewInternalError(errors.New(text)) }
	for err, want := range map[error]bool{
		forbidden(`violates PodSecurity "restricted:latest"`):                                   true,
		forbidden(`exceeded quota: q, requested: pods=1`):                                       true,
		forbidden(`admission webhook "a" denied the request: its runtime was not found`):        true,
		forbidden(`User "ana" cannot create resource "pods"`):                                   false,
		forbidden(`user "ana" (groups=[]) is attempting to grant RBAC permissions`):             false,
		forbidden(`error looking up service account n/a: serviceaccount "a" not found`):         false,
		internal(`duplicate nodePort: {TCP 31555}`):                                             true,
		internal(`failed to convert new object (n/s; /v1, Kind=Secret) to proper version`):      true,
		internal(`failed calling webhook "a": no endpoints available for service "gate"`):       false,
		apierrors.NewServiceUnavailable("the server is currently unable to handle the request"): false,
	} {
		if got := IsRefusal(err); got != want {
			t.Errorf("%v: got %t", err, got)
		}
	}
}
