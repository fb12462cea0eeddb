package oracle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const (
	pvcKind     = "PersistentVolumeClaim"
	volumeKind  = "PersistentVolume"
	crdKind     = "CustomResourceDefinition"
	webhookKind = "ValidatingWebhookConfiguration"
)

var kinds = map[string]struct {
	apiVersion, resource string
	namespaced           bool
}{
	"Namespace":               {"v1", "namespaces", false},
	"ConfigMap":               {"v1", "configmaps", true},
	"Secret":                  {"v1", "secrets", true},
	"Service":                 {"v1", "services", true},
	"ServiceAccount":          {"v1", "serviceaccounts", true},
	"Pod":                     {"v1", "pods", true},
	"LimitRange":              {"v1", "limitranges", true},
	"ResourceQuota":           {"v1", "resourcequotas", true},
	pvcKind:                   {"v1", "persistentvolumeclaims", true},
	volumeKind:                {"v1", "persistentvolumes", false},
	"Deployment":              {"apps/v1", "deployments", true},
	"StatefulSet":             {"apps/v1", "statefulsets", true},
	"DaemonSet":               {"apps/v1", "daemonsets", true},
	"Job":                     {"batch/v1", "jobs", true},
	"HorizontalPodAutoscaler": {"autoscaling/v2", "horizontalpodautoscalers", true},
	"NetworkPolicy":           {"networking.k8s.io/v1", "networkpolicies", true},
	"StorageClass":            {"storage.k8s.io/v1", "storageclasses", false},
	"ClusterRole":             {"rbac.authorization.k8s.io/v1", "clusterroles", false},
	crdKind:                   {"apiextensions.k8s.io/v1", "customresourcedefinitions", false},
	webhookKind:               {"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", false},
	"Profile":                 {"kubeflow.org/v1", "profiles", false},
	"Widget":                  {"SITE.example.com/v1", "widgets", true},
	"Model":                   {"SITE.example.com/v2", "models", false},
}

// ref names an object of a site, which has one namespace.
type ref struct{ Kind, Name string }

func (r ref) String() string { return r.Kind + " " + r.Name }

// object is absent if it holds nil.
type object struct{ *unstructured.Unstructured }

func (o object) ref() ref     { return ref{o.GetKind(), o.GetName()} }
func (o object) exists() bool { return o.Unstructured != nil }
func (o object) alive() bool  { return o.exists() && o.GetDeletionTimestamp() == nil }

func (o object) at(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

func (o object) text(path string) string {
	text, _ := o.at(path).(string)
	return text
}

func (o object) number(path string) int64 {
	number, _ := o.at(path).(int64)
	return number
}

// condition returns the status of a condition, or "".
func (o object) condition(name string) string {
	conditions, _ := o.at("status.conditions").([]any)
	for _, c := range conditions {
		if fields := c.(map[string]any); fields["type"] == name {
			return fields["status"].(string)
		}
	}
	return ""
}

func (o object) isWorkload() bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod"}, o.GetKind())
}

// needs returns what a workload's pods cannot start without, and which of those they read as variables.
func (o object) needs() (all, variables []ref) {
	fields, _ := o.at("spec.template.spec").(map[string]any)
	if o.GetKind() == "Pod" {
		fields, _ = o.at("spec").(map[string]any)
	}
	var pod corev1.PodSpec
	must(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod))
	for _, c := range pod.Containers {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				variables = append(variables, ref{"Secret", from.SecretRef.Name})
			} else {
				variables = append(variables, ref{"ConfigMap", from.ConfigMapRef.Name})
			}
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil {
				variables = append(variables, ref{"Secret", env.ValueFrom.SecretKeyRef.Name})
			}
		}
	}
	all = slices.Clone(variables)
	for _, v := range pod.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			all = append(all, ref{pvcKind, v.PersistentVolumeClaim.ClaimName})
		case v.Secret != nil:
			all = append(all, ref{"Secret", v.Secret.SecretName})
		case v.Projected != nil && v.Projected.Sources[0].Secret != nil:
			all = append(all, ref{"Secret", v.Projected.Sources[0].Secret.Name})
		}
	}
	if pod.ServiceAccountName != "" && pod.ServiceAccountName != "default" {
		all = append(all, ref{"ServiceAccount", pod.ServiceAccountName})
	}
	return all, variables
}

// snapshot is a site's part of the cluster.
type snapshot map[ref]object

func (n snapshot) ofKind(kind string) (objects []object) {
	for r, o := range n {
		if r.Kind == kind {
			objects = append(objects, o)
		}
	}
	return objects
}

func (n snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(n, other, func(a, b object) bool { return a.GetResourceVersion() == b.GetResourceVersion() })
}

// served returns a kind's resource. For a custom one it takes the version that the snapshot's CRD stores.
func (s *site) served(n snapshot, kind string) schema.GroupVersionResource {
	known := kinds[kind]
	version := schema.FromAPIVersionAndKind(s.expand(known.apiVersion), kind).GroupVersion()
	resource := version.WithResource(known.resource)
	if crd := n[ref{crdKind, resource.GroupResource().String()}]; crd.exists() {
		for _, version := range crd.at("spec.versions").([]any) {
			if fields := version.(map[string]any); fields["storage"] == true {
				resource.Version = fields["name"].(string)
			}
		}
	}
	return resource
}

func (s *site) resource(n snapshot, kind string) dynamic.ResourceInterface {
	if kinds[kind].namespaced {
		return s.client.Resource(s.served(n, kind)).Namespace(s.name)
	}
	return s.client.Resource(s.served(n, kind))
}

// read takes a snapshot of all the kinds that the site has ever had.
func (s *site) read() snapshot {
	first, second := map[ref]bool{{Kind: "Pod"}: true, {Kind: pvcKind}: true}, map[ref]bool{}
	for r := range s.known {
		if kinds[r.Kind].namespaced {
			r.Name = ""
		}
		if r.Kind == "Widget" || r.Kind == "Model" {
			second[r] = true
		} else {
			first[r] = true
		}
	}
	n := s.fetch(nil, first)
	for _, pvc := range n.ofKind(pvcKind) {
		if name := pvc.text("spec.volumeName"); name != "" {
			second[ref{volumeKind, name}] = true
		}
	}
	maps.Copy(n, s.fetch(n, second))
	return n
}

// fetch reads objects in parallel. A ref with no name stands for all of its kind.
func (s *site) fetch(crds snapshot, refs map[ref]bool) snapshot {
	var group errgroup.Group
	var mu sync.Mutex
	found := snapshot{}
	for r := range refs {
		var options metav1.ListOptions
		if r.Name != "" {
			options.FieldSelector = "metadata.name=" + r.Name
		}
		group.Go(func() error {
			list, err := s.resource(crds, r.Kind).List(context.Background(), options)
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for _, item := range list.Items {
				found[ref{r.Kind, item.GetName()}] = object{&item}
			}
			return nil
		})
	}
	must(group.Wait())
	return found
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	must(err)
	return string(text)
}
