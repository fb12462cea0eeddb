package ready

import (
	"cmp"
	"context"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// Outage is an object that does not work.
type Outage struct {
	ID  object.ID
	Why string
}

func apiService(l *kube.Live) Verdict {
	available := conditionsOf(l).get("Available")
	if available.Status == "True" {
		return isReady
	}
	return waiting("not available: %s", cmp.Or(available.Message, "not checked yet"))
}

// DeadAPIServices lists the extension API servers that do not answer.
func DeadAPIServices(ctx context.Context, client *kube.Client) ([]Outage, error) {
	q := kube.Query{Resource: kube.APIServices, Labels: "!kube-aggregator.kubernetes.io/automanaged", Full: true}
	all, _, err := client.List(ctx, q, nil)
	var dead []Outage
	for _, l := range all {
		if c := conditionsOf(l).get("Available"); c.Status == "False" {
			dead = append(dead, Outage{l.ID, c.Message})
		}
	}
	return dead, err
}
