package testenv

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/object"
)

// ParseObject reads an object, or a part of one, from YAML. Whole numbers become int64, as in a rendered object.
func ParseObject(t testing.TB, text string) *object.Object {
	t.Helper()
	o := object.New("", nil)
	raw, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(raw, &o.Object)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return o
}
