package kubeflow

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render/plain"
	"github.com/kfctl/kfctl/internal/testenv"
)

const (
	pipelinesUI, pipelinesRoutes = "Deployment kubeflow/ml-pipeline-ui", "VirtualService kubeflow/ml-pipeline-ui"
	artifactHook                 = "kubeflow/kubeflow-artifact-proxies"
	podLog                       = "/pipeline/k8s/pod/logs?podname=train-x7-system-container-impl-12" +
		"&runid=0a-1b&podnamespace=red&createdat=2026-03-01"

	inject = "sidecar.istio.io/inject"

	ingress     = "istio-system/istio-ingressgateway-service-account"
	uiPeer      = "kubeflow/ml-pipeline-ui"
	redNotebook = "red/default-editor"
)

// guarded are the workloads that keeping Profiles apart changes or adds.
var guarded = []string{
	pipelinesUI, "Deployment " + artifactHook, "Deployment kubeflow/kubeflow-pipelines-profile-controller",
	"StatefulSet kubeflow/metacontroller",
}

// call returns a request such as "GET /metrics". Headers are pairs of a name and a value.
func call(peer, port, line string, headers ...string) request {
	r := request{peer: peer, port: port, hasToken: true, attributes: map[string][]string{}}
	r.method, r.path, _ = strings.Cut(line, " ")
	for pair := range slices.Chunk(headers, 2) {
		r.attributes["request.headers["+pair[0]+"]"] = pair[1:]
	}
	return r
}

func (o objects) reaches(workload string, r request) bool {
	pod := o.podLabels(workload)
	// No policy is enforced on a pod without a sidecar. A gateway is itself the proxy.
	if pod[inject] == "false" && pod["istio"] == "" {
		return true
	}
	return o.admits(o.get(workload).GetNamespace(), pod, r)
}

