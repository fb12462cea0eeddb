package programs

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/kfctl/kfctl/internal/progress"
)

// silence is how long a server may send nothing.
const silence = 30 * time.Second

// Where the projects publish, as HOST/PATH.
const (
	kubernetesRelease = "dl.k8s.io/release/" + KubernetesVersion + "/bin/linux/" + runtime.GOARCH + "/"
	etcdRelease       = "github.com/etcd-io/etcd/releases/download/" + EtcdVersion + "/"
	etcdArchive       = "etcd-" + EtcdVersion + "-linux-" + runtime.GOARCH + ".tar.gz"
)

// origin is the mirror or the hosts themselves.
type origin struct {
	client *http.Client
	prefix string
	report progress.Reporter
}

func fromRelease(ctx context.Context, opts Options, work, bin string) error {
	if runtime.GOOS != "linux" {
		return errors.New("there is one for Linux only")
	}
	var origins []origin
	if isURL := strings.Contains(opts.Mirror, "://"); isURL && !opts.Offline {
		origins = append(origins, origin{http.DefaultClient, strings.TrimSuffix(opts.Mirror, "/") + "/", opts.Report})
	} else if !isURL && opts.Mirror != "" {
		origins = append(origins, origin{&http.Client{Transport: http.NewFileTransport(http.Dir(opts.Mirror))}, "file:///", opts.Report})
	}
	// Few mirrors hold these programs, so a mirror does not rule the hosts out.
	if !opts.Offline {
		origins = append(origins, origin{http.DefaultClient, "https://", opts.Report})
	}
	err := errOffline
	for _, o := range origins {
		if err = o.fetchAll(ctx, work, bin); err == nil {
			break
		}
	}
	return err
}

func (o origin) fetchAll(ctx context.Context, work, bin string) error {
	for _, name := range []string{APIServer, ControllerManager, Scheduler} {
		if err := o.fetch(ctx, kubernetesRelease+name, kubernetesRelease+name+".sha256", bin); err != nil {
			return err
		}
	}
	if err := o.fetch(ctx, etcdRelease+etcdArchive, etcdRelease+"SHA256SUMS", work); err != nil {
		return err
	}
	return extract(filepath.Join(work, etcdArchive), Etcd, bin)
}

// fetch downloads a file into dir, and checks it against its published checksum.
func (o origin) fetch(ctx context.Context, address, checksums, dir string) error {
	name := path.Base(address)
	var published strings.Builder
	if err := o.download(ctx, checksums, &published); err != nil {
		return err
	}
	digest := sha256.New()
	if err := writeProgram(filepath.Join(dir, name), func(w io.Writer) error {
		return o.download(ctx, address, io.MultiWriter(w, digest))
	}); err != nil {
		return err
	}
	sum := hex.EncodeToString(digest.Sum(nil))
	for line := range strings.Lines(published.String()) {
		if f := strings.Fields(line); len(f) > 0 && f[0] == sum && (len(f) == 1 || f[1] == name) {
			return nil
		}
	}
	return fmt.Errorf("%s does not match the checksum in %s", address, checksums)
}

func (o origin) download(ctx context.Context, address string, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(fmt.Errorf("no answer for %s", silence)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.prefix+address, nil)
	if err != nil {
		return err
	}
	response, err := o.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	event := progress.Event{Task: task, Detail: path.Base(address), Total: max(0, response.ContentLength), Bytes: true}
	for {
		n, err := io.CopyN(w, response.Body, 256<<10)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		watchdog.Reset(silence)
		event.Done += n
		o.report.Send(event)
	}
}

// extract copies one program out of an archive. The archive has no say in where it goes.
func extract(archive, name, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("no %s in %s: %w", name, filepath.Base(archive), err)
		}
		if entry.Typeflag == tar.TypeReg && path.Base(entry.Name) == name {
			return writeProgram(filepath.Join(dir, name), func(w io.Writer) error {
				_, err := io.Copy(w, entries)
				return err
			})
		}
	}
}

func writeProgram(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}
