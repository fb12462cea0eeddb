package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/textfile"
)

// inMirror returns where the mirror keeps a path and how to read it, or no opener if no mirror may be used.
func (f *Fetcher) inMirror(mirrorPath string) (place string, open opener) {
	mirror := f.options.Mirror
	if strings.HasPrefix(mirror, "http://") || strings.HasPrefix(mirror, "https://") {
		if f.options.Offline {
			return "", nil
		}
		address := strings.TrimRight(mirror, "/") + (&url.URL{Path: "/" + mirrorPath}).EscapedPath()
		return address, f.urlOpener(address)
	}
	folder, err := parseLocal(mirror)
	if mirror == "" || err != nil {
		return "", nil
	}
	if place, err = fileInMirror(folder.local, mirrorPath); err != nil {
		return "", nil
	}
	return place, fileOpener(place)
}

func fileInMirror(dir, mirrorPath string) (string, error) {
	if filepath.Separator == '\\' {
		mirrorPath = strings.NewReplacer(":", "_", `\`, "_").Replace(mirrorPath)
	}
	return filepath.Abs(filepath.Join(dir, filepath.FromSlash(mirrorPath)))
}

// Mirrored is a source that was written to a mirror folder. It is for showing, and so has no token in it.
type Mirrored struct {
	Source string `json:"source"`
	Digest string `json:"digest"`
	// Path is relative to the folder.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// WriteMirror writes every source fetched so far into dir, from where it is fetched with the same digest.
func (f *Fetcher) WriteMirror(dir string) ([]Mirrored, error) {
	f.mutex.Lock()
	used := maps.Clone(f.used)
	f.mutex.Unlock()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	written, digestAt := []Mirrored{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(used)) {
		source := used[key]
		digest := source.tree.digest
		if other, taken := digestAt[source.mirrorPath]; taken && other != digest {
			return nil, fault.New(Redact(key), "another source with other content has the same place in a mirror, %s",
				Redact(source.mirrorPath)).
				WithCure("use one address for both")
		}
		digestAt[source.mirrorPath] = digest
		var data bytes.Buffer
		name, err := fileInMirror(dir, source.mirrorPath)
		if err == nil {
			err = errors.Join(source.tree.export(&data), os.MkdirAll(filepath.Dir(name), 0o755))
		}
		if err == nil {
			err = textfile.Write(name, data.Bytes(), 0o644)
		}
		if err != nil {
			return nil, err
		}
		written = append(written, Mirrored{Source: Redact(key), Digest: digest,
			Path: Redact(source.mirrorPath), Bytes: int64(data.Len())})
	}
	return written, nil
}

// export writes a single file as it is, and anything else as a gzipped tar with one top folder.
func (t *tree) export(out io.Writer) error {
	if t.isSingle {
		return copyFile(out, t.zip.File[0], nil)
	}
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, f := range t.zip.File {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: "source/" + f.Name, Mode: 0o644,
			Size: int64(f.UncompressedSize64), Linkname: t.links[f.Name]}
		if isLink(f) {
			header.Typeflag = tar.TypeSymlink
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if err := copyFile(archive, f, nil); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
