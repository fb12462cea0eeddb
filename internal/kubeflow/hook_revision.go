package kubeflow

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/kfctl/kfctl/internal/engine/policy"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// tellHookItsRevision lets profileHook mark its attachments, so that an apply can tell when each Profile has the new ones.
func tellHookItsRevision(hook *object.Object) {
	label := "metadata.labels['" + appsv1.DefaultDeploymentUniqueLabelKey + "']"
	for _, container := range edit.Containers(hook) {
		edit.Append(container, "env", m{"name": policy.RevisionVariable, "valueFrom": m{"fieldRef": m{"fieldPath": label}}})
	}
}
