package kube

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/object"
)

func TestIsPodOf(t *testing.T) {
	for _, c := range []struct {
		ownerKind, ownerName string
		workload             object.ID
		want                 bool
	}{
		{"ReplicaSet", "web-abc", object.NewID(object.Deployment, "ml", "web"), true},
		{"ReplicaSet", "web-ui-abc", object.NewID(object.Deployment, "ml", "web"), false},
		{"ReplicaSet", "web-abc", object.NewID(object.Deployment, "other", "web"), false},
		{"StatefulSet", "web", object.NewID(object.StatefulSet, "ml", "web"), true},
		{"StatefulSet", "web", object.NewID(object.DaemonSet, "ml", "web"), false},
		{"", "", object.NewID(object.Pod, "ml", "one"), true},
		{"", "", object.NewID(object.Deployment, "ml", "one"), false},
	} {
		pod := &Live{ID: object.NewID(object.Pod, "ml", "one")}
		pod.Namespace, pod.Labels = "ml", map[string]string{"pod-template-hash": "abc"}
		if c.ownerKind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: c.ownerKind, Name: c.ownerName, Controller: new(true)}}
		}
		if got := IsPodOf(pod, c.workload); got != c.want {
			t.Errorf("a pod of %s %s, and %s: got %t", c.ownerKind, c.ownerName, c.workload, got)
		}
	}
}
