package convert

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
)

// newestMinor is the newest Kubernetes whose removals are known.
const newestMinor = 37

// Target is the Kubernetes that objects are converted for.
type Target struct {
	minor int
	// groupVersions is what a cluster said that it serves, or nil if none was asked.
	groupVersions map[string]bool
}

// ForVersion returns a Kubernetes such as "1.30" or "v1.30.2" with its default APIs. Empty is the newest known.
func ForVersion(kubeVersion string) (Target, error) {
	if kubeVersion == "" {
		return Target{minor: newestMinor}, nil
	}
	parsed, err := version.ParseGeneric(kubeVersion)
	if err != nil || parsed.Major() != 1 {
		return Target{}, fault.New("", "%q is not a version of Kubernetes", kubeVersion).WithCure("Write it like 1.%d.", newestMinor)
	}
	return Target{minor: int(parsed.Minor())}, nil //nolint:gosec // a minor version is small
}

// ForCluster asks a cluster no more than objects call for: nothing if none is in an old version, else its
// version, and its API groups only if that leaves a doubt.
func ForCluster(ctx context.Context, config *rest.Config, objects []*object.Object) (Target, error) {
	if !Needed(objects) {
		return ForVersion("")
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Target{}, err
	}
	var info apiversion.Info
	if err := getJSON(ctx, client.RESTClient(), "/version", &info); err != nil {
		return Target{}, err
	}
	if info.EmulationMinor != "" {
		info.GitVersion = "1." + info.EmulationMinor
	}
	target, err := ForVersion(info.GitVersion)
	if err != nil || !slices.ContainsFunc(objects, target.inDoubt) {
		return target, err
	}
	var groups metav1.APIGroupList
	if err := getJSON(ctx, client.RESTClient(), "/apis", &groups); err != nil {
		return Target{}, err
	}
	target.groupVersions = map[string]bool{}
	for _, groupVersion := range metav1.ExtractGroupVersions(&groups) {
		target.groupVersions[groupVersion] = true
	}
	return target, nil
}

func getJSON(ctx context.Context, client rest.Interface, path string, into any) error {
	body, err := client.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("cannot learn which API versions the cluster serves: %w", err)
	}
	return nil
}

// inDoubt reports whether o is in an old version that this Kubernetes can have switched on or off.
func (t Target) inDoubt(o *object.Object) bool {
	r, old := removals[o.GroupVersionKind()]
	return old && t.minor < r.gone
}

// serves is true for any kind that is not known to be old.
func (t Target) serves(kind schema.GroupVersionKind) bool {
	r, old := removals[kind]
	switch {
	case !old:
		return true
	case t.minor >= r.gone:
		return false
	case t.groupVersions != nil:
		return t.groupVersions[kind.GroupVersion().String()] || !t.groupVersions[r.successor]
	}
	return r.optional == 0 || t.minor < r.optional
}
