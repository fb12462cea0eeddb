package kubeconfig

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func TestRemoveUndoesAdd(t *testing.T) {
	const mine = "# my clusters\ncurrent-context: mine # careful\nclusters:\n  - name: c # the old one\n    cluster: {server: 'https://c'}\n" +
		"contexts:\n# the one I use\n- name: mine\n  context: {cluster: c}\nusers:\n- name: me\n# the end\n"
	for _, old := range []string{mine, strings.ReplaceAll(mine, "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "config")
		if err := errors.Join(os.WriteFile(path, []byte(old), 0o600), Add(path, addition), Remove(path, "new"), Remove(path, "new")); err != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile(path); string(text) != old {
			t.Errorf("got:\n%s", text)
		}
	}
}

func TestRemoveTheCurrentContext(t *testing.T) {
	for old, keeps := range map[string]string{
		"current-context: new # careful\ncontexts:\n-\n  name: new\n  context: {cluster: new}\n- name: mine\n": "# careful",
		`{"current-context": "new", "contexts": [{"name": "mine"}, {"name": "new", "context": {}}]}`:           "mine",
	} {
		text, err := without([]byte(old), "new")
		if err != nil {
			t.Fatal(err)
		}
		if config, _ := clientcmd.Load(text); len(config.Contexts) != 1 || strings.Contains(string(text), "new") || !strings.Contains(string(text), keeps) {
			t.Errorf("got:\n%s", text)
		}
	}
}

func TestRemoveMakesNoFile(t *testing.T) {
	folder := filepath.Join(t.TempDir(), ".kube")
	err := Remove(filepath.Join(folder, "config"), "new")
	if _, missing := os.Stat(folder); err != nil || missing == nil {
		t.Errorf("%v, %v", err, missing)
	}
}
