package kubeflow

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/testenv"
)

const (
	onlyPipelines  = "minimal: true, with: [pipelines]"
	outsideStorage = `storage:
  mysql: {host: db.example.com, port: 3307, user: kfp, password: {file: db-password}}
  bucket: {url: "s3://acme-runs", region: eu-west-1, accessKey: {env: TEST_ACCESS}, secretKey: {env: TEST_SECRET},
    sharedByProfiles: true}`
	databasePassword = `p"a's: $(x) # {y}`
)

func withOutsideStorage(t *testing.T, version string) objects {
	t.Setenv("TEST_ACCESS", "AKIATEST")
	t.Setenv("TEST_SECRET", "s/ec+ret")
	f := release(t, version, onlyPipelines, outsideStorage)
	f.refuses("storage.mysql.password: the file db-password is missing")
	f.write("db-password", databasePassword+"\r\n")
	return f.revealed()
}

func TestOutsideStorageReplacesTheClusters(t *testing.T) {
	eachRelease(t, func(t *testing.T, version string) {
		got := withOutsideStorage(t, version)
		everyReferenceResolves(t, release(t, version, onlyPipelines, "").hidden(), got)
		for _, o := range got.Objects {
			text := asYAML(t, o.Object)
			if o.ID().GroupKind() == object.PVC ||
				(o.GetKind() != "CustomResourceDefinition" &&
					(strings.Contains(text, "seaweedfs") || strings.Contains(text, "minio-service"))) {
				t.Errorf("%s is, or uses, storage in the cluster", o.ID())
			}
		}
		got.has("ConfigMap kubeflow/pipeline-install-config",
			"data: {dbHost: db.example.com, mysqlHost: db.example.com, dbPort: '3307', bucketName: acme-runs}")
		got.has("Deployment kubeflow/ml-pipeline",
			"spec: {template: {spec: {containers: [{env: ["+
				"{name: OBJECTSTORECONFIG_HOST, value: s3.eu-west-1.amazonaws.com}]}]}}}")
		holds(t, "Argo's config", got.data("ConfigMap kubeflow/workflow-controller-configmap", "artifactRepository"),
			"s3: {endpoint: s3.eu-west-1.amazonaws.com, bucket: acme-runs, insecure: false}")
		same(t, []string{got.data("Secret kubeflow/pipelines-mysql", "username"),
			got.data("Secret kubeflow/pipelines-mysql", "password")}, "kfp", databasePassword)
	})
}

func TestBucketsWithoutKeys(t *testing.T) {
	release(t, "26.03", onlyPipelines,
		"storage: {bucket: {url: 's3://acme-runs', endpoint: 'http://store.example.com:9000'}}").refuses(
		"endpoint: needs keys")
	got := release(t, "26.03", onlyPipelines, "storage: {bucket: {url: 's3://acme-runs'}}").revealed()
	holds(t, "Argo's config", got.data("ConfigMap kubeflow/workflow-controller-configmap", "artifactRepository"),
		"s3: {endpoint: s3.us-east-1.amazonaws.com, insecure: false, useSDKCreds: true, accessKeySecret: null}")
	same(t, []string{got.data("Secret kubeflow/pipelines-bucket", "accesskey")}, "")
	got.has("DecoratorController kubeflow/kubeflow-pipelines-profile-controller",
		"spec: {attachments: [{resource: configmaps, updateStrategy: {method: InPlace}}, "+
			"{resource: secrets, updateStrategy: {method: InPlace}}]}")
}

func TestBucketsWithKeys(t *testing.T) {
	const keys = "accessKey: {env: UNSET}, secretKey: {env: UNSET}, sharedByProfiles: true"
	got := release(t, "26.03", onlyPipelines,
		"storage: {bucket: {url: 's3://acme-runs', endpoint: 'http://store.example.com:9000', "+keys+"}}").hidden()
	holds(t, "Argo's config", got.data("ConfigMap kubeflow/workflow-controller-configmap", "artifactRepository"),
		"s3: {endpoint: 'store.example.com:9000', insecure: true}")
	got.has("Deployment kubeflow/ml-pipeline-ui",
		"spec: {template: {spec: {containers: [{env: [{name: AWS_SSL, value: 'false'}]}]}}}")

	release(t, "26.03", onlyPipelines,
		"storage: {bucket: {url: 'gs://acme-runs', "+keys+"}}").refuses("SignatureDoesNotMatch")
}

// startHook runs the real hook, and returns a function that gives its reply for a namespace as YAML.
func startHook(t *testing.T, got objects) func(namespace string) string {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("SKIPPED: needs python3")
	}
	files := &folder{t: t, dir: t.TempDir()}
	for _, name := range []string{"sync.py", "attachments.json"} {
		files.write(name, got.data("ConfigMap kubeflow/kubeflow-pipelines-profile-controller-code", name))
	}
	address := testenv.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	env := append(containerEnv(got, "Deployment kubeflow/kubeflow-pipelines-profile-controller"),
		"CONTROLLER_HOST="+host, "CONTROLLER_PORT="+port)
	serve(t, env, python, files.dir+"/sync.py")
	return func(namespace string) string {
		var reply any
		testenv.Eventually(t, func() error {
			request := strings.NewReader(`{"object": {"metadata": {"name": "` + namespace + `"}}}`)
			response, err := http.Post("http://"+address+"/sync", "application/json", request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return json.NewDecoder(response.Body).Decode(&reply)
		})
		return asYAML(t, reply)
	}
}

func TestProfileHookGivesEachNamespaceTheBucket(t *testing.T) {
	holds(t, "the reply", startHook(t, withOutsideStorage(t, "26.03"))("vision"), `attachments:
- {kind: Secret, metadata: {name: mlpipeline-minio-artifact, namespace: vision}, data: {accesskey: QUtJQVRFU1Q=}}
- {metadata: {name: kfp-launcher, namespace: vision},
  data: {defaultPipelineRoot: "s3://acme-runs/private-artifacts/vision/v2/artifacts"}}
- {metadata: {name: artifact-repositories, namespace: vision}}
- {metadata: {name: metadata-grpc-configmap, namespace: vision}}`)
}
