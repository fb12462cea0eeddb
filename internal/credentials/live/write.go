package live

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// Push is a write of only the credentials, for a cluster whose other objects a GitOps engine applies.
type Push struct {
	Client *kube.Client
	AppID  string
	// Secrets hold the credentials, and Objects has the workloads that read them. All name their namespace.
	Secrets, Objects []*object.Object
	// Adopt takes over Secrets that someone else made.
	Adopt bool
}

// Pushed is what a Push changed.
type Pushed struct {
	Written   []object.ID `json:"written"`
	Restarted []object.ID `json:"restarted"`
}

// Stale returns the Secrets that differ from the cluster's.
func (p Push) Stale(ctx context.Context) ([]*object.Object, error) {
	var stale []*object.Object
	var faults fault.List
	for _, secret := range p.Secrets {
		current, err := kube.GetAs[encodedSecret](ctx, p.Client, kube.Secrets, secret.ID())
		switch {
		case err != nil:
			return nil, err
		case current == nil:
			stale = append(stale, secret)
		case current.Labels[object.AppLabel] != p.AppID && !p.Adopt:
			faults.Add(fault.New(secret.ID().String(), "belongs to someone else").
				WithCure("Take it over, with its values, by `kfctl credentials apply --adopt`."))
		case current.Labels[object.AppLabel] != p.AppID || current.lacks(secret):
			stale = append(stale, secret)
		}
	}
	return stale, faults.Err()
}

// encodedSecret keeps its values in base64, as a rendered Secret has them.
type encodedSecret struct {
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string]string `json:"data"`
}

func (s *encodedSecret) lacks(rendered *object.Object) bool {
	for key, value := range credentials.Data(rendered) {
		if current, has := s.Data[key]; !has || current != value {
			return true
		}
	}
	return false
}

// Run writes the stale Secrets, making their namespaces, and restarts the workloads that have old values.
func (p Push) Run(ctx context.Context, stale []*object.Object) (*Pushed, error) {
	result := &Pushed{Written: []object.ID{}, Restarted: []object.ID{}}
	for _, secret := range stale {
		if err := p.write(ctx, secret); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", secret.ID(), err)
		}
		result.Written = append(result.Written, secret.ID())
	}
	for _, o := range p.Objects {
		restarted, err := p.restart(ctx, o)
		if err != nil {
			return nil, fmt.Errorf("cannot restart %s: %w", o.ID(), err)
		}
		if restarted {
			result.Restarted = append(result.Restarted, o.ID())
		}
	}
	return result, nil
}

func (p Push) write(ctx context.Context, secret *object.Object) error {
	secret = secret.Clone()
	edit.Map(secret.Object, "metadata", "labels")[object.AppLabel] = p.AppID
	id := object.NewID(object.Namespace, "", secret.GetNamespace())
	namespace, err := p.Client.Get(ctx, kube.Namespaces, id)
	if err == nil && namespace == nil {
		_, err = p.Client.Apply(ctx, kube.Write{Resource: kube.Namespaces, ID: id}, corev1apply.Namespace(id.Name))
	}
	if err == nil {
		_, err = p.Client.Apply(ctx, kube.Write{Resource: kube.Secrets, ID: secret.ID()}, secret.Object)
	}
	return err
}

// workload is the part that Deployments, StatefulSets and DaemonSets share.
type workload[Template any] struct {
	Spec struct {
		Template Template `json:"template"`
	} `json:"spec"`
}

// restart gives a running workload the annotation that a whole apply would give it.
func (p Push) restart(ctx context.Context, o *object.Object) (bool, error) {
	want := edit.Text(o.Object, "spec", "template", "metadata", "annotations", credentials.RestartAnnotation)
	resource, served := p.Client.Catalog.Kind(o.ID().GroupKind())
	if want == "" || !served || resource.Group != "apps" {
		return false, nil
	}
	current, err := kube.GetAs[workload[corev1.PodTemplateSpec]](ctx, p.Client, resource, o.ID())
	if current == nil || current.Spec.Template.Annotations[credentials.RestartAnnotation] == want {
		return false, err
	}
	var patch workload[*corev1apply.PodTemplateSpecApplyConfiguration]
	patch.Spec.Template = corev1apply.PodTemplateSpec().WithAnnotations(map[string]string{credentials.RestartAnnotation: want})
	_, err = p.Client.Merge(ctx, kube.Write{Resource: resource, ID: o.ID()}, patch)
	return err == nil, err
}
