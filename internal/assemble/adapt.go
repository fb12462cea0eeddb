package assemble

import (
	"context"
	"slices"

	"github.com/kfctl/kfctl/internal/assemble/patch"
	"github.com/kfctl/kfctl/internal/credentials/live"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/platform"
)

// Target is what the objects are adapted to.
type Target struct {
	// Cluster is nil where none is to be read.
	Cluster *platform.Cluster
	// Cloud is nil for a platform without resources of its own.
	Cloud platform.Cloud
	// KubeVersion is the cluster's, such as v1.34.3, or "" if it is unknown.
	KubeVersion string
	// Adopt says that objects of another installer are to be taken over.
	Adopt bool
	// ReadOnly writes no file. Credentials that have to be generated then last only for this run.
	ReadOnly bool
	// HideCredentials neither reads nor generates any. The objects are then for reading, not for a cluster.
	HideCredentials bool
}

// Adapt returns a copy of the bundle that is ready for the target.
func (b *Bundle) Adapt(ctx context.Context, t Target) (*Bundle, error) {
	adapted := *b
	adapted.Objects, adapted.Findings, adapted.Sensitive = clone(b.Objects), slices.Clone(b.Findings), slices.Clone(b.Sensitive)
	var reader *live.Reader
	if t.Cluster != nil {
		var err error
		if reader, err = live.NewReader(t.Cluster.Config, b.App.ID); err != nil {
			return nil, err
		}
	}
	if err := adapted.adapt(ctx, t, reader); err != nil {
		return nil, err
	}
	return &adapted, nil
}

func (b *Bundle) adapt(ctx context.Context, t Target, reader *live.Reader) (err error) {
	var faults fault.List
	faults.Add(b.addCredentials(ctx, t, reader))
	faults.Add(b.addGPU(ctx, t))
	if t.Cloud != nil {
		objects, err := t.Cloud.Adapt(ctx, b.Objects, t.Cluster)
		if faults.Add(err); err == nil {
			b.Objects = objects
		}
	}
	faults.Add(b.adaptLegacy(t))
	faults.Add(b.convertAPIs(ctx, t))
	if b.install != nil && !b.App.Kubeflow.Verbatim {
		b.Objects = kubeflow.AdmitAPIServer(b.Objects)
	}
	faults.Add(place(b.App, b.Objects))
	b.Objects, err = patch.Apply(b.patches, b.Objects)
	faults.Add(err)
	if b.install != nil && faults.Err() == nil {
		faults = append(faults, b.install.CheckFinished(b.Objects, kubeflow.FactsOf(b.Lock))...)
		b.Objects = kubeflow.RepeatLoginAtLocalGateway(b.Objects)
	}
	faults.Add(b.checkPublished(ctx, t, reader))
	b.restartOnChangedConfig()
	if err := faults.Err(); err != nil {
		return err
	}
	b.Findings = append(b.Findings, faults.Warnings()...)
	b.redirectImages()
	return nil
}
