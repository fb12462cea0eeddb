// Package images finds the container images in objects, points them at another registry, and copies them there.
package images

import (
	"regexp"
	"strings"
)

const (
	dockerHub = "docker.io"

	hostPattern   = `(?:localhost(?::\d+)?|[a-zA-Z0-9-]+(?:(?:\.[a-zA-Z0-9-]+)+(?::\d+)?|:\d+))`
	partPattern   = `[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*`
	pathPattern   = partPattern + `(?:/` + partPattern + `)*`
	tagPattern    = `\w[\w.-]{0,127}`
	digestPattern = `sha256:[0-9a-f]{64}`
)

var referencePattern = regexp.MustCompile(`^(?:(` + hostPattern + `)/)?(` + pathPattern + `)(?::(` + tagPattern + `))?(?:@(` + digestPattern + `))?$`)

// Reference is an image's name as a container runtime reads it. Tag and Digest are empty where not written.
type Reference struct {
	Host, Path, Tag, Digest string
}

// Parse reports whether text names an image.
func Parse(text string) (Reference, bool) {
	match := referencePattern.FindStringSubmatch(text)
	if match == nil {
		return Reference{}, false
	}
	r := Reference{Host: strings.ToLower(match[1]), Path: match[2], Tag: match[3], Digest: match[4]}
	if r.Host == "" || r.Host == "index."+dockerHub {
		r.Host = dockerHub
	}
	if r.Host == dockerHub && !strings.Contains(r.Path, "/") {
		r.Path = "library/" + r.Path
	}
	return r, true
}

// Repository returns the name without tag and digest.
func (r Reference) Repository() string { return r.Host + "/" + r.Path }

func (r Reference) String() string {
	text := r.Repository()
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// In returns the image's place in another registry. Its host stays in its path, so that no two images collide.
func (r Reference) In(registry string) Reference {
	if registry == "" || strings.HasPrefix(r.Repository(), registry+"/") {
		return r
	}
	host, prefix, _ := strings.Cut(registry+"/", "/")
	r.Host, r.Path = host, prefix+strings.ReplaceAll(r.Host, ":", "-")+"/"+r.Path
	return r
}
