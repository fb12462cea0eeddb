package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func named(name string) *clientcmdapi.Config {
	return &clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: "no: yes"}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://new"}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: "t"}},
	}
}

const mine = `current-context: mine # careful
clusters: [{name: c, cluster: {server: "https://c", certificate-authority: ca.pem}}]
contexts: [{name: mine, context: {cluster: c, extensions: [{name: tool, extension: {a: b}}]}}]
users: null
`

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) *clientcmdapi.Config {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestRemoveUndoesAdd(t *testing.T) {
	for _, text := range []string{mine, strings.ReplaceAll(mine, "\n", "\r\n"), `{"current-context": "mine"}`} {
		path := fileWith(t, text)
		before := read(t, path)
		if err := Add(path, named("new")); err != nil {
			t.Fatal(err)
		}
		got := read(t, path)
		if got.CurrentContext != "mine" || got.Contexts["new"].Namespace != "no: yes" || got.AuthInfos["new"].Token != "t" {
			t.Errorf("got %+v", got)
		}
		if err := errors.Join(Remove(path, "new"), Remove(path, "new")); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(before, read(t, path)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestNewFileGetsAndLosesItsCurrentContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".kube", "config")
	err := Remove(path, "new")
	if _, missing := os.Stat(filepath.Dir(path)); err != nil || missing == nil {
		t.Errorf("a removal made the folder: %v", err)
	}
	if err := Add(path, named("new")); err != nil || read(t, path).CurrentContext != "new" {
		t.Errorf("%v: %+v", err, read(t, path))
	}
	if err := Remove(path, "new"); err != nil || !clientcmdapi.IsConfigEmpty(read(t, path)) {
		t.Errorf("%v: %+v", err, read(t, path))
	}
}

func TestEditThatChangesNothingKeepsTheText(t *testing.T) {
	path := fileWith(t, mine)
	err := Add(path, read(t, path))
	if text, _ := os.ReadFile(path); err != nil || string(text) != mine {
		t.Errorf("%v:\n%s", err, text)
	}
}

func TestEditsAtOneTimeAllCount(t *testing.T) {
	path := fileWith(t, mine)
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error { return Add(path, named(fmt.Sprint(i))) })
	}
	if err := group.Wait(); err != nil || len(read(t, path).Contexts) != 9 {
		t.Errorf("%v: %+v", err, read(t, path).Contexts)
	}
}

func TestLockIsThatOfClientcmd(t *testing.T) {
	path := fileWith(t, mine)
	if err := lock(path); err != nil {
		t.Fatal(err)
	}
	if err := clientcmd.ModifyConfig(Rules(path), *named("other"), false); !errors.Is(err, os.ErrExist) {
		t.Errorf("clientcmd gave %v", err)
	}
	defer func(usual time.Duration) { lockPatience = usual }(lockPatience)
	lockPatience = time.Millisecond
	if err := Add(path, named("new")); err == nil || !strings.Contains(err.Error(), "remove "+path+".lock") {
		t.Errorf("got %v", err)
	}
}
