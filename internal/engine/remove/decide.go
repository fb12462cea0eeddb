// Package remove decides which of an app's objects can go without taking data or anything foreign along, and deletes them in order.
package remove

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/engine/policy"
	"github.com/kfctl/kfctl/internal/engine/survey"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// issuedFor is cert-manager's mark on the Secrets that it writes.
const issuedFor = "cert-manager.io/certificate-name"

// Unreadable is why an object is kept for now. The next run tries again.
const Unreadable = "it cannot be read while the server of its kind is down"

// HoldsAppObjects starts the reason for keeping a tenant whose deletion would take some of the app's objects along.
const HoldsAppObjects = "in its namespace the app still has "

// Request says what the app no longer wants.
type Request struct {
	Policy  policy.Policy
	Leaving []inventory.Entry
	// Staying are the objects that the app still has, whether or not they exist yet.
	Staying []object.ID
	// DeleteData also removes data, and the tenants that users made.
	DeleteData bool
}

// Item is an object that is leaving. Its Kept says why it stays in the cluster, if it does.
type Item struct {
	inventory.Entry
	Resource kube.Resource
	Live     *kube.Live
	// leftover marks what one of the app's controllers made. It is in the inventory only while it is kept.
	leftover bool
}

// Plan is the outcome for each object that is leaving and still exists.
type Plan struct {
	Delete, Keep []*Item
	// Release are shared objects, from which only our own fields go.
	Release []*Item

	// TenantClaims are the claims that go along with tenants' namespaces, and the policy's user data that goes.
	TenantClaims []object.ID

	request Request
	// dependents are custom objects that go along with a CRD or a tenant, and may have finalizers.
	dependents []*Item
}

// decider is a plan with the means to read the cluster.
type decider struct {
	*Plan
	Survey *survey.Survey
}

// Decide reads what it must, and changes nothing.
func Decide(ctx context.Context, s *survey.Survey, request Request) (*Plan, error) {
	p := &decider{Plan: &Plan{request: request}, Survey: s}
	items, err := p.locate(ctx)
	if err != nil {
		return nil, err
	}
	if request.DeleteData {
		tenants, err := p.tenants(ctx, items)
		if err != nil {
			return nil, err
		}
		items = append(items, tenants...)
	} else {
		p.keepData(items)
	}
	webhooks, err := p.findDeadWebhooks(ctx, items)
	if err != nil {
		return nil, err
	}
	leftovers, err := p.findLeftovers(ctx, items)
	if err != nil {
		return nil, err
	}
	items = append(items, webhooks...)
	if all := slices.Concat(items, slices.Concat(leftovers...)); slices.ContainsFunc(all, isDoomed) {
		c, err := takeCensus(ctx, s, request, all)
		if err == nil {
			err = c.keepOwnersOfData(ctx)
		}
		if err == nil {
			err = c.keepInUse(ctx, items)
		}
		if err != nil {
			return nil, err
		}
		c.keepContainers()
		items = append(items, c.settleLeftovers(leftovers)...)
		p.dependents = c.dependents()
		for _, l := range c.sorted() {
			isTenantClaim := l.ID.GroupKind() == object.Claim && isTenantNamespace(c.namespaces[l.Namespace])
			isUserData := request.DeleteData && policy.MatchesAny(request.Policy.UserData, l.ID)
			if c.items[l.UID] == nil && (isTenantClaim || isUserData) {
				p.TenantClaims = append(p.TenantClaims, l.ID)
			}
		}
	}
	for _, item := range items {
		if isDoomed(item) {
			p.Delete = append(p.Delete, item)
		} else {
			p.Keep = append(p.Keep, item)
		}
	}
	return p.Plan, nil
}

func isDoomed(item *Item) bool { return item.Kept == "" }

