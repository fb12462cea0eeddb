package cluster

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// libraryPattern finds the paths in the output of ldd.
var libraryPattern = regexp.MustCompile(`(/\S+) \(0x`)

// layer collects the files of an image's layer. It is not compressed, which would only cost time on loopback.
type layer struct {
	t       *testing.T
	content bytes.Buffer
	archive *tar.Writer
	written map[string]bool
}

func buildLayer(t *testing.T, fill func(*layer)) v1.Layer {
	l := &layer{t: t, written: map[string]bool{}}
	l.archive = tar.NewWriter(&l.content)
	fill(l)
	must(t, l.archive.Close())
	return static.NewLayer(l.content.Bytes(), types.OCIUncompressedLayer)
}

// add keeps the first file of each name.
func (l *layer) add(header tar.Header, data io.Reader) {
	header.Name = strings.TrimPrefix(path.Clean(header.Name), "/")
	if l.written[header.Name] {
		return
	}
	l.written[header.Name] = true
	l.content.Grow(int(header.Size) + 4096)
	must(l.t, l.archive.WriteHeader(&header))
	_, err := io.CopyN(l.archive, data, header.Size)
	must(l.t, err)
}

func (l *layer) write(name string, data []byte) {
	l.add(tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}, bytes.NewReader(data))
}

func (l *layer) link(name, target string) {
	l.add(tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777}, nil)
}

func (l *layer) copy(name, source string) {
	file, err := os.Open(source)
	must(l.t, err)
	defer file.Close()
	info, err := file.Stat()
	must(l.t, err)
	l.add(tar.Header{Name: name, Mode: 0o755, Size: info.Size()}, file)
}

// tool copies a static program from below .tools.
func (l *layer) tool(name, source string) { l.copy(name, Tool(l.t, source)) }

// install copies programs and their libraries to the paths that they have here, where they find each other.
func (l *layer) install(programs ...string) {
	for _, program := range programs {
		l.copy(program, program)
		l.link("/usr/local/bin/"+filepath.Base(program), program)
		libraries, err := exec.Command("ldd", program).Output()
		must(l.t, err)
		for _, match := range libraryPattern.FindAllSubmatch(libraries, -1) {
			l.copy(string(match[1]), string(match[1]))
		}
	}
}

// keep copies the files and folders that match to the paths that they have here.
func (l *layer) keep(patterns ...string) {
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		must(l.t, err)
		for _, match := range matches {
			must(l.t, filepath.WalkDir(match, func(name string, _ fs.DirEntry, err error) error {
				if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
					l.copy(name, name)
				}
				return err
			}))
		}
	}
}
