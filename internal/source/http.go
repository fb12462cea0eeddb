package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kfctl/kfctl/internal/fault"
)

const maxRedirects = 10

var errRedirect = errors.New("refused a redirect")

func newClient() *http.Client {
	return &http.Client{
		Transport: authorizer{next: http.DefaultTransport},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.Header.Del("Referer") // it would show a signed URL to the next host
			switch {
			case len(via) > maxRedirects:
				return fmt.Errorf("%w: there are more than %d", errRedirect, maxRedirects)
			case via[0].URL.Scheme == "https" && next.URL.Scheme != "https":
				return fmt.Errorf("%w from https to %s://%s", errRedirect, next.URL.Scheme, next.URL.Host)
			}
			return nil
		},
	}
}

// Get starts a download that is neither cached nor locked, with the fetcher's proxies, tokens,
// timeouts and limit on files. It is for use in Remote.Open, where its transient failures are tried again.
func (f *Fetcher) Get(ctx context.Context, address string) (io.ReadCloser, error) {
	body, err := f.urlOpener(address)(ctx, "")
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{limit(body, "the file", MaxFileSize), body}, nil
}

// gitHubOpener falls back on GitHub's API, which serves private repositories to every kind of token.
func (f *Fetcher) gitHubOpener(a address) opener {
	return func(ctx context.Context, validator string) (*stream, error) {
		body, err := f.urlOpener(a.url)(ctx, validator)
		if !errors.Is(err, fs.ErrNotExist) || tokenFor(&url.URL{Scheme: "https", Host: gitHubHost}) == "" {
			return body, err
		}
		api := url.URL{Scheme: "https", Host: "api." + gitHubHost, Path: "/repos/" + a.gitHubRepo + "/tarball/" + a.ref}
		return f.urlOpener(api.String())(ctx, validator)
	}
}

func (f *Fetcher) urlOpener(address string) opener {
	return func(ctx context.Context, validator string) (*stream, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			cancel(nil)
			return nil, err
		}
		request.Header.Set("User-Agent", "kfctl")
		// An ETag means something only to the host that gave it.
		if tag, found := strings.CutPrefix(validator, request.URL.Host+" "); found {
			request.Header.Set("If-None-Match", tag)
		}
		body := &watchedBody{ctx: ctx, cancel: cancel, patience: f.patience}
		body.watchdog = time.AfterFunc(f.patience, func() { cancel(fmt.Errorf("%s %w for %v", request.URL.Host, errSilent, f.patience)) })
		response, err := f.client.Do(request) //nolint:bodyclose // body closes it
		if err != nil {
			defer body.Close()
			return nil, unreachable(request.URL, body.cause(err))
		}
		body.ReadCloser = response.Body
		if response.StatusCode != http.StatusOK {
			defer body.Close()
			return nil, refusal(request.URL, response)
		}
		result := &stream{ReadCloser: body, size: max(response.ContentLength, 0)}
		if tag := response.Header.Get("ETag"); tag != "" {
			result.validator = request.URL.Host + " " + tag
		}
		return result, nil
	}
}

var errSilent = errors.New("has sent nothing")

func unreachable(u *url.URL, err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	problem := fault.New(Redact(u.String()), "cannot download it: %w", err)
	if _, isTLS := errors.AsType[*tls.CertificateVerificationError](err); isTLS {
		return problem.WithCure("if a private authority signs for this host, add it to the system's store or name its file in SSL_CERT_FILE")
	}
	if errors.Is(err, errRedirect) {
		return problem
	}
	problem = problem.WithCure("check the network and HTTPS_PROXY, or use --mirror")
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || errors.Is(err, errSilent) {
		return problem
	}
	return transientError{error: problem}
}

// statusError is an answer other than 200.
type statusError struct{ code int }

func (e statusError) Error() string { return fmt.Sprintf("%d %s", e.code, http.StatusText(e.code)) }

func (e statusError) Is(target error) bool {
	return target == fs.ErrNotExist && e.code == http.StatusNotFound
}

func refusal(u *url.URL, response *http.Response) error {
	problem := fault.New(Redact(u.String()), "the server answered %w", statusError{response.StatusCode})
	switch code := response.StatusCode; {
	case code == http.StatusNotModified && response.Request.Header.Get("If-None-Match") != "":
		return errUnchanged
	case code == http.StatusNotFound:
		return problem.WithCure("check the address and version; if it is private, set %s", tokenVariable(u))
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return problem.WithCure("set %s to a token that may read it", tokenVariable(u))
	case code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return transientError{problem.WithCure("try again later, or use --mirror"), time.Duration(min(seconds, 3600)) * time.Second}
	}
	return problem
}

// watchedBody ends a download that stalls, however long a sound one takes.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.patience)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = transientError{error: b.cause(err)}
	}
	return n, err
}

func (b *watchedBody) cause(err error) error {
	if cause := context.Cause(b.ctx); cause != nil {
		return cause
	}
	return err
}

func (b *watchedBody) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	if b.ReadCloser == nil {
		return nil
	}
	return b.ReadCloser.Close()
}
