package kubeflow

import (
	"encoding/base64"
	"strings"
	"testing"
)

const (
	twoProfiles = "access: {users: [{email: ana@example.com, profile: ana}, {email: bo@example.com, profile: bo-lab}]}\n"
	serverKeys  = "url: 's3://acme-runs', accessKey: {env: ALL_ID}, secretKey: {env: ALL_SECRET}"
	anasKeys    = "{name: ana, accessKey: {env: ANA_ID}, secretKey: {env: ANA_SECRET}}"
	bosKeys     = "{name: bo-lab, accessKey: {env: BO_ID}, secretKey: {env: BO_SECRET}}"
	arn         = "arn:aws:iam::123456789012:role/"
)

func withBucket(t *testing.T, version, fields string) *folder {
	return release(t, version, onlyPipelines, twoProfiles+"storage: {bucket: {"+fields+"}}")
}

func setKeys(t *testing.T) {
	for _, name := range []string{"ALL_ID", "ALL_SECRET", "ANA_ID", "ANA_SECRET", "BO_ID", "BO_SECRET"} {
		t.Setenv(name, "value-of-"+name)
	}
}

func TestEachProfileGetsOnlyItsOwnKeys(t *testing.T) {
	setKeys(t)
	encoded := func(name string) string { return base64.StdEncoding.EncodeToString([]byte("value-of-" + name)) }
	eachRelease(t, func(t *testing.T, version string) {
		got := withBucket(t, version, serverKeys+", profiles: ["+anasKeys+", "+bosKeys+"]").revealed()
		ask := startHook(t, got)
		for namespace, holder := range map[string]string{"ana": "ANA", "bo-lab": "BO", "self-made": ""} {
			reply := ask(namespace)
			for _, key := range []string{"ALL_ID", "ALL_SECRET", "ANA_ID", "ANA_SECRET", "BO_ID", "BO_SECRET"} {
				if has, want := strings.Contains(reply, encoded(key)), strings.HasPrefix(key, holder+"_"); has != want {
					t.Errorf("%s has %s: %t", namespace, key, has)
				}
			}
		}
		format := got.data("ConfigMap kubeflow/workflow-controller-configmap", "artifactRepository")
		if strings.Count(format, "private-artifacts/{{workflow.namespace}}/") != 1 {
			t.Errorf("logs go outside the Profile's folder:\n%s", format)
		}
	})
}

func TestKeysAreSharedOnlyWhereTheAppSaysSo(t *testing.T) {
	setKeys(t)
	withBucket(t, "26.03", serverKeys).refuses("has no keys for ana, bo-lab")
	withBucket(t, "26.03", serverKeys+", profiles: ["+anasKeys+"]").refuses("private-artifacts/bo-lab/")
	both := withBucket(t, "26.03", serverKeys+", profiles: ["+anasKeys+", "+bosKeys+"]")
	t.Setenv("BO_ID", "value-of-ANA_ID")
	both.refuses("is also the key of Profile ana")
	t.Setenv("BO_ID", "value-of-ALL_ID")
	both.refuses("is also the key of Pipelines' servers")
}

func TestEachProfileGetsItsOwnRole(t *testing.T) {
	const servers = "url: 's3://acme-runs', role: '" + arn + "all'"
	role := func(profile, name string) string { return "{name: " + profile + ", role: '" + arn + name + "'}" }
	hasRoles := func(got objects, roles map[string]string) {
		for serviceAccount, name := range roles {
			got.has("ServiceAccount "+serviceAccount, "metadata: {annotations: {eks.amazonaws.com/role-arn: '"+arn+name+"'}}")
		}
	}
	hasRoles(withBucket(t, "26.03", servers+", profiles: ["+role("ana", "a")+", "+role("bo-lab", "b")+"]").revealed(),
		map[string]string{
			"kubeflow/ml-pipeline": "all", "kubeflow/ml-pipeline-ui": "all",
			"ana/default-editor": "a", "bo-lab/default-editor": "b",
		})
	hasRoles(withBucket(t, "26.03", servers+", sharedByProfiles: true, profiles: ["+role("ana", "a")+"]").revealed(),
		map[string]string{"ana/default-editor": "a", "bo-lab/default-editor": "all"})
	withBucket(t, "26.03", servers).refuses("has no role for ana, bo-lab")
	withBucket(t, "26.03", "url: 's3://acme-runs', profiles: ["+role("anna", "a")+"]").refuses("no Profile anna")
}

// EKS and AKS give a pod its identity when it is created, so a changed ServiceAccount alone changes nothing.
func TestAChangedCloudIdentityRestartsItsPods(t *testing.T) {
	withRole := func(name string) objects {
		return withBucket(t, "26.03", "url: 's3://acme-runs', sharedByProfiles: true, role: '"+arn+name+"'").hidden()
	}
	same(t, withRole("new").changedFrom(withRole("old").Objects),
		"Deployment kubeflow/ml-pipeline", "Deployment kubeflow/ml-pipeline-ui",
		"ServiceAccount ana/default-editor", "ServiceAccount bo-lab/default-editor",
		"ServiceAccount kubeflow/ml-pipeline", "ServiceAccount kubeflow/ml-pipeline-ui")

	const serviceAccount, workload = "ServiceAccount kubeflow/argo", "Deployment kubeflow/workflow-controller"
	before := release(t, "26.03", onlyPipelines, "").hidden().Objects
	for annotation, want := range map[string][]string{
		"eks.amazonaws.com/role-arn":        {workload, serviceAccount},
		"eks.amazonaws.com/audience":        {workload, serviceAccount},
		"azure.workload.identity/client-id": {workload, serviceAccount},
		"iam.gke.io/gcp-service-account":    {serviceAccount},
		"example.com/owner":                 {serviceAccount},
	} {
		t.Run(annotation, func(t *testing.T) {
			f := release(t, "26.03", onlyPipelines, "patches: [{path: identity.yaml}]")
			f.write("identity.yaml", "{apiVersion: v1, kind: ServiceAccount, "+
				"metadata: {name: argo, namespace: kubeflow, annotations: {"+annotation+": x}}}")
			same(t, f.hidden().changedFrom(before), want...)
		})
	}
}
