package kubeconfig

import (
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/textfile"
)

// Remove takes a context, and the cluster and user of the same name, out of the file at path, if it is there.
func Remove(path, name string) error {
	if err := rewrite(path, func(old []byte) ([]byte, error) { return without(old, name) }); err != nil {
		return fault.New(path, "cannot remove the context %s: %w", name, err)
	}
	return nil
}

func without(old []byte, name string) ([]byte, error) {
	config, err := clientcmd.Load(old)
	if err != nil || config.Contexts[name] == nil {
		return old, err
	}
	text := textfile.Normalize(old)
	for _, key := range []string{"clusters", "contexts", "users", "current-context"} {
		s, err := findSection(text, key)
		if err != nil {
			return nil, err
		}
		if item, start, end := s.item(name); item != nil {
			text = s.replace(start, end, "")
		} else if s.value.Value == name {
			text = s.replace(s.at, s.value.Line, strings.TrimSpace(key+`: "" `+s.value.LineComment)+"\n")
		}
	}
	return finish(text, old)
}
