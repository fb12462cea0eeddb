package source

import (
	"bytes"
	"os"
	"sync"
)

// Handle lets another kfctl process open content that this one has fetched and verified.
type Handle struct {
	Path, Key, Digest, Label string
	// Volume and BaseDir are set for the local disk. Anything else is a pack, in File or in Data.
	Volume, BaseDir string
	File            string
	Data            []byte
}

// Handle returns what another process needs to open c.
func (c *Content) Handle() Handle {
	h := Handle{Path: c.Path, Key: c.Key, Digest: c.Digest, Label: c.label, Volume: c.volume, BaseDir: c.baseDir}
	if t, ok := c.FS.(*tree); ok {
		h.File, h.Data = t.file, t.data
	}
	return h
}

// openPacks holds the trees that handles have named, by file, since many inputs share one source.
var openPacks sync.Map

// Open returns the content that h stands for.
func (h Handle) Open() (*Content, error) {
	c := &Content{Path: h.Path, Key: h.Key, Digest: h.Digest, label: h.Label, volume: h.Volume, baseDir: h.BaseDir}
	var err error
	switch known, isOpen := openPacks.Load(h.File); {
	case c.IsLocal():
		c.FS = os.DirFS(h.Volume)
	case h.File == "":
		c.FS, err = newTree(bytes.NewReader(h.Data), int64(len(h.Data)))
	case isOpen:
		c.FS = known.(*tree)
	default:
		c.FS, err = openTree(h.File, h.Digest)
		if err == nil {
			openPacks.Store(h.File, c.FS)
		}
	}
	if err != nil {
		return nil, describe(h.Label, err)
	}
	return c, nil
}
