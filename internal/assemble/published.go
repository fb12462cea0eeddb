package assemble

import (
	"context"

	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/credentials/live"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/object"
)

// checkPublished refuses to install a credential that upstream publishes and that kfctl has not replaced.
// One that the cluster has already gets a warning, since its data may be locked with it.
func (b *Bundle) checkPublished(ctx context.Context, t Target) (fault.List, error) {
	// Old apps have published values of their own, and are checked where they are read.
	if b.App.Legacy != nil || b.App.Kubeflow != nil && b.App.Kubeflow.Verbatim {
		return nil, nil
	}
	var values credentials.Entries
	if b.Values != nil {
		values = b.Values.Entries
	}
	faults := kubeflow.CheckPairs(b.Objects, b.Credentials.Specs())
	for _, leftover := range kubeflow.FindPublished(b.Objects, b.Credentials.Specs(), values) {
		isInstalled, err := b.isInstalled(ctx, t.Cluster, leftover)
		if err != nil {
			return nil, err
		}
		report := fault.New
		if isInstalled || t.HideCredentials {
			report = fault.Warn
		}
		faults.Add(report(leftover.Object.Where(), "%s has the value that upstream publishes for %s", leftover.Key, leftover.Credential).
			WithCure("Give it a value of your own, the same in every place that has this one. A release under `kubeflow` in app.yaml gets generated values."))
	}
	return faults, nil
}

func (b *Bundle) isInstalled(ctx context.Context, cluster *Cluster, leftover kubeflow.Leftover) (bool, error) {
	if cluster == nil {
		return false, nil
	}
	id := leftover.Object.ID()
	if id.Namespace == "" {
		id.Namespace = b.App.Namespace
	}
	var data map[string]string
	var err error
	switch id.GroupKind() {
	case object.ConfigMap:
		data, err = cluster.ConfigMap(ctx, id)
	case object.Secret:
		var secret *credentials.Secret
		secret, err = live.NewReader(cluster.Client, b.App.ID).Secret(ctx, id)
		if secret != nil {
			data = secret.Data
		}
	}
	text, exists := data[leftover.Key]
	return exists && text == leftover.Text, err
}
