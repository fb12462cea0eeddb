package plan

import (
	"context"

	"github.com/kfctl/kfctl/internal/engine/survey"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// Draft is a plan that has yet to be checked, with the survey that it rests on.
type Draft struct {
	*Plan
	Survey *survey.Survey
}

// Findings are what the checks have to say of a draft.
type Findings struct {
	Faults fault.List
	// Immutable has the server's reason for each update that it refuses to make in place.
	Immutable map[object.ID]string
}

// Make returns an error only if the cluster cannot be read.
func Make(ctx context.Context, client *kube.Client, input Input) (*Draft, error) {
	p := &Draft{Plan: newPlan(input)}
	p.resolve(client.Catalog)
	var kinds []kube.Resource
	for _, step := range p.Steps {
		if r, served := client.Catalog.Version(step.Resource.GroupVersionKind); served {
			kinds = append(kinds, r)
		} else if r, served := client.Catalog.Kind(step.Resource.GroupKind()); served {
			kinds = append(kinds, r)
		}
	}
	var err error
	if p.Survey, err = survey.Take(ctx, client, input.AppID, input.Policy, kinds); err != nil {
		return nil, err
	}
	p.Inventory = p.Survey.Store.Current
	p.placeInNamespaces()
	stages := []func(context.Context) error{
		p.compare, p.checkTenants, p.explain, p.decideRemoval,
		p.planReruns, p.planRestarts, p.findHolders, p.order,
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Finish takes the findings into the plan, which is final from then on.
func (p *Draft) Finish(ctx context.Context, found Findings) (*Plan, error) {
	p.Faults = append(p.Faults, found.Faults...)
	for _, step := range p.Steps {
		if why, isImmutable := found.Immutable[step.Entry.ID]; isImmutable {
			if err := p.mustReplace(ctx, step, why); err != nil {
				return nil, err
			}
		}
	}
	return p.Plan, nil
}