// locate drops the entries that are gone, or that someone else has taken.
func (p *decider) locate(ctx context.Context) ([]*Item, error) {
	s := p.Survey
	var unmarked []object.ID
	for _, entry := range p.request.Leaving {
		unmarked = append(unmarked, entry.ID)
	}
	if err := s.LookUp(ctx, unmarked); err != nil {
		return nil, err
	}
	// One object can be served under two groups.
	staying := map[types.UID]bool{}
	for _, id := range p.request.Staying {
		if l := s.Find(id); l != nil {
			staying[l.UID] = true
		}
	}
	var items []*Item
	for _, entry := range p.request.Leaving {
		r, served := s.Client.Catalog.Kind(entry.GroupKind())
		item := &Item{Entry: entry, Resource: r, Live: s.Find(entry.ID)}
		item.Kept = ""
		switch {
		case s.Unreadable[entry.GroupKind()] != nil || !served && s.Client.Catalog.IsBroken(entry.Group):
			item.Kept = Unreadable
		case item.Live == nil || staying[item.Live.UID]:
			continue
		case entry.Derived && entry.GroupKind() != object.Secret && p.request.Policy.LeftoverRule(entry.ID) != nil:
			// findLeftovers judges it anew, with the rest of its set.
			continue
		case entry.Shared:
			p.Release = append(p.Release, item)
			continue
		case entry.Derived && entry.GroupKind() == object.Secret && item.Live.Annotations[issuedFor] == "",
			entry.Derived && item.Live.Labels[object.AppLabel] != "" && !s.Owns(item.Live),
			!entry.Derived && !s.Owns(item.Live):
			continue
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *Plan) keepData(items []*Item) {
	hasClaims := map[string]bool{}
	for _, item := range items {
		marked := item.Live != nil && item.Live.Annotations[object.DataAnnotation] == "true"
		if isDoomed(item) && (item.Data || marked || p.request.Policy.IsData(item.GroupKind())) {
			item.Kept = "it holds user data"
			if item.GroupKind() == object.Secret {
				item.Kept = "it unlocks user data"
			}
			if held := p.stayingIn(item); len(held) > 0 {
				item.Kept = HoldsAppObjects + object.Enumerate(held, 3)
			}
			hasClaims[item.Component] = hasClaims[item.Component] || item.GroupKind() == object.Claim
		}
	}
	for _, item := range items {
		if isDoomed(item) && item.Key && (hasClaims[item.Component] || len(p.request.Staying) == 0) {
			item.Kept = "it may unlock user data"
		}
	}
}

// stayingIn lists the app's objects in a tenant's namespace, data first.
func (p *Plan) stayingIn(tenant *Item) []object.ID {
	var data, others []object.ID
	for _, id := range p.request.Staying {
		switch {
		case id.Namespace != tenant.Name || !p.request.Policy.IsTenant(tenant.GroupKind()):
		case p.request.Policy.IsData(id.GroupKind()):
			data = append(data, id)
		default:
			others = append(others, id)
		}
	}
	return append(data, others...)
}

// tenants returns the tenants that users made under one of our CRDs, and the namespaces of all tenants that go.
func (p *decider) tenants(ctx context.Context, items []*Item) ([]*Item, error) {
	s := p.Survey
	ours := map[object.ID]bool{}
	for _, item := range items {
		ours[item.ID] = true
	}
	var found []*Item
	for _, tenant := range p.request.Policy.Tenants {
		kind := tenant.Kind
		r, served := s.Client.Catalog.Kind(kind)
		if !served {
			continue
		}
		all, _, err := s.Client.List(ctx, kube.Query{Resource: r}, nil)
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", r.Plural, err)
		}
		ownsKind := ours[object.NewID(object.CRD, "", r.Plural+"."+r.Group)]
		spared := map[string]bool{}
		for _, l := range all {
			switch {
			case ours[l.ID]:
			case ownsKind && l.Labels[object.AppLabel] == "":
				found = append(found, &Item{Entry: inventory.Entry{ID: l.ID, Data: true}, Resource: r, Live: l})
			default:
				spared[l.Name] = true
			}
		}
		// The garbage collector cannot finish this once the tenants' CRD is gone, so their namespaces are deleted outright.
		for _, namespace := range s.All(object.Namespace) {
			for _, owner := range namespace.OwnerReferences {
				goes := ours[object.NewID(kind, "", owner.Name)] || ownsKind && !spared[owner.Name]
				if ownerKind(owner) == kind && goes && !ours[namespace.ID] {
					found = append(found, &Item{Entry: inventory.Entry{ID: namespace.ID, Data: true, Derived: true}, Resource: kube.Namespaces, Live: namespace})
				}
			}
		}
	}
	return found, nil
}

// Record writes the outcome into inv: what went is forgotten, and what stays is marked as kept.
func (p *Plan) Record(inv *inventory.Inventory) {
	for _, entry := range p.request.Leaving {
		delete(inv.Entries, entry.ID)
	}
	for _, item := range p.Keep {
		inv.Entries[item.ID] = item.Entry
	}
}

// Recheck decides again just before deleting, since foreign objects may have appeared. It deletes no more than p
// but for controllers' leftovers, and returns inventory.ErrStale if a tenant has appeared that nobody has agreed to delete.
func (p *Plan) Recheck(ctx context.Context, s *survey.Survey) (*Plan, error) {
	if !slices.ContainsFunc(p.Delete, func(item *Item) bool { return isContainer(item) || item.leftover }) {
		return p, nil
	}
	again, err := Decide(ctx, s, p.request)
	if err != nil {
		return nil, err
	}
	for _, kept := range p.Keep {
		if at := slices.IndexFunc(again.Delete, func(item *Item) bool { return item.ID == kept.ID }); at >= 0 {
			again.Delete, again.Keep = slices.Delete(again.Delete, at, at+1), append(again.Keep, kept)
		}
	}
	agreed := map[object.ID]bool{}
	for _, item := range p.Delete {
		agreed[item.ID] = true
	}
	if slices.ContainsFunc(again.Delete, func(item *Item) bool { return !agreed[item.ID] && !item.leftover }) {
		return nil, inventory.ErrStale
	}
	return again, nil
}
