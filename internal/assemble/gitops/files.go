package gitops

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render/plain"
)

// Plain returns a file for each component, and no order.
func Plain(objects []*object.Object) (map[string][]byte, error) {
	groups := map[string][]*object.Object{}
	for _, o := range objects {
		groups[fileOf(o)] = append(groups[fileOf(o)], o)
	}
	return encode(groups)
}

func fileOf(o *object.Object) string { return app.Slug(o.Component) + ".yaml" }

func encode(groups map[string][]*object.Object) (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, objects := range groups {
		var text bytes.Buffer
		if err := plain.Encode(&text, objects); err != nil {
			return nil, err
		}
		files[name] = text.Bytes()
	}
	return files, nil
}

// withKustomizations gives each folder a kustomization of its own files, so that no engine picks up the folders below.
func withKustomizations(groups map[string][]*object.Object) (map[string][]byte, error) {
	files, err := encode(groups)
	if err != nil {
		return nil, err
	}
	listed := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		listed[path.Dir(name)] = append(listed[path.Dir(name)], path.Base(name))
	}
	for dir, resources := range listed {
		name := path.Join(dir, "kustomization.yaml")
		if files[name] != nil {
			return nil, fmt.Errorf("a component named kustomization would overwrite %s; rename it", name)
		}
		text, err := yaml.Marshal(types.Kustomization{TypeMeta: types.TypeMeta{APIVersion: types.KustomizationVersion, Kind: types.KustomizationKind}, Resources: resources})
		if err != nil {
			return nil, err
		}
		files[name] = text
	}
	return files, nil
}
