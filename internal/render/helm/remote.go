package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"go.yaml.in/yaml/v3"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/source"
	"github.com/kfctl/kfctl/internal/yamlfile"
)

const (
	ociScheme       = "oci://"
	chartMediaType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	versionsShown   = 5
	maxIndexEntries = 1_500_000
)

type indexEntry struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

// loader fetches charts. Relative paths start at baseDir.
type loader struct {
	fetcher *source.Fetcher
	baseDir string
}

func (l loader) fetch(ctx context.Context, where Chart) (*source.Content, error) {
	switch {
	case strings.HasPrefix(where.Repository, ociScheme):
		return l.fromRegistry(ctx, strings.TrimRight(where.Repository, "/")+"/"+where.Address, where.Version)
	case where.Repository != "":
		return l.fromRepository(ctx, where)
	case strings.HasPrefix(where.Address, ociScheme):
		return l.fromRegistry(ctx, where.Address, where.Version)
	}
	return l.fetcher.Fetch(ctx, where.Address, l.baseDir)
}

// fromRepository locks the chart and not the index, which changes with every chart published.
func (l loader) fromRepository(ctx context.Context, where Chart) (*source.Content, error) {
	repository := strings.TrimRight(where.Repository, "/") + "/"
	base, err := url.Parse(repository)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fault.New("chart "+where.Address, "its repository must be an http, https or oci URL")
	}
	if err := source.Check(repository + "index.yaml"); err != nil {
		return nil, err
	}
	return l.fetcher.FetchRemote(ctx, source.Remote{
		Key: "helm::" + repository + where.Address + "@" + where.Version, Label: where.Address + "@" + where.Version, IsArchive: true,
		MirrorPath: source.MirrorPath(base.JoinPath(archiveName(where.Address, where.Version))),
		Open: func(ctx context.Context) (io.ReadCloser, error) {
			entry, err := l.findInIndex(ctx, repository+"index.yaml", where)
			if err != nil {
				return nil, err
			}
			address, err := base.Parse(entry.URLs[0])
			if err != nil {
				return nil, err
			}
			data, err := l.download(ctx, address.String())
			if sum := fmt.Sprintf("%x", sha256.Sum256(data)); err == nil && entry.Digest != "" && sum != strings.TrimPrefix(entry.Digest, "sha256:") {
				err = fault.New(source.Redact(address.String()),
					"its digest is %s, and the repository's index says %s", sum, entry.Digest)
			}
			return io.NopCloser(bytes.NewReader(data)), err
		},
	})
}

// archiveName is what `helm pull` calls a chart, so that its files can fill a mirror.
func archiveName(chart, version string) string { return chart + "-" + url.PathEscape(version) + ".tgz" }

func (l loader) download(ctx context.Context, address string) ([]byte, error) {
	body, err := l.fetcher.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (l loader) findInIndex(ctx context.Context, address string, where Chart) (indexEntry, error) {
	text, err := l.download(ctx, address)
	if err == nil && yamlfile.Entries(text) > maxIndexEntries {
		err = fault.New(source.Redact(address), "the index has more than the limit of %d entries", maxIndexEntries).
			WithCure("name the chart's .tgz by its URL instead")
	}
	if err != nil {
		return indexEntry{}, err
	}
	var index struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	if err := yaml.Unmarshal(text, &index); err != nil || index.Entries == nil {
		return indexEntry{}, fault.New(source.Redact(address), "this is not the index of a chart repository")
	}
	entries := map[string]indexEntry{}
	for _, entry := range index.Entries[where.Address] {
		if len(entry.URLs) > 0 {
			entries[entry.Version] = entry
		}
	}
	if len(entries) == 0 {
		return indexEntry{}, fault.New(source.Redact(address), "the repository has no chart %q", where.Address).
			WithCure("%s", fault.DidYouMean(where.Address, slices.Sorted(maps.Keys(index.Entries))))
	}
	version, err := choose(where.Address, slices.Collect(maps.Keys(entries)), where.Version)
	return entries[version], err
}

func choose(chart string, versions []string, wanted string) (string, error) {
	if chosen := newest(versions, wanted); chosen != "" {
		return chosen, nil
	}
	sorted := newestFirst(versions)
	var shown []string
	for _, version := range sorted[:min(len(sorted), versionsShown)] {
		shown = append(shown, version.Original())
	}
	return "", fault.New("chart "+chart, "there is no version %s", wanted).
		WithCure("the newest are: %s", strings.Join(shown, ", "))
}

// newest returns the version that is wanted, or the highest in that range, or "".
func newest(versions []string, wanted string) string {
	if slices.Contains(versions, wanted) {
		return wanted
	}
	if constraint, err := semver.NewConstraint(cmp.Or(wanted, "*")); err == nil {
		for _, version := range newestFirst(versions) {
			if constraint.Check(version) {
				return version.Original()
			}
		}
	}
	return ""
}

func newestFirst(texts []string) []*semver.Version {
	var versions []*semver.Version
	for _, text := range texts {
		if version, err := semver.NewVersion(text); err == nil {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	return versions
}

// fromRegistry takes an address that may end in a tag or digest, in place of a version.
func (l loader) fromRegistry(ctx context.Context, address, version string) (*source.Content, error) {
	const anyTag = "none"
	reference, err := name.ParseReference(strings.ReplaceAll(strings.TrimPrefix(address, ociScheme), "+", "_"), name.WithDefaultTag(anyTag))
	if err != nil {
		return nil, fault.New("chart", "its oci address is not of the form oci://HOST/PATH").
			WithCure("leave credentials to `docker login`")
	}
	repository, key := reference.Context(), address+":"+version
	if reference.Identifier() != anyTag {
		version, key = strings.ReplaceAll(reference.Identifier(), "_", "+"), address
	}
	return l.fetcher.FetchRemote(ctx, source.Remote{Key: key, IsArchive: true, MirrorPath: archiveName(repository.Name(), version),
		Open: func(ctx context.Context) (io.ReadCloser, error) {
			body, err := pull(repository, version, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
			if _, isFault := errors.AsType[*fault.Fault](err); err != nil && !isFault {
				err = fault.New(key, "cannot pull it: %w", err).
					WithCure("check the address and version; if it is private, run `docker login %s`", repository.RegistryStr())
			}
			return body, err
		},
	})
}

func pull(repository name.Repository, version string, options ...remote.Option) (io.ReadCloser, error) {
	var reference name.Reference = repository.Digest(version)
	if !strings.HasPrefix(version, "sha256:") {
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
			tags, err := remote.List(repository, options...)
			for i, tag := range tags {
				tags[i] = strings.ReplaceAll(tag, "_", "+")
			}
			if err == nil {
				version, err = choose(repository.Name(), tags, version)
			}
			if err != nil {
				return nil, err
			}
		}
		reference = repository.Tag(strings.ReplaceAll(version, "+", "_"))
	}
	artifact, err := remote.Image(reference, options...)
	if err != nil {
		return nil, err
	}
	layers, err := artifact.Layers()
	if err != nil {
		return nil, err
	}
	for _, layer := range layers {
		if mediaType, err := layer.MediaType(); err == nil && (mediaType == chartMediaType || mediaType == "application/tar+gzip") {
			return layer.Compressed()
		}
	}
	return nil, fault.New(reference.Name(), "this is not a Helm chart")
}
