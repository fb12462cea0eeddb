package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kfctl/kfctl/internal/object"
)

// Tidy removes what API servers used to pass over and server-side apply rejects, and notes what that was:
// fields that the kind does not have, and all but the last of a list's entries with one key, such as a variable's name.
// Of a custom object only the metadata is looked at.
func Tidy(o *object.Object) {
	var dropped []string
	kind := o.GroupVersionKind()
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind(object.CRD.Kind) {
		dropUnknown(o.Object, reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), "", &dropped)
	} else if goType, builtIn := scheme.Scheme.AllKnownTypes()[kind]; builtIn {
		dropUnknown(o.Object, goType, "", &dropped)
	} else {
		dropUnknown(o.Object["metadata"], reflect.TypeFor[metav1.ObjectMeta](), ".metadata", &dropped)
	}
	if len(dropped) == 0 {
		return
	}
	slices.Sort(dropped)
	dropped = slices.Compact(dropped)
	const shown = 3
	if more := len(dropped) - shown; more > 0 {
		dropped = append(dropped[:shown], fmt.Sprintf("and %d more", more))
	}
	o.Notes = append(o.Notes, "dropped what Kubernetes used to ignore: "+strings.Join(dropped, ", "))
}

var (
	unmarshaler = reflect.TypeFor[json.Unmarshaler]()
	// schemaHolders decode themselves, but hold a schema whenever they hold an object.
	schemaHolders = []reflect.Type{
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray](), reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool](),
	}
)

func dropUnknown(value any, goType reflect.Type, path string, dropped *[]string) {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if slices.Contains(schemaHolders, goType) {
		goType = reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()
	}
	if reflect.PointerTo(goType).Implements(unmarshaler) {
		return
	}
	switch content := asFields(value); goType.Kind() { //nolint:exhaustive // scalars have no fields
	case reflect.Slice:
		items, _ := value.([]any)
		for _, item := range items {
			dropUnknown(item, goType.Elem(), path+"[]", dropped)
		}
	case reflect.Map:
		for key, member := range content {
			dropUnknown(member, goType.Elem(), path+"."+key, dropped)
		}
	case reflect.Struct:
		known := jsonFields(goType)
		for key := range content {
			field, ok := known[key]
			if !ok {
				delete(content, key)
				*dropped = append(*dropped, (path + "." + key)[1:])
				continue
			}
			if mergeKey := field.Tag.Get("patchMergeKey"); mergeKey != "" {
				dropRepeated(content, key, mergeKey, dropped)
			}
			dropUnknown(content[key], field.Type, path+"."+key, dropped)
		}
	}
}

// dropRepeated keeps the last value of an entry, at the place of the first, where later entries may refer to it.
func dropRepeated(content fields, list, mergeKey string, dropped *[]string) {
	places := map[string]int{}
	var kept []any
	for _, item := range content.list(list) {
		entry := asFields(item)
		// One port number can serve two protocols, and one topology two kinds of constraint.
		key := fmt.Sprint(entry[mergeKey], cmp.Or(entry.text("protocol"), "TCP"), entry["whenUnsatisfiable"])
		if at, repeated := places[key]; repeated && entry[mergeKey] != nil {
			kept[at] = item
			*dropped = append(*dropped, fmt.Sprintf("a repeat of %v in %s", entry[mergeKey], list))
			continue
		}
		places[key] = len(kept)
		kept = append(kept, item)
	}
	if kept != nil {
		content[list] = kept
	}
}

var jsonFieldsByType sync.Map

// jsonFields returns a struct's fields by their JSON names.
func jsonFields(goType reflect.Type) map[string]reflect.StructField {
	if cached, ok := jsonFieldsByType.Load(goType); ok {
		return cached.(map[string]reflect.StructField) //nolint:forcetypeassert // nothing else is stored
	}
	known := map[string]reflect.StructField{}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" || !field.Anonymous {
			known[name] = field
			continue
		}
		maps.Copy(known, jsonFields(field.Type))
	}
	jsonFieldsByType.Store(goType, known)
	return known
}
