package apply

import (
	"context"
	"time"

	"github.com/kfctl/kfctl/internal/engine/graph"
	"github.com/kfctl/kfctl/internal/engine/kube"
	"github.com/kfctl/kfctl/internal/engine/plan"
)

const (
	// proxyLag covers the second or so that kube-proxy takes to route a Service to a pod that has turned ready.
	proxyLag      = 2 * time.Second
	probeInterval = 150 * time.Millisecond
	// probeTime ends the dry runs. The write itself is then retried, and shows why it fails.
	probeTime = 3 * time.Second
)

// awaitReachable holds a write until the new webhooks that would refuse it can be called.
// The first object behind each webhook finds that out by dry runs, and the others wait for it.
func (r *run) awaitReachable(ctx context.Context, t *task, step *plan.Step) {
	for _, edge := range t.node.Needs {
		webhook := r.tasks[edge.To]
		if edge.To.Stage != graph.Serving || edge.To.Optional || edge.OfPods || webhook.wasServing {
			continue
		}
		webhook.probe.Do(func() {
			write := step.Write()
			write.DryRun, write.Priority = true, t.node.Priority
			for deadline := time.Now().Add(probeTime); time.Now().Before(deadline); {
				_, err := r.Survey.Client.Apply(ctx, write, step.Object.Object)
				if !kube.IsWebhookFailure(err) || !sleep(ctx, probeInterval) {
					return
				}
			}
		})
	}
}
