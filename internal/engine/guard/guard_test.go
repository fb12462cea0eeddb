package guard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/object"
)

// parse takes a workload of the component "db" and the namespace "ml" from its kind, name and spec.
func parse(t *testing.T, kind, name, spec string) workload {
	t.Helper()
	var content map[string]any
	text := fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: ml}, spec: {%s}}",
		kind, name, spec)
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return newWorkload(object.New("db", content), "db")
}

func pod(image, mount, source string) string {
	return fmt.Sprintf("template: {spec: {containers: [{image: %q, volumeMounts: [%s]}], volumes: [{name: d, %s}]}}",
		image, mount, source)
}

func onPVC(name string) string { return "persistentVolumeClaim: {claimName: " + name + "}" }

func created(w workload) workload {
	w.isNew = true
	return w
}

func elsewhere(w workload) workload {
	w.component = "other"
	return w
}

func TestDataLeftBehind(t *testing.T) {
	const at, empty = "{name: d, mountPath: /data}", "emptyDir: {}"
	deploy := func(name, image, mount, source string) workload {
		return parse(t, "Deployment", name, pod(image, mount, source))
	}
	set := func(name, more string) workload {
		return parse(t, "StatefulSet", name, more+`volumeClaimTemplates: [{metadata: {name: d}}],
			template: {spec: {containers: [{image: "pg:1", volumeMounts: [`+at+`]}]}}`)
	}
	db, backup := deploy("db", "pg:1", at, onPVC("d-db-0")), deploy("backup", "sh", at, onPVC("d-db-0"))
	pvc := object.NewID(object.Claim, "ml", "d-db-0")
	record := func(mountedBy, kept string) []inventory.Entry {
		return []inventory.Entry{{ID: pvc, Component: "db", MountedBy: mountedBy, Kept: kept}}
	}
	from := func(before workload, after ...workload) change {
		return change{before: []workload{before}, after: after}
	}
	gone := func(orphans []inventory.Entry, deleted bool, after workload) change {
		return change{orphans: orphans, deleted: deleted, after: []workload{created(after)}}
	}
	for _, c := range []struct {
		name   string
		change change
		want   string
	}{
		{"a new image", from(db, deploy("db", "pg:2", at, onPVC("d-db-0"))), ""},
		{"another path", from(db, deploy("db", "pg:2", "{name: d, mountPath: /pg}", onPVC("d-db-0"))), ""},
		{"renamed on the same PVC", from(db, created(deploy("main", "pg:1", at, onPVC("d-db-0")))), ""},
		{"a StatefulSet on the same PVC", from(db, created(set("db", ""))), ""},
		{"removed", from(db), ""},
		{"removed, and something else added", from(db, created(deploy("web", "nginx", at, empty))), ""},
		{"removed, and another component's store added",
			from(db, elsewhere(created(deploy("s3", "minio", at, onPVC("s3"))))), ""},
		{"a second user lets go", from(backup, db, deploy("backup", "sh", "", empty)), ""},
		{"scaled down", from(set("db", ""), set("db", "replicas: 0,")), ""},
		{"the PVC is renamed", from(db, deploy("db", "pg:1", at, onPVC("new"))), "db"},
		{"emptyDir", from(db, deploy("db", "pg:1", at, empty)), "db"},
		{"emptyDir, beside a second user", from(db, backup, deploy("db", "pg:1", at, empty)), "db"},
		{"no longer mounted", from(db, deploy("db", "pg:1", "", onPVC("d-db-0"))), "db"},
		{"a subPath",
			from(db, deploy("db", "pg:1", "{name: d, mountPath: /data, subPath: v2}", onPVC("d-db-0"))), "db"},
		{"other ordinals", from(set("db", ""), set("db", "ordinals: {start: 1},")), "db"},
		{"a StatefulSet is renamed", from(set("db", ""), created(set("main", ""))), "main"},
		{"and its component too", from(set("db", ""), elsewhere(created(set("main", "")))), "main"},
		{"renamed, with emptyDir", from(db, created(deploy("main", "x.io/pg:2", at, empty))), "main"},
		{"another store in its place", from(db, created(deploy("s3", "minio", "", onPVC("s3")))), "s3"},
		{"deleted by hand, and back with emptyDir",
			gone(record("Deployment/db", ""), false, deploy("db", "pg", at, empty)), "db"},
		{"renamed after a delete", gone(record("StatefulSet/db", "data"), true, set("main", "")), "main"},
		{"a new store, long after a removal", gone(record("StatefulSet/db", "data"), false, set("main", "")), ""},
	} {
		c.change.pvcs = []object.ID{pvc}
		if got, _ := c.change.leaves(pvc); got.Name != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got.Name, c.want)
		}
	}
}

func TestChangedKeys(t *testing.T) {
	const ours = `metadata: {managedFields: [{manager: kfctl, fieldsV1: {"f:data": {"f:a": {}}}}]}, `
	for _, c := range []struct {
		name, live, rendered string
		adopt                bool
		want                 string
	}{
		{"the same", ours + "data: {a: MQ==}", "data: {a: MQ==}", false, ""},
		{"a new key", ours + "data: {a: MQ==}", "data: {a: MQ==, b: Mg==}", false, ""},
		{"a new value", ours + "data: {a: MQ==}", "data: {a: Mg==}", false, "a"},
		{"emptied", ours + "data: {a: MQ==}", `data: {a: ""}`, false, "a"},
		{"only our own key is removed", ours + "data: {a: MQ==, b: Mg==}", "", false, "a"},
		{"adoption removes any", "data: {a: MQ==, b: Mg==}", "data: {a: MQ==}", true, "b"},
		{"a certificate", ours + "type: kubernetes.io/tls, data: {a: MQ==}", "data: {a: Mg==}", false, ""},
	} {
		var live, rendered corev1.Secret
		for text, into := range map[string]*corev1.Secret{"{" + c.live + " }": &live, "{" + c.rendered + "}": &rendered} {
			if err := yaml.Unmarshal([]byte("---\n"+text), into); err != nil {
				t.Fatal(err)
			}
		}
		if got := strings.Join(changedKeys(live, rendered, c.adopt), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func reading(t *testing.T, variables string) workload {
	return parse(t, "Deployment", "db",
		"template: {spec: {containers: [{"+variables+"}], volumes: [{"+onPVC("disk")+"}]}}")
}

func TestOnlyKeysThatAreReadCount(t *testing.T) {
	for variables, want := range map[string]string{
		"env: [{valueFrom: {secretKeyRef: {name: s, key: password}}}]": "password",
		"envFrom: [{secretRef: {name: s}}]":                            "password user",
		"envFrom: [{secretRef: {name: another}}]":                      "password user",
	} {
		got := keysRead([]workload{reading(t, variables)}, object.NewID(object.Secret, "ml", "s"),
			[]string{"password", "user"})
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestSwappedSecrets(t *testing.T) {
	const disk = "disk"
	for _, c := range []struct {
		before, after, pvc string
		want               []string
	}{
		{"a", "b", disk, []string{"a b"}},
		{"a", "a", disk, nil},
		{"a", "b", "another", nil},
	} {
		reads := func(name string) []workload {
			return []workload{reading(t, "envFrom: [{secretRef: {name: "+name+"}}, {secretRef: {name: both}}]")}
		}
		swapped := change{before: reads(c.before), after: reads(c.after),
			pvcs: []object.ID{object.NewID(object.Claim, "ml", c.pvc)}}
		var got []string
		for _, s := range swapped.swaps() {
			got = append(got, s.from.Name+" "+s.to.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
