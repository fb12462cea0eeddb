// Package storetest gives tests servers for backups, all on loopback.
package storetest

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/kfctl/kfctl/internal/testenv"
)

// Each server has this bucket, and takes this login.
const (
	Bucket    = "backups"
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

// Server is an S3 server, or a stand-in for Cloud Storage.
type Server struct{ URL string }

// IsolateLogins keeps this process from the user's AWS settings, and from the instance's metadata server.
func IsolateLogins() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	for name, value := range isolation {
		os.Setenv(name, value)
	}
}

var isolation = map[string]string{
	"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
}

// Env returns the variables that send s3:// to the server.
func (s *Server) Env() map[string]string {
	env := map[string]string{
		"AWS_ENDPOINT_URL": s.URL, "AWS_ENDPOINT_URL_S3": "", "AWS_REGION": "us-east-1", "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "AWS_SESSION_TOKEN": "",
	}
	maps.Copy(env, isolation)
	return env
}

// Use sets Env for the rest of a test.
func (s *Server) Use(t *testing.T) {
	for name, value := range s.Env() {
		t.Setenv(name, value)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Client sends every call to the server as URL/HOST/PATH, as kfctl does with KFCTL_GCP_ENDPOINT.
func (s *Server) Client() (*http.Client, error) {
	return &http.Client{Transport: transportFunc(func(r *http.Request) (_ *http.Response, err error) {
		r = r.Clone(r.Context())
		r.URL, err = url.Parse(s.URL + "/" + r.URL.Host + r.URL.RequestURI())
		if err != nil {
			return nil, err
		}
		return http.DefaultTransport.RoundTrip(r)
	})}, nil
}

// Behind returns a proxy to the server, whose every request goes through serve.
func (s *Server) Behind(t testing.TB, serve func(http.ResponseWriter, *http.Request, http.Handler)) *Server {
	target, err := url.Parse(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, next) }))
	t.Cleanup(proxy.Close)
	return &Server{proxy.URL}
}

// Rclone starts a real S3 server.
func Rclone(t testing.TB) *Server {
	dir, address := t.TempDir(), testenv.FreeAddress(t)
	if err := os.Mkdir(filepath.Join(dir, Bucket), 0o700); err != nil {
		t.Fatal(err)
	}
	return start(t, address, "rclone", "serve", "s3", dir, "--addr", address, "--auth-key", AccessKey+","+SecretKey)
}

// Program finds one in PATH or among the checkout's tools.
func Program(t testing.TB, name string) string {
	tools := filepath.Join(testenv.Root(t), ".tools")
	for _, place := range []string{name, tools + "/env/bin/" + name, tools + "/live/env/bin/" + name} {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	testenv.Missing(t, name)
	return ""
}

func start(t testing.TB, address, program string, args ...string) *Server {
	cmd := exec.Command(Program(t, program), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testenv.Eventually(t, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return fmt.Errorf("%s does not listen: %w", program, err)
		}
		return connection.Close()
	})
	return &Server{"http://" + address}
}

// SeaweedFS starts the S3 server that Kubeflow has, which takes some seconds.
func SeaweedFS(t testing.TB) *Server {
	dir, port := t.TempDir(), testenv.FreePort(t)
	address := "127.0.0.1:" + port
	login := fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), login, 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1000", "-volume.max=30", "-filer.localSocket=" + filepath.Join(dir, "filer"),
		"-s3", "-s3.config=" + filepath.Join(dir, "s3.json"), "-s3.localSocket=" + filepath.Join(dir, "s3"),
		"-s3.port=" + port, "-s3.port.iceberg=0",
	}
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port " +
		"filer.port.grpc s3.port.grpc") {
		args = append(args, "-"+flag+"="+testenv.FreePort(t))
	}
	server := start(t, address, "weed", args...)
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, "")})
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error { return client.MakeBucket(t.Context(), Bucket, minio.MakeBucketOptions{}) })
	return server
}
