package assemble

import (
	"context"

	"github.com/kfctl/kfctl/internal/assemble/convert"
)

// convertAPIs moves objects out of the API versions that the target lacks.
func (b *Bundle) convertAPIs(ctx context.Context, t Target) error {
	target, err := convert.ForVersion(t.KubeVersion)
	if err == nil && t.Cluster != nil {
		target, err = convert.ForCluster(ctx, t.Cluster.Config, b.Objects)
	}
	if err != nil {
		return err
	}
	objects, findings := convert.Objects(b.Objects, target)
	b.Objects, b.Findings = objects, append(b.Findings, findings.Warnings()...)
	return findings.Err()
}
