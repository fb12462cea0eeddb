package operate

import (
	"cmp"
	"reflect"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/plan"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/review"
)

// objects returns the snapshot's objects and hooks, in order and by identity.
func (s *snapshot) objects() (all []*object.Object, byID map[object.ID]*object.Object) {
	byID = map[object.ID]*object.Object{}
	for _, step := range s.Steps {
		all, byID[step.Entry.ID] = append(all, step.Object), step.Object
	}
	for _, o := range s.Objects {
		if o.Hook != nil && byID[o.ID()] == nil {
			all, byID[o.ID()] = append(all, o), o
		}
	}
	return all, byID
}

// describeSnapshots gives the preview what an apply would do to a cluster that has just the objects from before.
func (p *Preview) describeSnapshots(before, after *snapshot) review.Input {
	in := review.Input{IsOffline: true, Tenants: after.Policy.Tenants, UsersAfter: members(after.bundle.People)}
	if before.bundle != nil {
		in.UsersBefore = members(before.bundle.People)
	}
	olds, oldByID := before.objects()
	news, newByID := after.objects()
	wasData, isData := before.DataRule(), after.DataRule()
	var changes []review.Change
	changedFields := map[object.ID][]fields.Change{}
	for _, c := range compareAll(oldByID, news) {
		c.IsData = wasData.MayBe(c.ID, nil) || isData.MayBe(c.ID, nil)
		if c.Action == plan.Replace && !slices.Contains(after.Policy.Replaceable, c.ID) {
			c.Reason += ", so apply needs --recreate"
		}
		changes, changedFields[c.ID] = append(changes, c), c.Fields
	}
	for _, o := range olds {
		if newByID[o.ID()] != nil {
			continue
		}
		c := review.Change{ID: o.ID(), Action: plan.Prune, Before: o, IsData: wasData.MayBe(o.ID(), nil)}
		if c.IsData {
			c.Action, c.Reason = plan.Keep, "it holds or unlocks user data"
		}
		changes = append(changes, c)
	}
	position := map[string]int{}
	for _, c := range changes {
		if c.Action == plan.Unchanged || c.Action == plan.Update {
			markRestart(&c, changedFields)
		}
		o := cmp.Or(c.After, c.Before)
		if _, seen := position[o.Component]; !seen {
			position[o.Component] = len(position)
		}
		p.Summary.Add(c.Action)
		if c.Action == plan.Unchanged {
			in.Unchanged = append(in.Unchanged, o)
			continue
		}
		change := Change{Action: c.Action, Component: o.Component, ID: c.ID, Reason: c.Reason, Fields: c.Fields}
		if c.After != nil {
			change.Notes = c.After.Notes
		}
		in.Changes, p.Changes = append(in.Changes, c), append(p.Changes, change)
	}
	slices.SortStableFunc(p.Changes, func(a, b Change) int {
		return cmp.Compare(position[a.Component], position[b.Component])
	})
	return in
}

// compareAll works on every core, since the CRDs of an upgrade are slow to compare.
func compareAll(olds map[object.ID]*object.Object, news []*object.Object) []review.Change {
	changes := make([]review.Change, len(news))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, o := range news {
		group.Go(func() error {
			changes[i] = compareObjects(olds[o.ID()], o)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return changes
}

// compareObjects takes nil for an object that is new.
func compareObjects(before, after *object.Object) review.Change {
	c := review.Change{ID: after.ID(), Action: plan.Create, Before: before, After: after}
	if after.Hook != nil {
		c.Reason = "a hook"
	}
	if before == nil {
		return c
	}
	if !reflect.DeepEqual(before.Object, after.Object) {
		c.Fields = fields.Between(before, after)
	}
	c.Action = plan.Update
	switch field := fields.Immutable(c.GroupKind(), before.Object, c.Fields); {
	case len(c.Fields) == 0:
		c.Action = plan.Unchanged
	case field == "" || after.Hook != nil:
	case c.GroupKind() == object.PVC || c.GroupKind() == object.Volume || c.GroupKind() == object.CRD:
		c.Reason = field + " cannot change in place, and apply never replaces data"
	default:
		c.Action, c.Reason = plan.Replace, field+" cannot change in place"
	}
	return c
}

// markRestart changes a workload whose pods read, as they start, a value that changes.
func markRestart(c *review.Change, changedFields map[object.ID][]fields.Change) {
	isChanged := func(need object.Need) bool { return len(changedFields[need.ID]) > 0 }
	if c.Group == object.Job.Group || !slices.ContainsFunc(c.After.Needs(), isChanged) {
		return
	}
	for _, need := range c.After.StartupReads() {
		if plan.ChangesStartupValues(changedFields[need.ID], need) {
			c.Action, c.Restarts = plan.Update, true
			c.Reason = "its pods restart, because " + plan.StartupValues(need) + " change"
		}
	}
}
