package kubeflow

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	storage "google.golang.org/api/storage/v1"

	"github.com/kfctl/kfctl/internal/object/edit"
	"github.com/kfctl/kfctl/internal/testenv"
)

const gcsBucket = "storage: {bucket: {url: 'gs://acme-runs'}}"

func TestGCSReplacesTheClustersStore(t *testing.T) {
	eachRelease(t, func(t *testing.T, version string) {
		got := release(t, version, onlyPipelines, gcsBucket).revealed()
		everyReferenceResolves(t, release(t, version, onlyPipelines, "").hidden(), got)
		if strings.Contains(got.text(), "seaweedfs") {
			t.Error("SeaweedFS is still there, or still named")
		}
		got.has("ConfigMap kubeflow/pipeline-install-config", "data: {defaultPipelineRoot: 'gs://acme-runs/artifacts'}")
		holds(t, "Argo's config", got.data("ConfigMap kubeflow/workflow-controller-configmap", "artifactRepository"),
			"{s3: null, gcs: {bucket: acme-runs}}")
		holds(t, "each Profile's settings", got.data("ConfigMap kubeflow/kubeflow-pipelines-profile-controller-code",
			"attachments.json"),
			`[{data: {defaultPipelineRoot: "gs://acme-runs/private-artifacts/@NAMESPACE@/v2/artifacts", providers: null}}]`)
		for server, host := range map[string]string{
			"ml-pipeline": "OBJECTSTORECONFIG_HOST", "ml-pipeline-ui": "MINIO_HOST",
		} {
			got.has("Deployment kubeflow/"+server, "spec: {template: {spec: {containers: [{env: [{name: "+host+
				", value: 127.0.0.1}]}, {name: gcs-reader}]}}}")
		}
	})
}

// oneObjectInGCS serves a token as GKE's metadata server does, and one object to that token's holder, who may not list
// buckets.
func oneObjectInGCS(t *testing.T, name, content string) *httptest.Server {
	const token, objects = "workload-identity", "/storage/v1/b/acme-runs/o"
	var server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		object := &storage.Object{
			Name: name, Size: uint64(len(content)), Updated: "2026-01-01T00:00:00Z", MediaLink: server.URL + "/download",
		}
		switch {
		case strings.HasSuffix(r.URL.Path, "/service-accounts/default/token"):
			_, _ = fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600, "token_type": "Bearer"}`, token)
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method != http.MethodGet:
			t.Errorf("the reader sent %s %s", r.Method, r.URL)
		case r.URL.Path == objects:
			var page storage.Objects
			if rest, below := strings.CutPrefix(name, r.FormValue("prefix")); below {
				if folder, _, deeper := strings.Cut(rest, "/"); deeper && r.FormValue("delimiter") == "/" {
					page.Prefixes = []string{r.FormValue("prefix") + folder + "/"}
				} else {
					page.Items = []*storage.Object{object}
				}
			}
			_ = json.NewEncoder(w).Encode(page)
		case r.URL.Path == objects+"/"+name:
			_ = json.NewEncoder(w).Encode(object)
		case r.URL.Path == "/download":
			_, _ = io.WriteString(w, content)
		case strings.HasPrefix(r.URL.Path, objects):
			w.WriteHeader(http.StatusNotFound)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestGCSReaderServesLogsOverS3(t *testing.T) {
	rclone, err := exec.LookPath("rclone")
	if err != nil {
		t.Skip("SKIPPED: needs rclone")
	}
	const name, content = "private-artifacts/vision/run/main.log", "epoch 1\n"
	gcs, address := oneObjectInGCS(t, name, content), testenv.FreeAddress(t)
	var args []string
	for _, arg := range edit.Containers(release(t, "26.03", onlyPipelines,
		gcsBucket).hidden().get("Deployment kubeflow/ml-pipeline"))[1]["args"].([]any) {
		args = append(args, strings.Replace(edit.Text(arg), "127.0.0.1:9000", address, 1))
	}
	serve(t, []string{"HOME=" + t.TempDir(), "GCE_METADATA_HOST=" + gcs.Listener.Addr().String(),
		"RCLONE_GCS_ENDPOINT=" + gcs.URL + "/storage/v1/"}, rclone, args...)
	request := func(method, key string) (status int, body string, err error) {
		r, _ := http.NewRequest(method, "http://"+address+"/acme-runs"+key, nil)
		r.Header.Set("Authorization",
			"AWS4-HMAC-SHA256 Credential=unused/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return 0, "", err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return response.StatusCode, string(text), err
	}
	// The API server asks this first, and some releases stop without an answer.
	testenv.Eventually(t, func() error {
		if status, _, err := request(http.MethodHead, ""); status != http.StatusOK {
			return fmt.Errorf("the bucket gave %d: %w", status, err)
		}
		return nil
	})
	if status, body, err := request(http.MethodGet, "/"+name); body != content {
		t.Errorf("the log gave %d, %q, %v", status, body, err)
	}
	if status, _, _ := request(http.MethodPut, "/"+name); status == http.StatusOK {
		t.Error("the reader took a write")
	}
}