func TestPipelinesUIGetsOnlyThePagesRequests(t *testing.T) {
	const (
		file   = "bucket=mlpipeline&key=private-artifacts%2Fred%2Fv2%2Fout"
		link   = "/pipeline/artifacts/minio/mlpipeline/private-artifacts/red/v2/my%20model"
		viewer = "/pipeline/apis/v1beta1/_proxy/viewer-0a1b-service.red.svc.cluster.local:80/tensorboard/viewer-0a1b/"
	)
	toProfile := []string{
		"/pipeline/artifacts/get?source=minio&namespace=red&providerInfo=%7B%22Provider%22%3A%22minio%22%7D&peek=256&" + file,
		"/pipeline/artifacts/get?source=gcs&namespace=red&" + file,
		"/pipeline/artifacts/s3/own-bucket/any/folder/model.tgz?namespace=red",
		link + "?namespace=red",
		viewer, viewer + "data/plugin/scalars/scalars?tag=loss&run=.",
		podLog, "/pipeline/k8s/pod?podname=p&podnamespace=red", "/pipeline/k8s/pod/events?podname=p&podnamespace=red",
	}
	ordinary := []string{
		"/pipeline/", "/pipeline/?ns=red", "/pipeline/static/js/main.0a1b.js", "/pipeline/apis/v2beta1/runs?namespace=red",
		"/pipeline/apis/v2beta1/pipelines/names/artifacts_proxy",
		"/pipeline/apps/tensorboard?logdir=s3%3A%2F%2Fb%2Fl&namespace=red",
	}
	refused := []string{
		// The UI would read these with its own keys.
		"/pipeline/artifacts/get?source=minio&" + file,
		"/pipeline/artifacts/get?source=minio&namespace=&" + file,
		"/pipeline/artifacts/get?source=minio&namespace=&namespace=red&" + file,
		"/pipeline/artifacts/get?name%73pace=&namespace=red&source=minio&" + file,
		"/pipeline/artifacts/get?source=minio&" + file + "#&namespace=red",
		"/pipeline/artifacts/get?source=minio&key=x?namespace=red",
		"/pipeline/artifacts/get?source=minio&" + file + "&x=\xff",
		"/pipeline/ARTIFACTS/get?source=minio&" + file,
		"/pipeline/artifacts/minio/mlpipeline/v2/artifacts/old",
		"/pipeline/artifacts/volume/config-volume/private-artifacts/red/x",
		link + "?namespace=", link + "?",
		// The namespace becomes part of an address.
		"/pipeline/artifacts/get?source=minio&namespace=x:1@localhost:3000/&" + file,
		"/pipeline/artifacts/get?source=minio&namespace=example.com&" + file,
		// These lead to other addresses than a TensorBoard's.
		"/pipeline/apis/v1beta1/_proxy/seaweedfs.kubeflow:8888/buckets/",
		"/pipeline/apis/v2beta1/_proxy/localhost:3000/artifacts/get",
		"/pipeline/APIS/v1beta1/_PROXY/localhost:3000/",
		strings.Replace(viewer, ":80/", ":80@localhost/", 1), viewer + "%2e%2e%2f",
		// These lead out of the Profile's folder of logs.
		"/pipeline/k8s/pod/logs?podname=..%2Fblue%2Frun&podnamespace=red",
		"/pipeline/k8s/pod/logs?podname=p&podnamespace=red&createdat=..-..-blue",
	}
	eachRelease(t, func(t *testing.T, version string) {
		got := release(t, version, onlyPipelines, "").hidden()
		for _, target := range slices.Concat(toProfile, ordinary) {
			sent := got.follow(pipelinesRoutes, target)
			if sent.target != target || !slices.Contains(sent.removed, "referer") {
				t.Errorf("%s became %+v", target, sent)
			}
			if slices.Contains(sent.removed, "authorization") != slices.Contains(toProfile, target) {
				t.Errorf("%s loses the headers %q", target, sent.removed)
			}
		}
		for _, target := range refused {
			if sent := got.follow(pipelinesRoutes, target); sent.target != "" {
				t.Errorf("%s reaches the UI as %s", target, sent.target)
			}
		}
		same(t, []string{got.follow(pipelinesRoutes, link).target}, strings.TrimPrefix(link, "/pipeline")+"?namespace=red")
		same(t, []string{got.env(pipelinesUI, "ARTIFACTS_SERVICE_PROXY_ENABLED")}, "true")
		if format := got.env(pipelinesUI, "ARGO_KEYFORMAT"); !strings.HasPrefix(format,
			"private-artifacts/{{workflow.namespace}}/") {
			t.Errorf("archived logs are looked for in %q", format)
		}
	})
}

func TestPodsAreShownOnlyByAUIThatChecks(t *testing.T) {
	got := release(t, "v1.11.0", onlyPipelines, "").hidden()
	got.has(pipelinesUI, `spec: {template: {spec: {containers: [
  {image: "ghcr.io/kubeflow/kfp-frontend:2.16.1", env: [{name: MINIO_HOST, value: minio-service}]}]}}}`)

	// This fork has its own build of an earlier version, and serves it under another path.
	got = fork(t, onlyPipelines, "", "2.16.1", "2.14.3", "ghcr.io/kubeflow/", "acme.example.com/",
		"prefix: /pipeline", "prefix: /flows").hidden()
	for target, want := range map[string]string{
		strings.Replace(podLog, "/pipeline", "/flows", 1): "", "/flows/artifacts/get?source=minio&bucket=b&key=k": "",
		"/flows/artifacts/s3/b/private-artifacts/red/k": "/artifacts/s3/b/private-artifacts/red/k?namespace=red",
		"/flows/apis/v2beta1/runs":                      "/pipeline/apis/v2beta1/runs",
	} {
		same(t, []string{got.follow(pipelinesRoutes, target).target}, want)
	}
}

