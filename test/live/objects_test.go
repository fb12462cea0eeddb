//go:build live && linux

package live

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
)

const profileAPI = "kubeflow.org/v1"

// objects returns the UID of everything in the cluster but Events, by "Kind.group namespace/name".
func (a *app) objects(t *testing.T) map[string]types.UID { return a.labelled(t, "") }

func (a *app) labelled(t *testing.T, selector string) map[string]types.UID {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(a.Admin).ServerPreferredResources()
	must(t, err)
	client, uids := metadata.NewForConfigOrDie(a.Admin), map[string]types.UID{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		must(t, err)
		for _, r := range list.APIResources {
			if r.Kind == "Event" {
				continue
			}
			found, err := client.Resource(version.WithResource(r.Name)).
				List(t.Context(), metav1.ListOptions{LabelSelector: selector})
			must(t, err)
			for _, o := range found.Items {
				kind := version.WithKind(r.Kind).GroupKind()
				uids[fmt.Sprint(kind, " ", strings.TrimPrefix(o.Namespace+"/"+o.Name, "/"))] = o.UID
			}
		}
	}
	return uids
}

// checkOnly gives the garbage collector and the volumes' provisioner a moment to finish.
func (a *app) checkOnly(t *testing.T, before map[string]types.UID) {
	for deadline := time.Now().Add(45 * time.Second); ; time.Sleep(time.Second) {
		left := a.objects(t)
		maps.DeleteFunc(left, func(name string, _ types.UID) bool { return before[name] != "" })
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("left behind:\n%s", strings.Join(slices.Sorted(maps.Keys(left)), "\n"))
			return
		}
	}
}

// checkUIDs fails if an object that kfctl manages now has replaced one of the same name, or if most are new.
func (a *app) checkUIDs(t *testing.T, before map[string]types.UID, replaceable ...string) {
	managed, kept := a.labelled(t, "kfctl/app"), 0
	for name, uid := range managed {
		if before[name] == uid {
			kept++
		} else if before[name] != "" && !slices.Contains(replaceable, name) {
			t.Errorf("%s has a new UID", name)
		}
	}
	if kept <= len(managed)/2 {
		t.Errorf("only %d of %d objects were there before", kept, len(managed))
	}
}
