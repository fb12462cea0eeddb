package assemble

import (
	"context"
	"strings"
	"time"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// sourceKey holds, in app.lock, the version that a source was last applied as, and a digest of what it gave.
const sourceKey = "kubeflow.source"

// Observe fits the bundle to what the cluster has, and returns the settings that the cluster cannot serve.
// The facts go into the lock, which the caller may save. Afresh reads even those that the lock holds.
func (b *Bundle) Observe(ctx context.Context, cluster kubeflow.Cluster, afresh bool) (fault.List, error) {
	if b.install == nil {
		return nil, nil
	}
	before := kubeflow.FactsOf(b.Lock)
	err := b.install.Observe(ctx, cluster, &kubeflow.Configured{Objects: b.Objects, RegistryClaim: b.registryClaim}, b.Lock, afresh)
	if err != nil {
		return nil, err
	}
	if kubeflow.FactsOf(b.Lock) != before {
		fitted, err := Render(ctx, b.App, b.Lock, b.Fetcher)
		if err != nil {
			return nil, err
		}
		*b = *fitted
	}
	version, digest, _ := strings.Cut(b.Lock.Resolved[sourceKey], " ")
	if b.sourceDigest != "" && digest == b.sourceDigest && version != b.Release {
		return fault.List{b.sameSource()}, nil
	}
	delete(b.Lock.Resolved, sourceKey)
	if b.sourceDigest != "" {
		b.Lock.Resolved[sourceKey] = b.Release + " " + b.sourceDigest
	}
	return b.install.CheckCluster(ctx, cluster, b.Objects, time.Now())
}

// Examine says what Kubeflow needs of the cluster besides, and why a workload may be unready.
func (b *Bundle) Examine(ctx context.Context, cluster kubeflow.Cluster, isUnready func(object.ID) bool) (fault.List, error) {
	if b.install == nil {
		return nil, nil
	}
	findings, err := b.install.ExamineCluster(ctx, cluster)
	return append(findings, b.install.ExplainUnready(isUnready)...), err
}

// CheckSourceChanged refuses a new version for a source that gives what it gave, or may, since only the label would change.
func (b *Bundle) CheckSourceChanged() error {
	if b.sourceDigest == "" {
		return nil
	}
	_, applied, isKnown := strings.Cut(b.Lock.Resolved[sourceKey], " ")
	if isKnown && applied != b.sourceDigest {
		return nil
	}
	return b.sameSource()
}

func (b *Bundle) sameSource() *fault.Fault {
	return fault.New(b.App.Where("kubeflow.source"), "the release is read from %s whatever the version, so only the label would become %s", b.App.Kubeflow.Source, b.Release).
		WithCure("Point kubeflow.source at %s or remove it, set kubeflow.version, and run `kfctl apply`. To change only the label, first delete the line %s in app.lock.",
			b.Release, sourceKey)
}

// CheckObserved refuses objects for another tool to apply, while they rest on a fact that app.lock lacks.
func (b *Bundle) CheckObserved() error {
	if b.install == nil {
		return nil
	}
	return b.install.CheckObserved(b.registryClaim, b.Lock)
}

// digestOf covers the images, by which one release differs from another, and which parameters rarely change.
func digestOf(objects []*object.Object) string {
	images := map[string]bool{}
	for _, o := range objects {
		for _, container := range edit.Containers(o) {
			images[edit.Text(container, "image")] = true
		}
	}
	return edit.Digest(images)
}