func TestServersRefuseWhatTheyWouldNotCheck(t *testing.T) {
	const (
		gateway          = "Deployment istio-system/istio-ingressgateway"
		api, store       = "Deployment kubeflow/ml-pipeline", "Deployment kubeflow/seaweedfs"
		metadata, signed = "POST /ml_metadata.MetadataStoreService/", "AWS4-HMAC-SHA256 Credential=red"
		file, read       = " /mlpipeline/private-artifacts/red/f", "GET /apis/v1beta1/runs/1/nodes/2/artifacts/out"
		katib, hook      = "Deployment kubeflow/katib-ui", "Deployment kubeflow/kubeflow-pipelines-profile-controller"
	)
	tests := []struct {
		workload string
		request  request
		want     bool
	}{
		{gateway, call("", "8080", metadata+"GetArtifactsByID"), true},
		{gateway, call("", "8080", metadata+"PutExecution"), false},
		{gateway, call("", "8443", metadata+"PutLineageSubgraph"), false},
		{gateway, call("", "8080", metadata+"%50utArtifacts"), false},
		{gateway, call("", "8080", metadata+"DeleteArtifacts"), false},
		{gateway, call("", "8080", "POST /pipeline/apis/v2beta1/runs"), true},

		{pipelinesUI, call(ingress, "3000", "GET /pipeline/", "kubeflow-userid", "ana@example.com"), true},
		{pipelinesUI, call(redNotebook, "3000", "GET /artifacts/get", "authorization", "anything"), false},
		{pipelinesUI, call("", "3000", "GET /artifacts/get", "authorization", "anything"), false},

		{api, call(redNotebook, "8888", "POST /apis/v2beta1/runs", "authorization", "Bearer token"), true},
		{api, call("", "8887", "POST /api.TaskService/ListTasksV1"), true},
		{api, call(uiPeer, "8888", "GET /apis/v1beta1/auth", "kubeflow-userid", "ana@example.com"), true},
		{api, call(redNotebook, "8888", "GET /apis/v1alpha1/runs/1/nodes/2/log"), false},
		{api, call("", "8888", "GET /apis%2Fv1alpha1/runs/1/nodes/2/log"), false},
		{api, call(uiPeer, "8888", read+":read"), false},
		{api, call(redNotebook, "8888", read+"%3aread"), false},
		{api, call("kubeflow/ml-pipeline-persistenceagent", "8888", read+":read"), true},
		{"Deployment kubeflow/ml-pipeline-visualizationserver", call("kubeflow/ml-pipeline", "8888", "POST /"), false},

		{katib, call(ingress, "8080", "GET /katib/fetch_hp_job_info/"), true},
		{katib, call(ingress, "8080", "GET /katib/fetch_nas_job_info/"), false},

		{store, call("", "8333", "GET"+file, "authorization", signed), true},
		{store, call("", "8333", "PUT"+file, "authorization", signed, "x-amz-content-sha256",
			"STREAMING-AWS4-HMAC-SHA256-PAYLOAD"), true},
		{store, call("", "8333", "POST"+file, "authorization", signed), true},
		{store, call("", "8111", "POST /", "authorization", signed), true},
		{store, call("", "8333", "PUT"+file, "x-amz-content-sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"), false},
		{store, call("", "8333", "POST /mlpipeline", "content-type", "multipart/form-data"), false},
		{store, call(uiPeer, "8111", "POST /", "content-type", "multipart/form-data"), false},
		{store, call(uiPeer, "8888", "GET /buckets/mlpipeline/"), false},
		{store, call(ingress, "18888", "POST /filer_pb.SeaweedFiler/ListEntries"), false},

		{hook, call("kubeflow/meta-controller-service", "8080", "POST /sync"), true},
		{hook, call("", "8080", "POST /sync"), false},
		{hook, call(uiPeer, "8080", "POST /sync"), false},

		{"Deployment kubeflow/mysql", call("kubeflow/ml-pipeline", "3306", ""), true},
		{"Deployment kubeflow/mysql", call(redNotebook, "3306", ""), false},
		{"Deployment kubeflow/mysql", call("", "3306", ""), false},
	}
	eachRelease(t, func(t *testing.T, version string) {
		got := release(t, version, withDatabases, "").hidden()
		same(t, []string{got.podLabels("StatefulSet kubeflow/metacontroller")[inject]}, "true")
		for _, test := range tests {
			if got.reaches(test.workload, test.request) != test.want {
				t.Errorf("%s, %+v: want %v", test.workload, test.request, test.want)
			}
		}
	})
}

