// Package kubeconfig edits the user's kubeconfig, and leaves the rest of the file as it was.
package kubeconfig

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kfctl/kfctl/internal/textfile"
)

// Rules finds the user's kubeconfig as kubectl does. Explicit is the --kubeconfig flag.
func Rules(explicit string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Reading must not move the user's files.
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = explicit, nil, false
	return rules
}

// rewrite passes a file's text, which is empty if there is no file, through change.
func rewrite(path string, change func([]byte) ([]byte, error)) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	updated, err := change(old)
	if err != nil || bytes.Equal(old, updated) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return textfile.Write(path, updated, mode)
}

// finish gives edited text the line ends that old had, and checks that it is still a kubeconfig.
func finish(text, old []byte) ([]byte, error) {
	if bytes.Contains(old, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	_, err := clientcmd.Load(text)
	return text, err
}
