package remove

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/kube"
)

// usesIt ends the reason for keeping an object that another one names.
const usesIt = " uses it"

// keepInUse keeps each custom object that has a finalizer and is named by an object of its API group that stays.
// Its controller would hold it for as long as that other object exists, and that one would not work without it.
func (c *census) keepInUse(ctx context.Context, items []*Item) error {
	var candidates []*Item
	for _, item := range items {
		isCustom := !fields.BuiltIn().IsGroupRegistered(item.Group) && !isContainer(item)
		if !isDoomed(item) || !isCustom || c.Policy.IsTenant(item.GroupKind()) {
			continue
		}
		// An earlier run has taken the finalizer off what it kept.
		keptBefore := strings.HasSuffix(c.Survey.Store.Current.Entries[item.ID].Kept, usesIt)
		if len(item.Live.Finalizers) > 0 || keptBefore {
			candidates = append(candidates, item)
		}
	}
	users, err := c.listGroupsOf(ctx, candidates)
	for again := err == nil; again; {
		again = false
		for _, item := range candidates {
			at := slices.IndexFunc(users, func(l *kube.Live) bool { return uses(l, item.Live) && !c.going(l, nil) })
			if at >= 0 && isDoomed(item) && !isTenantNamespace(c.namespaces[item.Namespace]) {
				item.Kept, again = users[at].ID.String()+usesIt, true
			}
		}
	}
	return err
}

// listGroupsOf reads whole all objects of the items' API groups. A kind whose webhook is down is left out.
func (c *census) listGroupsOf(ctx context.Context, items []*Item) (all []*kube.Live, _ error) {
	for _, r := range c.Survey.Client.Catalog.All() {
		if !r.Stored || !slices.ContainsFunc(items, func(item *Item) bool { return item.Group == r.Group }) {
			continue
		}
		found, _, err := c.Survey.Client.List(ctx, kube.Query{Resource: r, Full: true}, nil)
		if err != nil && !kube.IsWebhookFailure(err) {
			return nil, fmt.Errorf("cannot list %s: %w", r.Plural, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

// uses reports whether user's spec names target.
func uses(user, target *kube.Live) bool {
	inReach := target.Namespace == "" || target.Namespace == user.Namespace
	return user.UID != target.UID && inReach && holdsText(kube.As[struct{ Spec any }](user).Spec, target.Name)
}

func holdsText(value any, text string) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if holdsText(child, text) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsText(item, text) })
	case string:
		return value == text
	}
	return false
}