func TestOldDashboardShowsEventsOnlyToMembers(t *testing.T) {
	got := release(t, "26.03", "minimal: true", `access:
  users: [{email: ana@example.com, profile: red, contributors: [bo@example.com]}, bo@example.com, cy@example.com]`).hidden()
	for asked, want := range map[string]bool{
		"ana /api/activities/red": true, "bo /api/activities/red": true, "cy /api/workgroup/env-info": true,
		"cy /api/activities/red": false, "cy /api/activities/kube-system": false, "cy /api/activities/red/": false,
		"cy /API/Activities/red": false, "cy /api//activities/red": false, "cy /api/activities/%72ed": false,
	} {
		user, path, _ := strings.Cut(asked, " ")
		isRouted := got.follow("VirtualService kubeflow/centraldashboard", path).target == path
		r := call(ingress, "8082", "GET "+path, "kubeflow-userid", user+"@example.com")
		if (isRouted && got.reaches("Deployment kubeflow/centraldashboard", r)) != want {
			t.Errorf("%s: want %v", asked, want)
		}
	}
}

func TestNoProfileIsTheStoresAdministrator(t *testing.T) {
	release(t, current, onlyPipelines,
		"access: {users: [{email: a@example.com, profile: kubeflow-admin}]}").refuses("SeaweedFS's own user")
}

// proxyOf returns the objects that the hook's file has for a Profile.
func (o objects) proxyOf(namespace string) objects {
	var list []json.RawMessage
	text := strings.ReplaceAll(o.data("ConfigMap "+artifactHook, "proxy.json"), "@NAMESPACE@", namespace)
	check(o.t, json.Unmarshal([]byte(text), &list))
	var attached []*object.Object
	for _, item := range list {
		parsed, err := plain.Parse("pipelines", "proxy.json", item)
		check(o.t, err)
		attached = append(attached, parsed...)
	}
	return objects{o.t, &assemble.Bundle{Objects: append(attached, o.Objects...)}}
}

const redProxy = "Deployment red/ml-pipeline-ui-artifact"

