package remove

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/kube"
)

func TestIsControllersOwn(t *testing.T) {
	for _, c := range []struct {
		finalizer, group string
		want             bool
	}{
		{"update-prometheus-metrics", "kubeflow.org", true},
		{"backup-hold", "kubeflow.org", false},
		{"backup.acme.internal", "kubeflow.org", false},
		{"routes.serving.knative.dev", "serving.knative.dev", true},
		{"trainer.kubeflow.org/resource-in-use", "trainer.kubeflow.org", true},
		{"finalizer.acme.cert-manager.io", "acme.cert-manager.io", true},
		{"kueue.x-k8s.io/resource-in-use", "kueue.x-k8s.io", true},
		{"kueue.x-k8s.io/managed", "jobset.x-k8s.io", false},
		{"resources-finalizer.argocd.argoproj.io", "kubeflow.org", false},
		{"kubernetes.io/pvc-protection", "snapshot.storage.k8s.io", false},
		{"backup/hold", "kubeflow.org", false},
		{"foregroundDeletion", "kubeflow.org", false},
		{"orphan", "kubeflow.org", false},
	} {
		if got := isControllersOwn(c.finalizer, c.group, []string{"update-prometheus-metrics"}); got != c.want {
			t.Errorf("%s on %s: got %t", c.finalizer, c.group, got)
		}
	}
}

func TestUses(t *testing.T) {
	for _, c := range []struct {
		name, user, targetNamespace string
		want                        bool
	}{
		{"a reference", `{"spec": {"runtimeRef": {"name": "torch"}}}`, "", true},
		{"an item of a list", `{"spec": {"groups": [{"flavors": ["torch"]}]}}`, "team", true},
		{"the same name in another namespace", `{"spec": {"runtimeRef": {"name": "torch"}}}`, "other", false},
		{"part of a name", `{"spec": {"runtimeRef": {"name": "torch-2"}}}`, "", false},
		{"outside the spec", `{"metadata": {"name": "torch"}, "status": {"last": "torch"}}`, "", false},
	} {
		user := &kube.Live{ObjectMeta: metav1.ObjectMeta{Namespace: "team", UID: "1"}, Raw: []byte(c.user)}
		target := &kube.Live{ObjectMeta: metav1.ObjectMeta{Namespace: c.targetNamespace, Name: "torch", UID: "2"}}
		if got := newUser(user).uses(target); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
