package object

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// StartupReads lists what a workload's pods read only as they start. That is their ServiceAccount, for its
// CloudIdentity, and the Secrets and ConfigMaps for variables and for mounts with a subPath, which kubelet does not
// refresh. An empty Key stands for all.
func (o *Object) StartupReads() []Need {
	pod := o.PodTemplate()
	if pod == nil {
		return nil
	}
	reads := slices.DeleteFunc(o.Needs(), func(need Need) bool {
		return need.Via != ViaEnv && need.Via != ViaServiceAccount
	})
	volumes := map[string]corev1.Volume{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = volume
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.SubPath == "" && mount.SubPathExpr == "" {
				continue
			}
			for _, source := range fileSources(o.GetNamespace(), volumes[mount.Name]) {
				for _, key := range keysAt(mount.SubPath, source.items) {
					reads = append(reads, Need{ID: source.ID, Via: ViaVolume, Key: key, Optional: source.optional})
				}
			}
		}
	}
	return reads
}

// fileSource is a Secret or ConfigMap whose keys are files of a volume.
type fileSource struct {
	ID
	items    []corev1.KeyToPath
	optional bool
}

func fileSources(namespace string, volume corev1.Volume) (sources []fileSource) {
	add := func(id ID, items []corev1.KeyToPath, optional *bool) {
		sources = append(sources, fileSource{id, items, optional != nil && *optional})
	}
	switch {
	case volume.Secret != nil:
		add(NewID(Secret, namespace, volume.Secret.SecretName), volume.Secret.Items, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		add(NewID(ConfigMap, namespace, volume.ConfigMap.Name), volume.ConfigMap.Items, volume.ConfigMap.Optional)
	case volume.Projected != nil:
		for _, part := range volume.Projected.Sources {
			if secret := part.Secret; secret != nil {
				add(NewID(Secret, namespace, secret.Name), secret.Items, secret.Optional)
			}
			if configMap := part.ConfigMap; configMap != nil {
				add(NewID(ConfigMap, namespace, configMap.Name), configMap.Items, configMap.Optional)
			}
		}
	}
	return sources
}

// keysAt returns the keys whose files are at or below subPath, which is empty if only the pod can tell.
func keysAt(subPath string, items []corev1.KeyToPath) (keys []string) {
	subPath = path.Clean(subPath)
	switch {
	case len(items) == 0 && subPath == ".":
		return []string{""}
	case len(items) == 0:
		return []string{subPath}
	}
	for _, item := range items {
		if subPath == "." || strings.HasPrefix(path.Clean(item.Path)+"/", subPath+"/") {
			keys = append(keys, item.Key)
		}
	}
	return keys
}
