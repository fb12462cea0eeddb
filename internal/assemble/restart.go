package assemble

import (
	"slices"

	"github.com/kfctl/kfctl/internal/assemble/params"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// configAnnotation is a pod annotation with a digest of what the app's settings have changed in the pod's ConfigMaps
// and in its ServiceAccount's cloud identity.
const configAnnotation = "kfctl/config"

// notePublished records a digest of each ConfigMap and ServiceAccount as its source has it. A ConfigMap that a
// parameter has changed under the same name gets no digest, and so always counts as changed.
func (b *Bundle) notePublished(objects []*object.Object, found params.Found) {
	for _, o := range objects {
		id := o.ID()
		switch kind := id.GroupKind(); {
		case kind == object.ConfigMap && slices.Contains(found.ConfigMaps, id.Name):
			b.published[id] = ""
		case kind == object.ConfigMap || kind == object.ServiceAccount:
			b.published[id] = configDigest(o)
		}
	}
}

func configDigest(o *object.Object) string {
	if o.ID().GroupKind() == object.ServiceAccount {
		return edit.Digest(o.CloudIdentity())
	}
	return edit.Digest(o.Field("data"), o.Field("binaryData"))
}

// restartOnChangedConfig annotates the pods whose ConfigMaps or cloud identity differ from the published ones.
// It leaves the others alone, so that an adoption does not restart them.
func (b *Bundle) restartOnChangedConfig() {
	changed := map[object.ID]string{}
	for _, o := range b.Objects {
		if published, ok := b.published[o.ID()]; ok {
			if digest := configDigest(o); digest != published {
				changed[o.ID()] = digest
			}
		}
	}
	edit.RestartOnChange(b.Objects, configAnnotation, changed)
}
