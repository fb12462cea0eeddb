package graph

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kfctl/kfctl/internal/object"
)

// PodTemplate returns the pods that a workload makes, or nil for any other object.
func PodTemplate(o *object.Object) *corev1.PodTemplateSpec {
	path, isWorkload := o.PodTemplatePath()
	if !isWorkload {
		return nil
	}
	pod := &corev1.PodTemplateSpec{}
	// A template that does not decode is reported by the schema check.
	_ = o.Decode(pod, path...)
	return pod
}

// Use is a ConfigMap, Secret or claim that a pod reads.
type Use struct {
	object.ID
	Optional bool
	// Mounted is set for a volume, whose content kubelet keeps up to date.
	Mounted bool
}

// Uses lists what a pod in namespace mounts or takes its environment from.
func Uses(namespace string, pod *corev1.PodSpec) []Use {
	var uses []Use
	add := func(kind schema.GroupKind, name string, optional *bool) {
		uses = append(uses, Use{ID: object.NewID(kind, namespace, name), Optional: optional != nil && *optional})
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.Secret != nil:
			add(object.Secret, volume.Secret.SecretName, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			add(object.ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Optional)
		case volume.PersistentVolumeClaim != nil:
			add(object.Claim, volume.PersistentVolumeClaim.ClaimName, nil)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					add(object.Secret, source.Secret.Name, source.Secret.Optional)
				}
				if source.ConfigMap != nil {
					add(object.ConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
				}
			}
		}
	}
	for i := range uses {
		uses[i].Mounted = true
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for _, container := range containers {
			for _, from := range container.EnvFrom {
				if from.SecretRef != nil {
					add(object.Secret, from.SecretRef.Name, from.SecretRef.Optional)
				}
				if from.ConfigMapRef != nil {
					add(object.ConfigMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
				}
			}
			for _, variable := range container.Env {
				if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
					add(object.Secret, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
				} else if from != nil && from.ConfigMapKeyRef != nil {
					add(object.ConfigMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
				}
			}
		}
	}
	return uses
}

// accountOf returns the ServiceAccount of a workload's pods.
func accountOf(workload *object.Object) object.ID { return workload.Needs()[0].ID }

// linkSettings makes controllers wait for the ConfigMaps and Secrets beside them, which they may read through the API, as istiod does.
// It comes last and takes only those that wait for nothing but their namespace, so it closes no cycle.
func (b *builder) linkSettings() {
	settingsOf := func(o *object.Object) string { return "the settings of " + o.Component + " in " + o.GetNamespace() }
	for _, o := range b.objects {
		if kind := o.ID().GroupKind(); kind == object.ConfigMap || kind == object.Secret {
			if n := b.sent(o.ID()); !slices.ContainsFunc(n.Needs, func(e Edge) bool { return e.To.ID.GroupKind() != object.Namespace }) {
				b.group(settingsOf(o)).need(n, "is one of them")
			}
		}
	}
	for _, o := range b.objects {
		if b.pods[o.ID()] != nil && len(b.bindings[accountOf(o)]) > 0 {
			b.sent(o.ID()).need(b.findGroup(settingsOf(o)), "may be read through the API")
		}
	}
}

func (b *builder) linkWorkload(o *object.Object, pod *corev1.PodTemplateSpec) {
	n, namespace := b.sent(o.ID()), o.GetNamespace()
	account := accountOf(o)
	n.need(b.sent(account), "is its account")
	for _, binding := range b.bindings[account] {
		n.need(binding, "grants its account rights")
	}
	// A controller that starts without its CRDs crashes, and then waits out a back-off. Only one with rights can be a controller.
	if len(b.bindings[account]) > 0 && o.ID().GroupKind() != object.Job {
		n.need(b.findGroup(definitionsOf(o.Component)), "may be what it controls")
	}
	n.need(b.findGroup(surroundingsOf(namespace)), "must exist when its pods start")
	n.need(b.sent(object.ID{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: pod.Spec.PriorityClassName}), "is its priority class")
	if class := pod.Spec.RuntimeClassName; class != nil {
		n.need(b.sent(object.ID{Group: "node.k8s.io", Kind: "RuntimeClass", Name: *class}), "is its runtime class")
	}
	for _, need := range o.Needs() {
		switch need.Via {
		case object.ViaAccount:
		case object.ViaPullSecret:
			n.need(b.sent(need.ID), "pulls its images")
		case object.ViaTemplate:
			for _, pvc := range b.pvcs {
				if need.Matches(pvc.ID) {
					n.need(pvc, "would be made from its template")
				}
			}
		default:
			// A PVC is only sent, not bound: it may be waiting for this very pod.
			n.need(b.sent(need.ID), "is used by its pods")
		}
		if certificate := b.certificates[need.ID]; certificate != nil && !need.Optional {
			n.need(b.ready(certificate.ID()), "issues Secret "+need.Name+", which its pods use")
		}
	}
}

// certificateControllers returns the Ready nodes of the app's own cert-manager parts with that name.
func (b *builder) certificateControllers(name string) []*Node {
	var nodes []*Node
	for _, o := range b.objects {
		if pod := b.pods[o.ID()]; pod != nil && cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["app"]) == name {
			nodes = append(nodes, b.ready(o.ID()))
		}
	}
	return nodes
}

// linkCertificateControllers shows that Certificates wait for cert-manager, so that it is never made to wait for them.
func (b *builder) linkCertificateControllers() {
	for _, controller := range b.certificateControllers("cert-manager") {
		needed := controller.Closure()
		for _, o := range b.objects {
			if n := b.Find(Ready, o.ID()); n != nil && o.ID().GroupKind() == object.Certificate && !needed[n] {
				n.need(controller, "issues it")
			}
		}
	}
}
