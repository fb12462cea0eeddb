// Package source fetches, verifies and caches files. It knows nothing of what they mean.
package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/progress"
)

// Options say where sources come from and what may change.
type Options struct {
	// CacheDir defaults to kfctl's folder in the user's cache.
	CacheDir string
	// Mirror is a folder or URL, laid out as HOST/PATH, that stands in for every host.
	Mirror string
	// Offline allows only the cache and a mirror folder.
	Offline bool
	// Locked refuses to add or change a pin.
	Locked bool
	// Update says whether the pin with this key may take new content.
	Update func(key string) bool
	Report progress.Reporter
}

// Fetcher gets each source once. It is safe for concurrent use.
type Fetcher struct {
	options Options
	cache   cache
	client  *http.Client
	// backoff is the first pause between tries, and patience the longest silence of a server.
	backoff, patience time.Duration

	mutex   sync.Mutex
	pins    map[string]string
	fetches map[string]func() (*tree, error)
	used    map[string]fetched
}

type fetched struct {
	tree       *tree
	mirrorPath string
}

// New returns a fetcher that holds sources to the digests in pins.
func New(options Options, pins map[string]string) *Fetcher {
	options.CacheDir = cmp.Or(options.CacheDir, defaultCacheDir())
	return &Fetcher{
		options: options,
		cache:   cache{dir: filepath.Join(options.CacheDir, "sources", "v2")},
		client:  newClient(),
		backoff: 250 * time.Millisecond, patience: 30 * time.Second,
		pins:    maps.Clone(pins),
		fetches: map[string]func() (*tree, error){},
		used:    map[string]fetched{},
	}
}

// CacheDir returns the folder under which caches are kept.
func (f *Fetcher) CacheDir() string { return f.options.CacheDir }

// Used returns the digests of the sources fetched so far, by key.
func (f *Fetcher) Used() map[string]string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	digests := map[string]string{}
	for key, source := range f.used {
		digests[key] = source.tree.digest
	}
	return digests
}

// Pins returns the pins that the fetcher began with, and those of Used.
func (f *Fetcher) Pins() map[string]string {
	pins := map[string]string{}
	maps.Copy(pins, f.pins)
	maps.Copy(pins, f.Used())
	return pins
}

// Fetch returns what an address names. A relative path starts at baseDir.
func (f *Fetcher) Fetch(ctx context.Context, text, baseDir string) (*Content, error) {
	a, err := parse(text)
	if err != nil {
		return nil, err
	}
	if a.local != "" {
		return f.fetchLocal(ctx, a.local, baseDir)
	}
	remote := Remote{Key: a.key, MirrorPath: a.mirrorPath, Label: strings.TrimPrefix(a.key, "git::"),
		IsArchive: a.ref != "" || a.sub != ".", open: f.urlOpener(a.url)}
	if a.ref != "" {
		remote.Label = strings.TrimSuffix(strings.TrimPrefix(a.mirrorPath, gitHubHost+"/"), "/archive/"+a.ref+".tar.gz") + "@" + a.ref
	}
	if a.gitHubRepo != "" {
		remote.open = f.gitHubOpener(a)
	} else if a.clone != "" {
		remote.open = gitOpener(a)
	}
	content, err := f.FetchRemote(ctx, remote)
	if err != nil {
		return nil, err
	}
	return existing(content.At(a.sub))
}

func existing(content *Content) (*Content, error) {
	if _, err := fs.Stat(content.FS, content.Path); err != nil {
		return nil, content.Fault(content.Path, err)
	}
	return content, nil
}

var archiveNamePattern = regexp.MustCompile(`\.(tar\.gz|tgz|tar|zip)$`)

func (f *Fetcher) fetchLocal(ctx context.Context, name, baseDir string) (*Content, error) {
	baseDir, err := filepath.Abs(baseDir)
	if err != nil {
		return nil, err
	}
	if name = filepath.Clean(name); !filepath.IsAbs(name) {
		name = filepath.Join(baseDir, name)
	}
	content, err := existing(onDisk(name, baseDir))
	if err != nil || content.IsDir() || !archiveNamePattern.MatchString(name) {
		return content, err
	}
	remote := Remote{Key: name, Label: content.String(), IsArchive: true}
	t, err := f.once(name, func() (*tree, error) { return f.store(ctx, remote, fileOpener(name)) })
	if err != nil {
		return nil, describe(remote.Label, err)
	}
	return &Content{FS: t, Path: ".", Digest: t.digest, label: remote.Label}, nil
}

