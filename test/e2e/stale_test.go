package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kfctl/kfctl/internal/testenv"
)

func TestOnDeleteWorkloadIsNotReadyWithOldPods(t *testing.T) {
	t.Parallel()
	app := func(image string) []string {
		const onDelete = "updateStrategy: {type: OnDelete},"
		return []string{siteNamespace, asKind("StatefulSet", deployment("db", image, onDelete, "")),
			asKind("DaemonSet", deployment("agent", image, onDelete, ""))}
	}
	s := newSite(t, app("a:1")...)
	s.ok("apply")
	s.set(app("a:2")...)
	s.ok("plan").says("until you have deleted its pods")
	running := s.start("apply")
	for _, fix := range []string{"delete pod db-0", "delete pod agent-"} {
		testenv.Eventually(t, func() error { return s.run("doctor").lacks(fix) })
	}
	for _, pod := range s.cluster.List(t, "v1", "Pod", s.name) {
		s.cluster.Delete(t, "v1", "Pod", s.name, pod.GetName())
	}
	running.wait().exits(0)
	s.ok("status")
}

func TestWhatCannotRollOutIsReplaced(t *testing.T) {
	t.Parallel()
	app := func(value string) []string {
		return []string{siteNamespace, configMap("settings", "k: "+value),
			asKind("ReplicaSet", deployment("set", "set:"+value, "", "")),
			`{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: SITE},
  spec: {containers: [{name: main, image: bare, envFrom: [{configMapRef: {name: settings}}]}]}}`}
	}
	s := newSite(t, app("one")...)
	s.ok("apply")
	before := s.get("v1", "Pod", "bare").GetUID()
	s.set(app("two")...)
	s.refuses("apply", "--yes").says(s.expand("ReplicaSet SITE/set"), s.expand("Pod SITE/bare"), "--recreate")
	s.ok("apply", "--yes", "--recreate")
	if s.get("v1", "Pod", "bare").GetUID() == before {
		t.Error("the Pod keeps its old variables")
	}
	if pods := asJSON(s.cluster.List(t, "v1", "Pod", s.name)); !strings.Contains(pods, "set:two") {
		t.Errorf("no pod has the new image: %s", pods)
	}
	s.converged()
}

func TestPodsRestartForSubPathsAndForWhatIsPutBackChanged(t *testing.T) {
	t.Parallel()
	mounting := func(name, subPath string) string {
		return reading(deployment(name, "a:1", "", "volumes: [{name: v, configMap: {name: files}}],"),
			"volumeMounts: [{name: v, mountPath: /a, subPath: '"+subPath+"'}]")
	}
	withVariables := func(name string) string {
		return reading(deployment(name, "a:1", "", ""), "envFrom: [{configMapRef: {name: "+name+"}}]")
	}
	app := func(value string) []string {
		return []string{siteNamespace, configMap("files", "b.conf: b, a.conf: "+value),
			mounting("file", "a.conf"), mounting("other-file", "b.conf"), mounting("folder", ""),
			configMap("changed", "k: "+value), withVariables("changed"), configMap("same", "k: v"), withVariables("same")}
	}
	s := newSite(t, app("one")...)
	s.ok("apply")
	s.cluster.Delete(t, "v1", "ConfigMap", s.name, "changed")
	s.cluster.Delete(t, "v1", "ConfigMap", s.name, "same")
	s.set(app("two")...)
	s.ok("apply")
	for name, want := range map[string]bool{
		"file": true, "other-file": false, "folder": false, "changed": true, "same": false,
	} {
		template := asJSON(s.field("apps/v1", "Deployment", name, "spec", "template"))
		if got := strings.Contains(template, "kfctl/restarted-at"); got != want {
			t.Errorf("%s: restarted is %t", name, got)
		}
	}
	s.converged()
}

func TestObjectsDeletedDuringAWaitFailTheRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteNamespace, secret("login", "a: b"), service("web"), configMap("rewritten", "a: b"),
		reading(deployment("late", "late:1", "", ""), "envFrom: [{secretRef: {name: gate}}]"))
	running := s.start("apply")
	s.await("apps/v1", "Deployment", "late", "observedGeneration")
	s.await("v1", "Secret", "login", "uid")
	s.await("v1", "ConfigMap", "rewritten", "uid")
	s.cluster.Delete(t, "v1", "Secret", s.name, "login")
	s.cluster.Delete(t, "v1", "Service", s.name, "web")
	s.patchAs("controller", "v1", "ConfigMap", "rewritten", `{"metadata": {"labels": null}}`)
	// The run must last a moment, since one that ends at once skips its final check.
	time.Sleep(time.Second)
	s.cluster.Apply(t, s.expand(secret("gate", "a: b")))
	running.wait().exits(1).says("deleted during the run", s.expand("Secret SITE/login"), s.expand("Service SITE/web")).
		omits("rewritten")
	s.ok("apply")
	s.converged()
}

func TestWorkloadsStoppedByHandAreNotHealthy(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteNamespace, asKind("DaemonSet", deployment("agent", "agent:1", "", "")),
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup, namespace: SITE}, spec: {schedule: "0 3 29 2 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: backup}]}}}}}}`)
	s.ok("apply")
	s.patchAs("kubectl-patch", "batch/v1", "CronJob", "backup", `{"spec": {"suspend": true}}`)
	s.fails("apply").says("suspended outside kfctl")
	s.patchAs("kubectl-patch", "batch/v1", "CronJob", "backup", `{"spec": {"suspend": false}}`)
	s.patchAs("kubectl-patch", "apps/v1", "DaemonSet", "agent",
		`{"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}`)
	s.await("apps/v1", "DaemonSet", "agent", `"desiredNumberScheduled":0`)
	s.run("status").says("nodeSelector was set outside kfctl").omits("suspended", "is healthy")
}

func TestPodsRestartForTheirCloudIdentity(t *testing.T) {
	t.Parallel()
	const role, client = "eks.amazonaws.com/role-arn: ", "azure.workload.identity/client-id: "
	cases := map[string]struct {
		before, after string
		restarts      bool
	}{
		"changed":   {role + "one", role + "two", true},
		"added":     {"", client + "one", true},
		"removed":   {role + "one", "", true},
		"unrelated": {role + "one", role + "one, example.com/owner: ana", false},
	}
	account := func(name, annotations string) string {
		return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name +
			", namespace: SITE, annotations: {" + annotations + "}}}"
	}
	before, after := []string{siteNamespace}, []string{siteNamespace}
	for name, c := range cases {
		workload := deployment(name, "a:1", "", "serviceAccountName: "+name+",")
		before = append(before, workload, account(name, c.before))
		after = append(after, workload, account(name, c.after))
	}
	s := newSite(t, before...)
	s.ok("apply")
	s.set(after...)
	s.ok("plan").says(s.expand("cloud credentials from ServiceAccount SITE/changed change"))
	s.ok("apply")
	for name, c := range cases {
		template := asJSON(s.field("apps/v1", "Deployment", name, "spec", "template"))
		if got := strings.Contains(template, "kfctl/restarted-at"); got != c.restarts {
			t.Errorf("%s: restarted is %t", name, got)
		}
	}
	s.converged()
}
