//go:build live && linux

package live

import (
	"fmt"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/testenv"
	"github.com/kfctl/kfctl/test/live/cluster"
)

const (
	artifact = ":s3:mlpipeline/live/model.txt"
	payload  = "worth keeping"
)

// stores are Pipelines' database and object store, with the passwords to try on them.
type stores struct {
	*cluster.Cluster
	mysqlPassword, accessKey, secretKey string
}

func (a *app) stores(t *testing.T) stores {
	c := a.credentials(t)
	return stores{a.Cluster, c["pipelines-mysql-password"], c["object-store-access-key"], c["object-store-secret-key"]}
}

func (a *app) storeData(t *testing.T) { a.stores(t).storeData(t) }
func (a *app) checkData(t *testing.T) { a.stores(t).checkData(t) }

func (s stores) storeData(t *testing.T) {
	awaitOutput(t, "1", func() *exec.Cmd { return s.mysql(t, "mysql", s.mysqlPassword, "SELECT 1") })
	expectOutput(t, "", s.mysql(t, "mysql", s.mysqlPassword,
		"CREATE DATABASE live; CREATE TABLE live.notes (note TEXT); INSERT INTO live.notes VALUES ('"+payload+"')"))
	upload := s.rclone(t, "rcat", artifact)
	upload.Stdin = strings.NewReader(payload)
	expectOutput(t, "", upload)
}

func (s stores) checkData(t *testing.T) {
	awaitOutput(t, payload, func() *exec.Cmd { return s.mysql(t, "mysql", s.mysqlPassword, "SELECT note FROM live.notes") })
	awaitOutput(t, payload, func() *exec.Cmd { return s.rclone(t, "cat", artifact) })
}

func (a *app) checkStorePasswords(t *testing.T) {
	generated, s := a.credentials(t), a.stores(t)
	for _, server := range []struct{ service, password, published string }{
		{"mysql", s.mysqlPassword, ""},
		{"katib-mysql", generated["katib-mysql-password"], "test"},
	} {
		awaitOutput(t, "1", func() *exec.Cmd { return s.mysql(t, server.service, server.password, "SELECT 1") })
		expectRefusal(t, "Access denied", s.mysql(t, server.service, server.published, "SELECT 1"))
	}

	expectOutput(t, "mlpipeline/", s.rclone(t, "lsf", ":s3:"))
	published, anonymous := stores{a.Cluster, "", "minio", "minio123"}, stores{Cluster: a.Cluster}
	expectRefusal(t, "InvalidAccessKeyId", published.rclone(t, "lsf", ":s3:mlpipeline"))
	expectRefusal(t, "AccessDenied", anonymous.rclone(t, "lsf", ":s3:mlpipeline"))

	servers := slices.DeleteFunc(a.Pods(t), func(pod corev1.Pod) bool {
		return !strings.Contains(pod.Spec.Containers[0].Image, "postgres:")
	})
	if len(servers) == 0 {
		t.Error("no PostgreSQL runs")
	}
	for _, pod := range servers {
		secret := a.secretEnv(t, pod)
		user, password := secret["POSTGRES_USER"], secret["POSTGRES_PASSWORD"]
		if !slices.Contains(slices.Collect(maps.Values(generated)), password) {
			t.Errorf("the password of %s is not one that kfctl keeps", pod.Name)
		}
		awaitOutput(t, "1", func() *exec.Cmd { return psql(t, pod, user, password) })
		for _, published := range []string{"test", "postgres"} {
			expectRefusal(t, "password authentication failed", psql(t, pod, user, published))
		}
	}
}

// secretEnv returns the variables that a pod's first container takes from whole Secrets.
func (a *app) secretEnv(t *testing.T, pod corev1.Pod) map[string]string {
	env := map[string]string{}
	for _, from := range pod.Spec.Containers[0].EnvFrom {
		if from.SecretRef != nil {
			secret, err := a.Core.Secrets(pod.Namespace).Get(t.Context(), from.SecretRef.Name, metav1.GetOptions{})
			must(t, err)
			for key, value := range secret.Data {
				env[key] = string(value)
			}
		}
	}
	return env
}

func (s stores) mysql(t *testing.T, service, password, query string) *exec.Cmd {
	host, _, _ := net.SplitHostPort(s.ServiceAddress(t, "kubeflow", service, 3306))
	cmd := exec.Command(cluster.Tool(t, "live/env/bin/mysql"), "--no-defaults", "--connect-timeout=10", "--silent",
		"--host="+host, "--user=root", "--execute="+query)
	cmd.Env = []string{"MYSQL_PWD=" + password}
	return cmd
}

func psql(t *testing.T, pod corev1.Pod, user, password string) *exec.Cmd {
	cmd := exec.Command(cluster.Tool(t, "live/postgres/bin/psql"), "--no-psqlrc", "--no-align", "--tuples-only",
		"--host="+pod.Status.PodIP, "--username="+user, "--dbname=postgres", "--command=SELECT 1")
	cmd.Env = []string{"PGPASSWORD=" + password}
	return cmd
}

func (s stores) rclone(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(cluster.Tool(t, "env/bin/rclone"), append(args, "--config=", "--retries=1", "--low-level-retries=1",
		"--s3-provider=SeaweedFS", "--s3-no-check-bucket", "--s3-env-auth=false",
		"--s3-endpoint=http://"+s.ServiceAddress(t, "kubeflow", "seaweedfs", 8333),
		"--s3-access-key-id="+s.accessKey, "--s3-secret-access-key="+s.secretKey)...)
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	return cmd
}

func compareOutput(want string, cmd *exec.Cmd) error {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if got := strings.TrimSpace(string(output)); err != nil || got != want {
		return fmt.Errorf("%s printed %q, want %q: %v %s", cmd.Path, got, want, cmd.ProcessState, &stderr)
	}
	return nil
}

func expectOutput(t *testing.T, want string, cmd *exec.Cmd) {
	t.Helper()
	must(t, compareOutput(want, cmd))
}

// awaitOutput is for servers that the release gives no readiness probe, and that may still be starting.
func awaitOutput(t *testing.T, want string, command func() *exec.Cmd) {
	t.Helper()
	testenv.Eventually(t, func() error { return compareOutput(want, command()) })
}

func expectRefusal(t *testing.T, reason string, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), reason) {
		t.Errorf("%s should be refused with %q, got %v: %s", cmd, reason, err, output)
	}
}
