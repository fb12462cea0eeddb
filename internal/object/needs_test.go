package object_test

import (
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/object"
)

func parse(t *testing.T, text string) *object.Object {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	o := object.New("test", content)
	o.SetNamespace("n")
	return o
}

func describe(needs []object.Need) []string {
	var lines []string
	for _, need := range needs {
		line := fmt.Sprintf("%s by %s", need.ID, need.Via)
		if need.Key != "" {
			line += " at " + need.Key
		}
		if need.Optional {
			line += ", optional"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestNeeds(t *testing.T) {
	const defaultServiceAccount = "ServiceAccount n/default by service account"
	pod := func(spec string) string { return "{apiVersion: v1, kind: Pod, spec: {" + spec + "}}" }
	for name, test := range map[string]struct {
		object string
		want   []string
	}{
		"no workload":    {`{apiVersion: v1, kind: Service, spec: {serviceAccountName: a}}`, nil},
		"no spec":        {`{apiVersion: v1, kind: Pod}`, []string{defaultServiceAccount}},
		"ServiceAccount": {pod(`serviceAccountName: a, serviceAccount: b`), []string{"ServiceAccount n/a by service account"}},
		"alias":          {pod(`serviceAccount: b`), []string{"ServiceAccount n/b by service account"}},
		"pull secret": {pod(`imagePullSecrets: [{name: p}]`),
			[]string{defaultServiceAccount, "Secret n/p by pull secret, optional"}},
		"volumes": {pod(`volumes: [{secret: {secretName: s}}, {configMap: {name: c, optional: true}},
			{persistentVolumeClaim: {claimName: p}}, {emptyDir: {}}, {ephemeral: {volumeClaimTemplate: {}}}]`),
			[]string{defaultServiceAccount, "Secret n/s by volume", "ConfigMap n/c by volume, optional",
				"PersistentVolumeClaim n/p by volume"}},
		"projected": {pod(
			`volumes: [{projected: {sources: [{secret: {name: s, optional: true}}, {configMap: {name: c}}]}}]`),
			[]string{defaultServiceAccount, "Secret n/s by volume, optional", "ConfigMap n/c by volume"}},
		"drivers": {pod(`volumes: [{csi: {nodePublishSecretRef: {name: a}}}, {iscsi: {secretRef: {name: b}}},
			{azureFile: {secretName: c}}]`),
			[]string{defaultServiceAccount, "Secret n/a by volume driver", "Secret n/b by volume driver",
				"Secret n/c by volume driver"}},
		"containers of all sorts": {pod(`initContainers: [{envFrom: [{secretRef: {name: a}}, {configMapRef: {name: b}}]}],
			containers: [{env: [{value: x}, {valueFrom: {secretKeyRef: {name: c, key: k, optional: true}}}]}],
			ephemeralContainers: [{env: [{valueFrom: {configMapKeyRef: {name: d, key: l}}}]}]`),
			[]string{defaultServiceAccount, "Secret n/a by environment", "ConfigMap n/b by environment",
				"Secret n/c by environment at k, optional", "ConfigMap n/d by environment at l"}},
		"malformed neighbours": {pod(`containers: 3, volumes: [x, {secret: s}, {configMap: {name: c}}]`),
			[]string{defaultServiceAccount, "ConfigMap n/c by volume"}},
		"CronJob": {`{apiVersion: batch/v1, kind: CronJob,
  spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: a}}}}}}`,
			[]string{"ServiceAccount n/a by service account"}},
		"StatefulSet": {`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
			spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}`,
			[]string{defaultServiceAccount, "PersistentVolumeClaim n/data-db by PVC template"}},
	} {
		if got := describe(parse(t, test.object).Needs()); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestATemplateMatchesThePVCsOfItsPods(t *testing.T) {
	need := object.Need{ID: object.NewID(object.PVC, "n", "data-db"), Via: object.ViaTemplate}
	for name, want := range map[string]bool{
		"data-db-0": true, "data-db-12": true, "data-db": false, "data-db-x": false, "data-db-2-0": false, "3": false,
	} {
		if got := need.Matches(object.NewID(object.PVC, "n", name)); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if need.Matches(object.NewID(object.PVC, "other", "data-db-0")) {
		t.Error("it matches a PVC of another namespace")
	}
}

func TestRedirectChangesTheWorkload(t *testing.T) {
	o := parse(t, `{apiVersion: v1, kind: Pod, spec: {serviceAccount: a, volumes: [{secret: {secretName: s}}]}}`)
	for _, need := range o.Needs() {
		need.Redirect("other")
	}
	want := []string{"ServiceAccount n/other by service account", "Secret n/other by volume"}
	if got := describe(object.PodNeeds("n", &o.PodTemplate().Spec)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStartupReads(t *testing.T) {
	const items = `items: [{key: a, path: etc/a}, {key: b, path: etc/b}, {key: c, path: etcetera}]`
	for name, test := range map[string]struct {
		mount, volume string
		want          []string
	}{
		"whole volume": {``, `configMap: {name: c}`, nil},
		"PVC":          {`subPath: k`, `persistentVolumeClaim: {claimName: p}`, nil},
		"one key":      {`subPath: a.conf`, `configMap: {name: c}`, []string{"ConfigMap n/c by volume at a.conf"}},
		"expression":   {`subPathExpr: $(A)`, `secret: {secretName: s}`, []string{"Secret n/s by volume"}},
		"renamed key":  {`subPath: etc/b`, `secret: {secretName: s, ` + items + `}`, []string{"Secret n/s by volume at b"}},
		"folder": {`subPath: etc/`, `configMap: {name: c, ` + items + `}`,
			[]string{"ConfigMap n/c by volume at a", "ConfigMap n/c by volume at b"}},
		"projected": {`subPath: k`,
			`projected: {sources: [{secret: {name: s, optional: true}}, {configMap: {name: c, ` + items + `}}]}`,
			[]string{"Secret n/s by volume at k, optional"}},
	} {
		o := parse(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod,
			spec: {containers: [{volumeMounts: [{name: v, %s}]}], volumes: [{name: v, %s}]}}`, test.mount, test.volume))
		want := append([]string{"ServiceAccount n/default by service account"}, test.want...)
		if got := describe(o.StartupReads()); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
