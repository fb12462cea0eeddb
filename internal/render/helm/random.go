package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
)

// markRandom marks as create-only the fields in which two renderings differ: passwords and certificates
// that Helm would look up in the cluster. It returns a digest of all that does not differ.
func (r Release) markRandom(objects, again []*object.Object) (digest string, err error) {
	if len(objects) != len(again) {
		return "", r.fault("it gives other objects each time that it is rendered").
			WithCure("set the values that it picks at random")
	}
	var faults fault.List
	stable, keepsData := sha256.New(), slices.ContainsFunc(objects, holdsData)
	for i, o := range objects {
		other := again[i]
		if isRun(o) && isHook(o) && o.GetName() != other.GetName() {
			template, _, _ := strings.Cut(path.Base(o.Origin.File), ".")
			name := r.Name + "-" + strings.ToLower(strings.ReplaceAll(template, "_", "-"))
			o.SetName(name)
			other.SetName(name)
		}
		if o.ID() != other.ID() {
			faults.Add(fault.New(o.Where(), "its name is different each time that the chart is rendered").
				WithCure("set the value that names it"))
			continue
		}
		o.FoldStringData()
		other.FoldStringData()
		var random []string
		text, _ := json.Marshal(compare(o.Object, other.Object, "", &random)) // JSON values always marshal
		stable.Write(text)
		if setCreateOnly(o, random...); len(random) > 0 && keepsData && o.ID().GroupKind() == object.Secret {
			o.Annotate(object.DataAnnotation, "true")
		}
	}
	return fmt.Sprintf("%.4x", stable.Sum(nil)), faults.Err()
}

func setCreateOnly(o *object.Object, pointers ...string) {
	if len(pointers) > 0 {
		text, _ := json.Marshal(pointers) // strings always marshal
		o.Annotate(object.CreateOnlyAnnotation, string(text))
	}
}

func holdsData(o *object.Object) bool {
	return o.ID().GroupKind() == object.Claim || o.Field("spec", "volumeClaimTemplates") != nil
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// compare returns what a and b have in common, and adds the JSON pointers of the rest to differences.
func compare(a, b any, pointer string, differences *[]string) any {
	if reflect.DeepEqual(a, b) {
		return a
	}
	switch one := a.(type) {
	case map[string]any:
		other, _ := b.(map[string]any)
		common := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(one)) {
			common[key] = compare(one[key], other[key], pointer+"/"+pointerEscaper.Replace(key), differences)
		}
		return common
	case []any:
		if other, _ := b.([]any); len(other) == len(one) {
			common := make([]any, len(one))
			for i := range one {
				common[i] = compare(one[i], other[i], pointer+"/"+strconv.Itoa(i), differences)
			}
			return common
		}
	}
	*differences = append(*differences, pointer)
	return nil
}
