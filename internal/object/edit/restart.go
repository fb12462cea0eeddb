package edit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/kfctl/kfctl/internal/object"
)

// Digest returns a short, stable digest of JSON values.
func Digest(values ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(values) // Objects hold only JSON types.
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// RestartOnChange annotates the pods that use any of the given ConfigMaps, Secrets or ServiceAccounts with a digest of
// their versions, so that a new version rolls them. All other workloads stay exactly as they are.
func RestartOnChange(objects []*object.Object, annotation string, versions map[object.ID]string) {
	if len(versions) == 0 {
		return
	}
	for _, o := range objects {
		// The pods of other kinds cannot be changed, or read their input afresh on each run.
		if kind := o.ID().GroupKind(); kind != object.Deployment && kind != object.StatefulSet && kind != object.DaemonSet {
			continue
		}
		var read []string
		serviceAccount := slices.DeleteFunc(o.Needs(), func(need object.Need) bool {
			return need.Via != object.ViaServiceAccount
		})
		for _, ref := range append(References(o), serviceAccount...) {
			if version, ok := versions[ref.ID]; ok {
				read = append(read, ref.Name+"="+version)
			}
		}
		slices.Sort(read)
		if len(read) > 0 {
			Map(o.Object, "spec", "template", "metadata", "annotations")[annotation] = Digest(slices.Compact(read))
		}
	}
}
