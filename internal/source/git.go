package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kfctl/kfctl/internal/fault"
)

const gitTimeout = 10 * time.Minute

var (
	shortCommitPattern  = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
	transientGitPattern = regexp.MustCompile(`(?i)early EOF|connection reset|RPC failed|returned error: (5\d\d|429)`)
	// repositoryVariables would point git at the user's repository when kfctl runs in one of its hooks.
	repositoryVariables = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE)=`)
)

// gitOpener fetches one commit with the git program, which brings the user's keys and helpers, as a tar stream.
func gitOpener(a address) opener {
	return func(ctx context.Context, _ string) (*stream, error) {
		if _, err := exec.LookPath("git"); err != nil {
			return nil, fault.New(a.key, "fetching it needs the git program").
				WithCure("install git, or use the URL of an archive")
		}
		dir, err := os.MkdirTemp("", "kfctl-git-")
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, gitTimeout, fmt.Errorf("git takes longer than the limit of %v", gitTimeout))
		repo := repository{dir: dir, address: a}
		commit, err := repo.fetchWithin(ctx, maxDownloadSize)
		if err != nil {
			cancel()
			_ = os.RemoveAll(dir)
			return nil, err
		}
		reader, writer := io.Pipe()
		done := make(chan struct{})
		go func() {
			defer close(done)
			writer.CloseWithError(repo.git(ctx, writer, "archive", "--format=tar", "--prefix=top/", commit))
		}()
		return &stream{ReadCloser: closer{reader, func() {
			cancel()
			<-done
			_ = os.RemoveAll(dir)
		}}}, nil
	}
}

// closer runs after once its reader is closed.
type closer struct {
	io.ReadCloser
	after func()
}

func (c closer) Close() error {
	defer c.after()
	return c.ReadCloser.Close()
}

type repository struct {
	dir string
	address
}

// fetchWithin is fetch, stopped once it has written more than size bytes or ctx has timed out.
func (r repository) fetchWithin(ctx context.Context, size int64) (string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if folderSize(r.dir) > size {
				stop(&limitError{"the download", size})
			}
		}
	}()
	commit, err := r.fetch(ctx)
	return commit, cmp.Or(context.Cause(ctx), err)
}

func folderSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// fetch returns the name under which the ref can be read.
func (r repository) fetch(ctx context.Context) (string, error) {
	if err := r.git(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return "", err
	}
	// The digest must not depend on line-end settings, filters or export rules.
	attributes := filepath.Join(r.dir, "info", "attributes")
	if err := errors.Join(os.MkdirAll(filepath.Dir(attributes), 0o700),
		os.WriteFile(attributes, []byte("* -text -filter -ident -export-ignore -export-subst\n"), 0o600)); err != nil {
		return "", err
	}
	err := r.git(ctx, nil, "fetch", "--quiet", "--depth=1", "--no-tags", "--", r.clone, r.ref)
	if err != nil && shortCommitPattern.MatchString(r.ref) {
		// Servers do not look up abbreviated commits.
		return r.ref, r.git(ctx, nil, "fetch", "--quiet", "--tags", "--", r.clone, "refs/heads/*:refs/heads/*")
	}
	return "FETCH_HEAD", err
}

func (r repository) git(ctx context.Context, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = r.dir, r.environment(), stdout, &stderr
	command.WaitDelay = time.Second
	err := command.Run()
	if err == nil {
		return nil
	}
	message := strings.Join(strings.Fields(stderr.String()), " ")
	if message == "" {
		message = err.Error()
	}
	problem := fault.New(r.key, "git %s failed: %s", args[0], message).
		WithCure("check that `git ls-remote %s %s` works", shellWord(r.clone), r.ref)
	if transientGitPattern.MatchString(message) {
		return transientError{error: problem}
	}
	return problem
}

func (r repository) environment() []string {
	settings := [][2]string{{"http.lowSpeedLimit", "1"}, {"http.lowSpeedTime", "30"}}
	if u, err := url.Parse(r.clone); err == nil && strings.HasPrefix(u.Scheme, "http") && tokenFor(u) != "" {
		token := tokenFor(u)
		if !strings.Contains(token, ":") {
			token = "oauth2:" + token
		}
		// Git would send an extra header on to wherever it is redirected.
		settings = append(settings, [2]string{"http.extraHeader", "Authorization: " + authorization(token)}, [2]string{"http.followRedirects", "false"})
	}
	env := slices.DeleteFunc(os.Environ(), repositoryVariables.MatchString)
	first, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", first+i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", first+i, setting[1]))
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", first+len(settings)), "GIT_DIR="+r.dir, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
}
