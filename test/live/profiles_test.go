//go:build live && linux

package live

import (
	"net"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkSharedRegistry follows the registry's page, which calls the cluster IP of a Service in the user's Profile.
func (a *app) checkSharedRegistry(t *testing.T) {
	const registry = "outbound|8080||model-registry-service.kubeflow.svc.cluster.local"
	alias, _, _ := net.SplitHostPort(a.ServiceAddress(t, anasProfile, "shared-model-registry", 8080))
	_, routes := a.routesOf(t, "model-registry-ui")
	routes = slices.DeleteFunc(routes, func(r route) bool { return r.Port != 8080 || !slices.Contains(r.Domains, alias) })
	if len(routes) == 0 || routes[0].Cluster != registry {
		t.Errorf("the page's sidecar has these routes for %s: %v", alias, routes)
	}
}

func (a *app) checkQuota(t *testing.T) {
	if len(a.List(t, "v1", "ResourceQuota", anasProfile)) == 0 {
		t.Fatal("the Profile has no ResourceQuota")
	}
	pod, err := a.Core.Pods(anasProfile).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "step"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "busybox"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, err)
	if pod.Annotations["sidecar.istio.io/status"] == "" {
		t.Error("the pod got no sidecar")
	}
}
