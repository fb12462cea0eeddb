// Package inventory records in the cluster what an app has put there, and keeps two runs apart.
package inventory

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kfctl/kfctl/internal/object"
)

const (
	// formatVersion is the newest format that this release reads, and the one that it writes.
	formatVersion = 1
	// maxStored leaves room for metadata under a ConfigMap's 1 MiB.
	maxStored   = 1000 << 10
	maxUnpacked = 64 << 20
)

// Entry is one object of the app.
type Entry struct {
	object.ID
	Component string `json:"component,omitempty"`
	// UID and Seal are from the last apply that was recorded. No seal means that the object must be sent.
	UID  types.UID `json:"uid,omitempty"`
	Seal string    `json:"seal,omitempty"`
	// Data is kept unless the user asks.
	Data bool `json:"data,omitempty"`
	// Key marks a Secret used by a workload with a volume. It is kept as long as its component's claims.
	Key bool `json:"key,omitempty"`
	// Shared marks a namespace that existed before the app, or a ServiceAccount that a controller makes. It is never deleted.
	Shared bool `json:"shared,omitempty"`
	// PullSecrets are the names, with spaces between, that the app has added to a shared ServiceAccount.
	PullSecrets string `json:"pullSecrets,omitempty"`
	// Derived marks what a controller makes for one of our objects: a Certificate's Secret, a StatefulSet's claim.
	Derived bool `json:"derived,omitempty"`
	// Fleeting marks a Job that deletes itself when it has finished.
	Fleeting bool `json:"fleeting,omitempty"`
	// Restart marks a workload whose pods have yet to be restarted, because what they read as variables has changed.
	Restart bool `json:"restart,omitempty"`
	// Pruning marks an object that a run has set out to prune. It may be gone already.
	Pruning bool `json:"pruning,omitempty"`
	// Kept says why an object that the app no longer has is still there.
	Kept string `json:"kept,omitempty"`
}

// Inventory holds identities and hashes, and nothing derived from an object's secret values.
type Inventory struct {
	// Release is the newest release that a run has begun to apply.
	Release string
	// UpgradingFrom is the last release that was complete, while Release is not.
	UpgradingFrom string
	Entries       map[object.ID]Entry
}

type stored struct {
	Version       int     `json:"version"`
	Release       string  `json:"release,omitempty"`
	UpgradingFrom string  `json:"upgradingFrom,omitempty"`
	Objects       []Entry `json:"objects"`
}

// Sorted returns the entries in a stable order.
func (inv *Inventory) Sorted() []Entry {
	return slices.SortedFunc(maps.Values(inv.Entries), func(a, b Entry) int { return a.Compare(b.ID) })
}

// Clone returns a copy that can be edited.
func (inv *Inventory) Clone() *Inventory {
	clone := &Inventory{Release: inv.Release, UpgradingFrom: inv.UpgradingFrom, Entries: map[object.ID]Entry{}}
	maps.Copy(clone.Entries, inv.Entries)
	return clone
}

// Equal reports whether both would be stored alike.
func (inv *Inventory) Equal(other *Inventory) bool {
	return inv.Release == other.Release && inv.UpgradingFrom == other.UpgradingFrom && maps.Equal(inv.Entries, other.Entries)
}

// Installed reports whether the app has more in the cluster than what was kept.
func (inv *Inventory) Installed() bool {
	for _, entry := range inv.Entries {
		if entry.Kept == "" {
			return true
		}
	}
	return false
}

// Encode returns the inventory as gzipped JSON.
func (inv *Inventory) Encode() ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := json.NewEncoder(zipper).Encode(stored{formatVersion, inv.Release, inv.UpgradingFrom, inv.Sorted()}); err != nil {
		return nil, err
	}
	if err := zipper.Close(); err != nil {
		return nil, err
	}
	if packed.Len() > maxStored {
		return nil, fmt.Errorf("%d objects are more than one inventory holds; split the app in two", len(inv.Entries))
	}
	return packed.Bytes(), nil
}

// newerFormat is the error for an inventory that a later kfctl wrote.
type newerFormat int

func (n newerFormat) Error() string {
	return fmt.Sprintf("it has format %d, and this kfctl reads up to %d", int(n), formatVersion)
}

// Decode reads what Encode wrote.
func Decode(packed []byte) (*Inventory, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(unzipper, maxUnpacked))
	if err != nil {
		return nil, err
	}
	var s stored
	err = json.Unmarshal(text, &s)
	switch {
	case s.Version > formatVersion:
		return nil, newerFormat(s.Version)
	case err != nil:
		return nil, err
	case s.Version < 1:
		return nil, fmt.Errorf("it has no format version")
	}
	inv := &Inventory{Release: s.Release, UpgradingFrom: s.UpgradingFrom, Entries: make(map[object.ID]Entry, len(s.Objects))}
	for _, entry := range s.Objects {
		if entry.Kind == "" || entry.Name == "" {
			return nil, fmt.Errorf("an entry has no kind or no name")
		}
		inv.Entries[entry.ID] = entry
	}
	return inv, nil
}