func TestOnlyMembersReachAProfilesArtifacts(t *testing.T) {
	const artifact = "GET /pipeline/artifacts/get"
	eachRelease(t, func(t *testing.T, version string) {
		got := release(t, version, onlyPipelines, `access:
  users: [{email: ana@example.com, profile: red, contributors: [bo@example.com]},
    bo@example.com, cy@example.com]`).hidden().proxyOf("red")
		// The Profiles' controller adds a policy with these rules, among others.
		own, err := plain.Parse("profiles", "policy.yaml",
			[]byte(`{apiVersion: security.istio.io/v1beta1, kind: AuthorizationPolicy,
  metadata: {name: ns-owner-access-istio, namespace: red}, spec: {rules: [{to: [{operation: {paths: [/healthz, /metrics]}}]}]}}`))
		check(t, err)
		got.Objects = append(got.Objects, own...)
		for name, test := range map[string]struct {
			request request
			want    bool
		}{
			"a member":     {call(uiPeer, "3000", artifact, "kubeflow-userid", "bo@example.com"), true},
			"another user": {call(uiPeer, "3000", artifact, "kubeflow-userid", "cy@example.com"), false},
			"no user":      {call(uiPeer, "3000", artifact), false},
			"another's notebook, forging": {call("blue/default-editor", "3000", artifact, "kubeflow-userid",
				"bo@example.com"), false},
			"a path that is open to all": {call("", "3000", "GET /metrics"), false},
			"another route of the UI": {call(uiPeer, "3000", "GET /k8s/pod", "kubeflow-userid",
				"bo@example.com"), false},
		} {
			if got.reaches(redProxy, test.request) != test.want {
				t.Errorf("%s: want %v", name, test.want)
			}
		}
		got.has("Service red/"+got.env(pipelinesUI, "ARTIFACTS_SERVICE_PROXY_NAME"),
			"spec: {ports: [{name: http, port: 80, targetPort: 3000}]}")
		same(t, []string{got.env("Deployment kubeflow/kubeflow-pipelines-profile-controller",
			"ARTIFACTS_PROXY_ENABLED")}, "false")

		var pod corev1.PodTemplateSpec
		decode(t, got.get(redProxy).Field("spec", "template"), &pod)
		memory := resource.MustParse(pod.Annotations["sidecar.istio.io/proxyMemory"])
		memory.Add(*pod.Spec.Containers[0].Resources.Requests.Memory())
		if memory.Cmp(resource.MustParse("128Mi")) > 0 {
			t.Errorf("each Profile asks for %s more", &memory)
		}
	})
}

func TestHookGivesEachProfileAProxyForTheBucket(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("SKIPPED: needs python3")
	}
	got := release(t, current, onlyPipelines, `images: {registry: mirror.example.com}
storage: {bucket: {url: "s3://acme-runs", region: eu-west-1}}`).hidden()
	files := &folder{t: t, dir: t.TempDir()}
	for _, name := range []string{"hook.py", "proxy.json"} {
		files.write(name, got.data("ConfigMap "+artifactHook, name))
	}
	address := testenv.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	serve(t, []string{"CONTROLLER_HOST=" + host, "CONTROLLER_PORT=" + port}, python, files.dir+"/hook.py")
	var reply any
	testenv.Eventually(t, func() error {
		response, err := http.Post("http://"+address+"/sync", "application/json",
			strings.NewReader(`{"object": {"metadata": {"name": "red"}}}`))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&reply)
	})
	holds(t, "the reply", asYAML(t, reply), `attachments:
- {kind: Service, metadata: {namespace: red}}
- {kind: AuthorizationPolicy, metadata: {namespace: red}}
- kind: Deployment
  metadata: {namespace: red}
  spec:
    template:
      spec:
        serviceAccountName: default-editor
        containers:
        - image: mirror.example.com/ghcr.io/kubeflow/kfp-frontend:2.16.1
          env:
          - {name: FRONTEND_SERVER_NAMESPACE, value: red}
          - {name: AWS_S3_ENDPOINT, value: s3.eu-west-1.amazonaws.com}
          - {name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: mlpipeline-minio-artifact, key: accesskey}}}`)
}

func TestProxyTakesNoStoreOrSecretFromARequest(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		t.Skip("SKIPPED: needs node")
	}
	got := release(t, current, onlyPipelines, "").hidden().proxyOf("kubeflow-user-example-com")
	options := got.env("Deployment kubeflow-user-example-com/ml-pipeline-ui-artifact", "NODE_OPTIONS")
	address := testenv.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	echo := `require("http").createServer((request, reply) => reply.end(JSON.stringify(request.url))).listen(` +
		port + `, "` + host + `")`
	serve(t, []string{"NODE_OPTIONS=" + options}, node, "-e", echo)
	var seen string
	testenv.Eventually(t, func() error {
		response, err := http.Get("http://" + address + "/artifacts/get?providerInfo=%7Ba%7D&key=k&providerInfo=b&peek=9")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&seen)
	})
	same(t, []string{seen}, "/artifacts/get?&key=k&&peek=9")
}
