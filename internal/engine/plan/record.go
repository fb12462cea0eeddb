package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kfctl/kfctl/internal/engine/graph"
	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/engine/policy"
	"github.com/kfctl/kfctl/internal/engine/remove"
	"github.com/kfctl/kfctl/internal/object"
)

// maxOrdinals bounds the claims recorded for one StatefulSet.
const maxOrdinals = 256

// Entries returns what the inventory holds for the rendered objects, and for what controllers make of them.
func (p *Plan) Entries() map[object.ID]inventory.Entry {
	entries := make(map[object.ID]inventory.Entry, len(p.Steps))
	keys := map[object.ID]bool{}
	for _, step := range p.Steps {
		derive := func(id object.ID) {
			entries[id] = inventory.Entry{ID: id, Component: step.Entry.Component, Derived: true}
		}
		if step.Entry.GroupKind() == object.Certificate && graph.IssuedSecret(step.Object).Name != "" {
			derive(graph.IssuedSecret(step.Object))
		}
		pod := graph.PodTemplate(step.Object)
		if pod == nil {
			continue
		}
		claims := statefulClaims(step.Object)
		for _, claim := range claims {
			derive(claim)
		}
		uses := graph.Uses(step.Entry.Namespace, &pod.Spec)
		if len(claims) > 0 || slices.ContainsFunc(uses, func(use graph.Use) bool { return use.GroupKind() == object.Claim }) {
			for _, use := range uses {
				keys[use.ID] = use.GroupKind() == object.Secret
			}
		}
	}
	for _, step := range p.Steps {
		entry := step.Entry
		entry.Key = keys[entry.ID]
		entry.Data = step.Object.Field("metadata", "annotations", object.DataAnnotation) == "true"
		entries[entry.ID] = entry
	}
	return entries
}

func statefulClaims(o *object.Object) (claims []object.ID) {
	if o.ID().GroupKind() != object.StatefulSet {
		return nil
	}
	spec := appsv1.StatefulSetSpec{}
	_ = o.Decode(&spec, "spec")
	count, first := int32(1), int32(0)
	if spec.Replicas != nil {
		count = min(*spec.Replicas, maxOrdinals)
	}
	if spec.Ordinals != nil {
		first = spec.Ordinals.Start
	}
	for _, template := range spec.VolumeClaimTemplates {
		for i := range count {
			claims = append(claims, object.NewID(object.Claim, o.GetNamespace(), fmt.Sprintf("%s-%s-%d", template.Name, o.GetName(), first+i)))
		}
	}
	return claims
}

// decideRemoval plans the prune. What an earlier run kept is not judged again: that takes a census, and is delete's job.
func (p *Draft) decideRemoval(ctx context.Context) error {
	if p.Malformed {
		return nil
	}
	request := remove.Request{Policy: p.Policy}
	entries := p.Entries()
	for id := range entries {
		request.Staying = append(request.Staying, id)
	}
	slices.SortFunc(request.Staying, object.ID.Compare)
	for _, entry := range p.Inventory.Sorted() {
		if _, stays := entries[entry.ID]; stays {
			continue
		}
		if entry.Kept != "" && (entry.Derived || p.Survey.Find(entry.ID) != nil) && !p.isJudgedAgain(entry, request.Staying) {
			p.KeptBefore = append(p.KeptBefore, entry)
		} else {
			request.Leaving = append(request.Leaving, entry)
		}
	}
	var err error
	p.Removal, err = remove.Decide(ctx, p.Survey, request)
	return err
}

// isJudgedAgain picks the kept objects whose reason may have lapsed, and that take no census to judge.
func (p *Plan) isJudgedAgain(entry inventory.Entry, staying []object.ID) bool {
	if rule := p.Policy.LeftoverRule(entry.ID); rule != nil && entry.Derived {
		return slices.ContainsFunc(staying, func(id object.ID) bool { return policy.Matches(rule.Of, id) })
	}
	return entry.Kept == remove.Unreadable || p.Policy.IsTenant(entry.GroupKind())
}

// Pending returns the inventory to write before the objects: all that exists or is about to, without the seals of what will change.
func (p *Plan) Pending() *inventory.Inventory {
	inv := p.Inventory.Clone()
	if inv.Release != p.Release && inv.UpgradingFrom == "" {
		inv.UpgradingFrom = inv.Release
	}
	inv.Release = p.Release
	maps.Copy(inv.Entries, p.Entries())
	return inv
}

// IsIdle reports whether applying the plan writes nothing, not even the inventory. Any other needs the Lease.
func (p *Plan) IsIdle() bool {
	final := p.Pending()
	final.UpgradingFrom = ""
	p.Removal.Record(final)
	return !p.HasChanges() && final.Equal(p.Inventory)
}