// FetchRemote returns a source that the caller knows how to reach, locked, cached and mirrored like any other.
func (f *Fetcher) FetchRemote(ctx context.Context, remote Remote) (*Content, error) {
	t, err := f.once(remote.Key, func() (*tree, error) { return f.obtain(ctx, remote) })
	if err == nil && remote.IsArchive && t.isSingle {
		err = errNoArchive
	}
	if err != nil {
		return nil, describe(remote.Key, err)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.used[remote.Key] = fetched{t, remote.MirrorPath}
	content := &Content{FS: t, Path: ".", Key: remote.Key, Digest: t.digest, label: remote.label()}
	if t.isSingle {
		content.Path = singleName
	}
	return content, nil
}

func (f *Fetcher) once(key string, fetch func() (*tree, error)) (*tree, error) {
	f.mutex.Lock()
	if f.fetches[key] == nil {
		f.fetches[key] = sync.OnceValues(fetch)
	}
	fetch = f.fetches[key]
	f.mutex.Unlock()
	t, err := fetch()
	if errors.Is(err, context.Canceled) {
		// That says nothing of the source, which a later caller may still want.
		f.mutex.Lock()
		defer f.mutex.Unlock()
		delete(f.fetches, key)
	}
	return t, err
}

// obtain applies the lock: pinned content comes from the cache if it can, and anything else must match its pin.
func (f *Fetcher) obtain(ctx context.Context, remote Remote) (*tree, error) {
	where := Redact(remote.Key)
	pin, isPinned := f.pins[remote.Key]
	updating := f.options.Update != nil && f.options.Update(remote.Key)
	if !isPinned && f.options.Locked {
		return nil, fault.New(where, "app.lock has no digest for this source, and --locked forbids adding one").
			WithCure("run `kfctl lock` and commit app.lock")
	}
	if isPinned && !updating {
		if t, err := f.cache.open(pin); err == nil {
			return t, nil
		} else if errors.Is(err, errCorrupt) {
			f.options.Report.Notify(fault.Note(where, "its copy in the cache is corrupt, and is fetched again"))
		}
	}
	var t *tree
	err := f.locate(remote, func(open opener) (err error) {
		t, err = f.store(ctx, remote, open)
		return err
	})
	if f.options.Offline && errors.Is(err, errAbsent) && updating {
		return nil, fault.New(where, "it cannot be updated with --offline, unless a mirror folder has it")
	}
	if f.options.Offline && errors.Is(err, errAbsent) && !isPinned {
		if last, cacheErr := f.cache.open(f.cache.lastSeen(remote.Key).Digest); cacheErr == nil {
			return last, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if isPinned && t.digest != pin && (!updating || f.options.Locked) {
		// A part of an address names a source too, so the command can do without a token.
		name := remote.Key
		if where != name {
			name, _, _ = strings.Cut(name, "?")
		}
		return nil, fault.New(where, "its content has changed: app.lock has %s, and it is now %s", pin, t.digest).
			WithCure("if you trust the change, accept it with `kfctl lock --update %s`", shellWord(name))
	}
	return t, nil
}

// errAbsent says that no place that may be asked has a source.
var errAbsent = errors.New("missing")

// locate has fetch read from the mirror if there is one, else from the source's own host.
func (f *Fetcher) locate(remote Remote, fetch func(opener) error) error {
	mirror, where := f.options.Mirror, Redact(remote.Key)
	if !fs.ValidPath(remote.MirrorPath) {
		return errors.New("the address has an empty, `.` or `..` part")
	}
	if place, open := f.inMirror(remote.MirrorPath); open != nil {
		err := fetch(open)
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, fs.ErrNotExist):
			return describe(place, err)
		case !isLoopback(remote.MirrorPath) || f.options.Offline:
			missing := fault.New(where, "%w from the mirror: there is no %s", errAbsent, Redact(place))
			if _, err := os.Stat(mirror); err != nil && !IsRemote(mirror) && !strings.HasPrefix(mirror, "file:") {
				return fault.New(mirror, "the mirror folder cannot be read: %w", errors.Unwrap(err)).
					WithCure("correct --mirror or KFCTL_MIRROR")
			}
			return missing.WithCure("put the file there (`kfctl bundle` writes all that an app needs), " +
				"or run without --mirror and KFCTL_MIRROR")
		}
	}
	if f.options.Offline {
		return fault.New(where, "%w from the cache, and --offline forbids fetching it", errAbsent).
			WithCure("run once without --offline, or name a folder from `kfctl bundle` with --mirror")
	}
	return fetch(remote.opener())
}

// describe makes a fault of an error that is not one yet.
func describe(where string, err error) error {
	if _, ok := errors.AsType[*fault.Fault](err); ok || errors.Is(err, context.Canceled) {
		return err
	}
	problem := fault.New(Redact(where), "%w", err)
	problem.Problem = redactMirrorPaths(problem.Problem)
	if _, isDamaged := errors.AsType[damage](err); isDamaged || errors.Is(err, errNoArchive) {
		return problem.WithCure("if it is a copy, on the disk or in a mirror, download it again; else try again, and check what the server or a proxy sends")
	}
	return problem
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " ?&*;'\"$()<>|#!`\\") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
