package kubeconfig

import (
	"bytes"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/textfile"
)

// Add puts the clusters, users and contexts of addition into the file at path, in place of those with their names.
// A new file gets addition's current context; an existing one keeps its own.
func Add(path string, addition *clientcmdapi.Config) error {
	if err := rewrite(path, func(old []byte) ([]byte, error) { return merge(old, addition) }); err != nil {
		return fault.New(path, "cannot add a context: %w", err)
	}
	return nil
}

func merge(old []byte, addition *clientcmdapi.Config) ([]byte, error) {
	encoded, err := clientcmd.Write(*addition)
	if err != nil || len(bytes.TrimSpace(old)) == 0 {
		return encoded, err
	}
	if _, err := clientcmd.Load(old); err != nil {
		return nil, err
	}
	var entries struct{ Clusters, Contexts, Users []yaml.Node }
	if err := yaml.Unmarshal(encoded, &entries); err != nil {
		return nil, err
	}
	text := textfile.Normalize(old)
	for _, section := range []struct {
		key   string
		items []yaml.Node
	}{{"clusters", entries.Clusters}, {"contexts", entries.Contexts}, {"users", entries.Users}} {
		for _, item := range section.items {
			if text, err = put(text, section.key, &item); err != nil {
				return nil, err
			}
		}
	}
	return finish(text, old)
}

// put sets one named item of a list.
func put(text []byte, key string, item *yaml.Node) ([]byte, error) {
	s, err := findSection(text, key)
	if err != nil {
		return nil, err
	}
	var wanted, held any
	if err := item.Decode(&wanted); err != nil {
		return nil, err
	}
	encoded, err := sigsyaml.Marshal([]any{wanted})
	switch {
	case err != nil:
		return nil, err
	case s.at < 0:
		return s.replace(len(s.lines), len(s.lines), key+":\n"+string(encoded)), nil
	case len(s.value.Content) == 0:
		return s.replace(s.at, s.at+1, key+":\n"+string(encoded)), nil
	}
	_, name := field(item, "name")
	existing, start, end := s.item(name.Value)
	if existing == nil {
		start, end = s.value.Line-1, s.value.Line-1
	} else if existing.Decode(&held) == nil && reflect.DeepEqual(held, wanted) {
		return text, nil
	}
	indent := strings.Repeat(" ", s.value.Column-1)
	return s.replace(start, end, indent+strings.ReplaceAll(strings.TrimSuffix(string(encoded), "\n"), "\n", "\n"+indent)+"\n"), nil
}
