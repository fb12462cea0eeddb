package check

import (
	"context"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// maxDryCreates keeps a first install from sending everything twice. Larger ones rely on the schema check.
const maxDryCreates = 100

// dryRun lets the server judge the objects that it can judge before the run.
func (c *checker) dryRun(ctx context.Context) error {
	creates := 0
	for _, step := range c.writes {
		if step.Action == plan.Create {
			creates++
		}
	}
	steps := slices.DeleteFunc(slices.Clone(c.writes), func(step *plan.Step) bool {
		return !c.canDryRun(step) || step.Action == plan.Create && creates > maxDryCreates
	})
	var mu sync.Mutex
	refusals := map[*plan.Step]error{}
	err := live.Each(ctx, steps, func(ctx context.Context, step *plan.Step) error {
		err := c.try(ctx, step)
		mu.Lock()
		defer mu.Unlock()
		refusals[step] = err
		return ctx.Err()
	})
	for _, step := range steps {
		if refusal := refusals[step]; err == nil && refusal != nil {
			c.judge(step, refusal)
		}
	}
	return err
}

func (c *checker) canDryRun(step *plan.Step) bool {
	id := step.Entry.ID
	_, served := c.Survey.Client.Catalog.Version(step.Resource.GroupVersionKind)
	crd := c.definitionOf(step)
	switch {
	case !served, crd != nil && crd.Action != plan.Unchanged, id.Namespace != "" && !c.Survey.HasNamespace(id.Namespace):
		return false
	case step.Action == plan.Create:
		// A webhook of ours that is not there yet may be what makes a custom object valid.
		return c.purpose == Apply && step.Live == nil && !c.awaitsWebhook(step)
	case c.purpose == Preview:
		return !fields.IsBuiltIn(step.Object) && id.GroupKind() != object.CRD && len(step.Fields) > 0 && !step.Adopt
	}
	// Before adoption has moved the old installer's fields, an apply does not yet remove them.
	return len(step.Fields) > 0 && !step.Adopt && !fields.LeavesRollingUpdate(step.Object, step.Content)
}

func (c *checker) try(ctx context.Context, step *plan.Step) error {
	write := step.Write()
	write.DryRun = true
	if step.Action == plan.Replace {
		// The name is checked last, so "already exists" means that the rest is valid.
		_, err := c.Survey.Client.Create(ctx, write, step.Object.Object)
		if apierrors.IsAlreadyExists(err) || err != nil && strings.Contains(err.Error(), "already allocated") {
			return nil
		}
		return err
	}
	_, err := c.Survey.Client.Apply(ctx, write, step.Ownership(step.Live).ToSend().Object)
	return err
}

// judge ignores errors that the run itself may cure, such as a role or a webhook's backend that is yet to come.
func (c *checker) judge(step *plan.Step, refusal error) {
	message := fields.Scrub(step.Object, refusal.Error())
	denied := strings.Contains(message, "denied the request") || strings.Contains(message, "denied request")
	switch {
	case !kube.IsMalformed(refusal) && !denied:
	case step.Action == plan.Update && fields.IsImmutableError(refusal):
		c.found.Immutable[step.Entry.ID] = message
	case !denied || !c.awaitsWebhook(step):
		c.found.Faults.Add(fault.New(step.Object.Where(), "the cluster would refuse it: %s", message))
	}
}
