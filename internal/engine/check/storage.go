package check

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/engine/ready"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

func isDefaultClass(annotations map[string]string) bool {
	return annotations["storageclass.kubernetes.io/is-default-class"] == "true" || annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// claimsOf returns the claims that a step's object is or makes.
func claimsOf(step *plan.Step) []corev1.PersistentVolumeClaim {
	switch step.Entry.GroupKind() {
	case object.Claim:
		var claim corev1.PersistentVolumeClaim
		_ = step.Object.Decode(&claim)
		return []corev1.PersistentVolumeClaim{claim}
	case object.StatefulSet:
		var spec appsv1.StatefulSetSpec
		_ = step.Object.Decode(&spec, "spec")
		return spec.VolumeClaimTemplates
	}
	return nil
}

// storage finds claims that nothing could ever bind. The default class goes by the empty name.
func (c *checker) storage(ctx context.Context) (faults fault.List, _ error) {
	wanted := map[string][]object.ID{}
	for _, step := range c.Steps {
		for _, claim := range claimsOf(step) {
			unbound := step.Action == plan.Create || c.purpose == Doctor && !step.Verdict(c.Survey).Ready
			switch class := claim.Spec.StorageClassName; {
			case !unbound || claim.Spec.VolumeName != "":
			case class == nil:
				wanted[""] = append(wanted[""], step.Entry.ID)
			case *class != "":
				wanted[*class] = append(wanted[*class], step.Entry.ID)
			}
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	if err := ready.LoadStorageClasses(ctx, c.Survey.State); err != nil {
		return nil, err
	}
	var classes []string
	provide := func(name string, annotations map[string]string) {
		if delete(wanted, name); isDefaultClass(annotations) {
			delete(wanted, "")
		}
	}
	for _, class := range c.Survey.All(kube.StorageClasses.GroupKind()) {
		provide(class.Name, class.Annotations)
		classes = append(classes, class.Name)
	}
	for _, step := range c.Steps {
		switch step.Entry.GroupKind() {
		case kube.StorageClasses.GroupKind():
			provide(step.Entry.Name, step.Object.GetAnnotations())
		case object.Volume:
			name, _ := step.Object.Field("spec", "storageClassName").(string)
			provide(name, nil)
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	_, _, err := c.Survey.Client.List(ctx, kube.Query{Resource: kube.Volumes, Full: true}, func(l *kube.Live) bool {
		if volume := kube.As[corev1.PersistentVolume](l); volume.Status.Phase == corev1.VolumeAvailable {
			provide(volume.Spec.StorageClassName, nil)
		}
		return false
	})
	choice := "install a storage provisioner"
	if len(classes) > 0 {
		choice = "choose one of the cluster's (" + strings.Join(classes, ", ") + ") as storage.class in app.yaml"
	}
	for _, class := range slices.Sorted(maps.Keys(wanted)) {
		f := fault.New("cluster", "it has no StorageClass %q, which is named by %s", class, object.Enumerate(wanted[class], 5)).WithCure("create it, or %s", choice)
		if class == "" {
			f = fault.New("cluster", "it has no default StorageClass, so nothing would bind %s", object.Enumerate(wanted[class], 5)).
				WithCure("%s, or annotate a class with storageclass.kubernetes.io/is-default-class=true", choice)
		}
		faults.Add(f)
	}
	return faults, err
}
