//go:build soak

package bucket

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/kfctl/kfctl/internal/backup/shell/shelltest"
	"github.com/kfctl/kfctl/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startSeaweedFS(t *testing.T) *Bucket {
	dir, port := t.TempDir(), testenv.FreePort(t)
	must(t, os.WriteFile(dir+"/s3.json", []byte(`{"identities": [{"name": "admin", "actions": ["Admin"], `+
		`"credentials": [{"accessKey": "access", "secretKey": "secret"}]}]}`), 0o600))
	args := []string{"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3",
		"-s3.config=s3.json", "-s3.port=" + port, "-s3.port.grpc=" + testenv.FreePort(t), "-s3.port.iceberg=0",
		"-volume.max=100", "-master.volumeSizeLimitMB=64"}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+testenv.FreePort(t), "-"+part+".port.grpc="+testenv.FreePort(t))
	}
	cmd := exec.Command(shelltest.Programs(t, "env/bin")+"/weed", args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	shelltest.Serve(t, cmd)
	return &Bucket{
		Name: "mlpipeline", AccessKey: "access", SecretKey: "secret", Region: "us-east-1", IsOwn: true,
		Dial: func(context.Context) (string, error) { return "127.0.0.1:" + port, nil },
	}
}

// objects describes what a store holds.
func objects(t *testing.T, b *Bucket) map[string]string {
	found := map[string]string{}
	must(t, b.use(t.Context(), func(ctx context.Context, s *session) error {
		for o, err := range s.list(ctx, nil) {
			must(t, err)
			content, info, _, err := s.s3.GetObject(ctx, s.nameOf(o.place), o.key, minio.GetObjectOptions{})
			if err != nil {
				return fmt.Errorf("%q: %w", o.key, err)
			}
			hash, err := hashOf(content)
			must(t, err)
			found[o.String()] = fmt.Sprint(hash, info.ContentType, info.UserMetadata, info.Metadata["Content-Encoding"])
		}
		return nil
	}))
	return found
}

func TestSoakSeaweedFS(t *testing.T) {
	source, target := startSeaweedFS(t), startSeaweedFS(t)
	put := func(b *Bucket, p place, size int64) {
		must(t, b.use(t.Context(), func(ctx context.Context, s *session) error {
			must(t, s.makeBucket(ctx, p))
			options := minio.PutObjectOptions{
				ContentType: "text/x-model", ContentEncoding: "gzip", UserMetadata: map[string]string{"Run": "a b"},
				DisableContentSha256: true,
			}
			content, _ := io.ReadAll(io.LimitReader(rand.Reader, size))
			_, err := s.s3.Client.PutObject(ctx, s.nameOf(p), p.key, bytes.NewReader(content), size, options)
			return err
		}))
	}
	const large, small = "private-artifacts/ann/large", "private-artifacts/bob/small"
	sizes := map[place]int64{
		{"", large}: 20 << 20, {"", small}: 10, {"", "empty"}: 0, {"own", "a"}: 1,
		{"", "a b+c%2F&é?#"}: 1, {"", "tab\there"}: 1, {"", "private-artifacts/anna/a"}: 1,
	}
	for i := range 30 {
		sizes[place{"", fmt.Sprint("many/", i)}] = int64(i)
	}
	for p, size := range sizes {
		put(source, p, size)
	}
	want := objects(t, source)
	for p := range sizes {
		if want[p.String()] == "" {
			t.Errorf("%q is not listed", p)
		}
	}
	var saved, again bytes.Buffer
	must(t, source.Save(t.Context(), &saved))
	archive := func() io.Reader { return bytes.NewReader(saved.Bytes()) }
	if size, err := source.Size(t.Context(), ProfilePrefixes("ann")...); size != 20<<20 || err != nil {
		t.Errorf("size %d, %v", size, err)
	}

	_, err := target.Overwrites(t.Context(), iotest.ErrReader(io.ErrClosedPipe))
	must(t, err)
	must(t, target.Load(t.Context(), archive(), ProfilePrefixes("ann")...))
	if diff := cmp.Diff(map[string]string{large: want[large]}, objects(t, target)); diff != "" {
		t.Error(diff)
	}
	if target.Load(t.Context(), io.LimitReader(archive(), 10<<20)) == nil || objects(t, target)[large] != want[large] {
		t.Error("half an archive has passed, or has left half an object")
	}
	must(t, target.Load(t.Context(), archive()))
	if diff := cmp.Diff(want, objects(t, target)); diff != "" {
		t.Error(diff)
	}
	must(t, target.Save(t.Context(), &again))
	if !bytes.Equal(saved.Bytes(), again.Bytes()) {
		t.Error("the same objects give another archive")
	}

	put(target, place{"", small}, 10)
	put(target, place{"", "later"}, 1)
	if keys, err := target.Overwrites(t.Context(), archive()); !slices.Equal(keys, []string{small}) || err != nil {
		t.Errorf("would overwrite %q, %v", keys, err)
	}
}

// Retention and deleted runs leave empty folders, at which SeaweedFS ends a recursive listing with no error.
func TestSoakSeaweedFSListsEveryObject(t *testing.T) {
	b := startSeaweedFS(t)
	const ann = "private-artifacts/ann/"
	const odd = ann + "lr=1,n=2+ é/"
	want := []string{odd + "run/a", odd + "50%/marked/a", odd + "z-last/a", ann + "z-last/a"}
	// A folder with the topmost one's name gets its parent listed again without URL encoding.
	want = append(want, odd+"private-artifacts/a", "private-artifacts/anna/a")
	for i := range pageSize + 5 {
		// SeaweedFS lists these two keys in the opposite order to S3.
		want = append(want, fmt.Sprintf("%sruns/%d/a", ann, i), fmt.Sprintf("%sruns/%d.log", ann, i))
	}
	slices.Sort(want)
	must(t, b.use(t.Context(), func(ctx context.Context, s *session) error {
		must(t, s.makeBucket(ctx, place{}))
		var group errgroup.Group
		group.SetLimit(workers)
		put := func(key string) error {
			return s.put(ctx, place{"", key}, &tar.Header{}, bytes.NewReader(nil))
		}
		must(t, errors.Join(put(odd+"run/"), put(odd+"50%/marked/")))
		for _, key := range want {
			group.Go(func() error { return put(key) })
		}
		// The server asks its index for two entries more than are left of a page of 10,000.
		for i := range 10003 {
			group.Go(func() error { return put(fmt.Sprintf("%sexpired-%d/", odd, i)) })
		}
		must(t, group.Wait())
		for _, test := range []struct {
			prefix string
			isOwn  bool
			want   []string
		}{{"", true, want}, {ann, false, want[:len(want)-1]}, {"private-artifacts/an/", true, nil}} {
			s.IsOwn = test.isOwn
			var got []string
			for o, err := range s.list(ctx, strings.Fields(test.prefix)) {
				must(t, err)
				if !strings.HasSuffix(o.key, "/") {
					got = append(got, o.key)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, test.want) {
				t.Errorf("below %q, %d objects are listed, and there are %d", test.prefix, len(got), len(test.want))
			}
		}
		return nil
	}))
}
