package source

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/kfctl/kfctl/internal/progress"
)

const (
	maxTries     = 4
	maxPause     = 30 * time.Second
	reportPeriod = 100 * time.Millisecond
	// worthReporting is the size from which a download shows its progress.
	worthReporting = 64 << 10
)

// Remote is a source with its own way of being fetched.
type Remote struct {
	// Key names it in the lock, and Label in messages.
	Key, Label string
	MirrorPath string
	IsArchive  bool
	// Open starts the download. It is not called when the cache or a mirror serves.
	Open func(context.Context) (io.ReadCloser, error)

	open opener
}

// opener starts a transfer, or returns errUnchanged if validator still holds.
type opener func(ctx context.Context, validator string) (*stream, error)

type stream struct {
	io.ReadCloser
	// size is 0 when unknown.
	size      int64
	validator string
	// isFile marks a stream that is too quick to report.
	isFile bool
}

var errUnchanged = errors.New("unchanged")

// transientError is a failure that another try may get past.
type transientError struct {
	error
	pause time.Duration
}

func (e transientError) Unwrap() error { return e.error }

func (r Remote) label() string { return Redact(cmp.Or(r.Label, r.Key)) }

func (r Remote) opener() opener {
	if r.open != nil {
		return r.open
	}
	return func(ctx context.Context, _ string) (*stream, error) {
		body, err := r.Open(ctx)
		return &stream{ReadCloser: body}, err
	}
}

func fileOpener(name string) opener {
	return func(_ context.Context, validator string) (*stream, error) {
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			return nil, errors.New("it is not a regular file")
		}
		// A file written just now could change again within its clock's tick.
		current := ""
		if time.Since(info.ModTime()) > 2*time.Second {
			current = fmt.Sprintf("%s %d %d", name, info.Size(), info.ModTime().UnixNano())
		}
		if current != "" && current == validator {
			return nil, errUnchanged
		}
		file, err := os.Open(name)
		return &stream{ReadCloser: file, size: info.Size(), validator: current, isFile: true}, err
	}
}

// store brings a source into the cache, unless its last copy there is known to be current.
func (f *Fetcher) store(ctx context.Context, remote Remote, open opener) (*tree, error) {
	seen := f.cache.lastSeen(remote.Key)
	t, err := f.cache.open(seen.Digest)
	if err != nil || f.options.Update != nil && f.options.Update(remote.Key) {
		seen.Validator = ""
	}
	err = f.transfer(ctx, remote, open, seen.Validator, func(content io.Reader, validator string) error {
		stored, err := f.cache.store(content, remote.IsArchive || archiveNamePattern.MatchString(remote.MirrorPath))
		if err == nil {
			t = stored
			f.cache.remember(remote.Key, sighting{Digest: t.digest, Validator: validator})
		}
		return err
	})
	return t, err
}

// keeper takes what a transfer brings. It is called again for each new try.
type keeper func(content io.Reader, validator string) error

// transfer gives a source to keep, unless validator still holds. After a transient failure it tries again.
func (f *Fetcher) transfer(ctx context.Context, remote Remote, open opener, validator string, keep keeper) error {
	meter := &meter{report: f.options.Report, task: "fetch " + remote.label()}
	for try := 1; ; try++ {
		err := transferOnce(ctx, open, validator, meter, keep)
		transient, isTransient := errors.AsType[transientError](err)
		if !isTransient || try == maxTries || transient.pause > maxPause || ctx.Err() != nil {
			meter.end(err)
			return cmp.Or(ctx.Err(), explainDamage(err))
		}
		pause := f.backoff << (try - 1)
		meter.step(fmt.Sprintf("trying again: %v", transient.error))
		select {
		case <-ctx.Done():
		case <-time.After(max(transient.pause, pause+rand.N(pause/2))):
		}
	}
}

func transferOnce(ctx context.Context, open opener, validator string, meter *meter, keep keeper) error {
	body, err := open(ctx, validator)
	if errors.Is(err, errUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	defer body.Close()
	if body.size > maxDownloadSize {
		return &limitError{"the download", maxDownloadSize}
	}
	var content io.Reader = body
	if !body.isFile {
		meter.done, meter.total = 0, body.size
		content = io.TeeReader(body, meter)
	}
	return keep(content, body.validator)
}

// damage is an archive that is cut short or corrupt.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func explainDamage(err error) error {
	_, isCorrupt := errors.AsType[flate.CorruptInputError](err)
	unsound := []error{gzip.ErrChecksum, gzip.ErrHeader, tar.ErrHeader, zip.ErrFormat, zip.ErrChecksum}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return damage{fmt.Errorf("it is truncated: %w", err)}
	case isCorrupt, slices.ContainsFunc(unsound, func(kind error) bool { return errors.Is(err, kind) }):
		return damage{fmt.Errorf("it is not a sound archive: %w", err)}
	}
	return err
}

// meter reports the bytes written to it.
type meter struct {
	report      progress.Reporter
	task        string
	done, total int64
	reported    time.Time
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	if max(m.done, m.total) >= worthReporting && time.Since(m.reported) >= reportPeriod {
		m.step("downloading")
	}
	return len(p), nil
}

func (m *meter) step(detail string) {
	m.reported = time.Now()
	m.report.Send(progress.Event{Task: m.task, Detail: detail, Done: m.done, Total: m.total, Bytes: true})
}

func (m *meter) end(err error) {
	switch {
	case m.reported.IsZero():
	case err != nil:
		m.report.Send(progress.Event{Task: m.task, State: progress.Failed, Detail: "not fetched"})
	default:
		m.report.Send(progress.Event{Task: m.task, State: progress.Done, Detail: "fetched", Done: m.done, Total: m.done, Bytes: true})
	}
}
