package check

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/testenv"
)

func pvc(size string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: ` + size + `}}}}`
}

func workload(kind, spec string, cpus ...string) string {
	for i, cpu := range cpus {
		cpus[i] = "{resources: {requests: {cpu: " + cpu + "}}}"
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, spec: {%s template: {spec: {containers: [%s]}}}}`,
		kind, spec, strings.Join(cpus, ", "))
}

const templates = "volumeClaimTemplates: [{spec: {resources: {requests: {storage: 3Gi}}}}],"

func TestOutOfRange(t *testing.T) {
	var bounds corev1.LimitRangeSpec
	err := testenv.ParseObject(t, `limits: [{type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}},
  {type: Container, max: {cpu: 2}}, {type: Pod, min: {cpu: 2}, max: {cpu: 3}}]`).Decode(&bounds)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		pvc("2048Mi"):                           "",
		pvc("1Mi"):                              "1Mi of storage is under the minimum of 1Gi per PersistentVolumeClaim",
		workload("StatefulSet", templates, "1"): "3Gi of storage is over the maximum of 2Gi per PersistentVolumeClaim",
		workload("Deployment", "", "1"):         "",
		workload("Deployment", "", "2500m"):     "2500m of cpu is over the maximum of 2 per Container",
		workload("Deployment", "", "2", "2"):    "4 of cpu is over the maximum of 3 per Pod",
	} {
		if got := outOfRange(testenv.ParseObject(t, text), bounds.Limits); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestGrowth(t *testing.T) {
	const gpuPod = `{apiVersion: v1, kind: Pod,
  spec: {containers: [{resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}}]}}`
	for _, c := range []struct{ live, rendered, name, want string }{
		{"", pvc("1Gi"), "requests.storage", "1Gi"},
		{"", gpuPod, "requests.nvidia.com/gpu", "1"},
		{"", gpuPod, "limits.nvidia.com/gpu", "0"},
		{"", gpuPod, "nvidia.com/gpu", "0"},
		{pvc("1Gi"), pvc("3Gi"), "requests.storage", "2Gi"},
		{pvc("1Gi"), pvc("3Gi"), "persistentvolumeclaims", "0"},
		{"", workload("Deployment", "replicas: 3,", "500m"), "requests.cpu", "1500m"},
		{workload("Deployment", "replicas: 3,", "1"), workload("Deployment", "replicas: 1,", "1"), "pods", "-2"},
		{workload("Deployment", "replicas: 3,", "1"), workload("Deployment", "", "2"), "cpu", "3"},
		{"", workload("StatefulSet", "replicas: 2, "+templates, "1"), "requests.storage", "6Gi"},
	} {
		o := testenv.ParseObject(t, c.rendered)
		step := &plan.Step{Action: plan.Create, Object: o, Entry: inventory.Entry{ID: o.ID()}}
		step.Resource = kube.Resource{GroupVersionKind: o.GroupVersionKind(), Plural: strings.ToLower(o.GetKind()) + "s"}
		if c.live != "" {
			step.Action, step.Content = plan.Update, testenv.ParseObject(t, c.live).Object
		}
		checker := &checker{Draft: &plan.Draft{Plan: &plan.Plan{Inventory: &inventory.Inventory{}}}}
		if got := checker.growth(step)[corev1.ResourceName(c.name)]; got.String() != c.want {
			t.Errorf("%+v: got %s", c, &got)
		}
	}
}
