package remove

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/engine/policy"
	"github.com/kfctl/kfctl/internal/engine/ready"
	"github.com/kfctl/kfctl/internal/engine/survey"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

const leaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

// census is everything that deleting the doomed items could take along.
type census struct {
	Request
	Survey *survey.Survey
	items  map[types.UID]*Item
	// namespaces and definitions are the doomed containers.
	namespaces  map[string]*Item
	definitions map[schema.GroupKind]*Item

	objects  map[object.ID]*kube.Live
	byUID    map[types.UID]*kube.Live
	unlisted map[kube.Resource]error
}

func isContainer(item *Item) bool {
	return item.GroupKind() == object.Namespace || item.GroupKind() == object.CRD
}

// isTenantNamespace marks a namespace that goes with all that is in it.
func isTenantNamespace(item *Item) bool {
	return item != nil && item.GroupKind() == object.Namespace && item.Derived
}

func ownerKind(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

func takeCensus(ctx context.Context, s *survey.Survey, request Request, items []*Item) (*census, error) {
	c := &census{
		Request: request, Survey: s,
		items: map[types.UID]*Item{}, namespaces: map[string]*Item{}, definitions: map[schema.GroupKind]*Item{},
		objects: map[object.ID]*kube.Live{}, byUID: map[types.UID]*kube.Live{}, unlisted: map[kube.Resource]error{},
	}
	catalog := s.Client.Catalog
	for _, item := range items {
		if item.Live != nil {
			c.items[item.Live.UID] = item
		}
		switch {
		case !isDoomed(item):
		case item.GroupKind() == object.Namespace:
			c.namespaces[item.Name] = item
		case item.GroupKind() == object.CRD:
			if r, served := catalog.Defined(item.Name); served {
				c.definitions[r.GroupKind()] = item
			} else if item.Live.DeletionTimestamp == nil && ready.Of(item.Live, s.State).Ready {
				item.Kept = "it serves no version, so its objects cannot be listed"
			}
		}
	}
	var mu sync.Mutex
	err := live.Each(ctx, catalog.All(), func(ctx context.Context, r kube.Resource) error {
		q, keep := c.query(r)
		if keep == nil {
			return nil
		}
		found, _, err := s.Client.List(ctx, q, keep)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			if r.GroupKind() == object.Claim {
				return fmt.Errorf("cannot list %s: %w", r.Plural, err)
			}
			c.unlisted[r] = err
		}
		for _, l := range found {
			l.ManagedFields = nil
			c.objects[l.ID], c.byUID[l.UID] = l, l
		}
		return ctx.Err()
	})
	return c, err
}

// query says which objects of a kind matter. Keep is nil if none do.
func (c *census) query(r kube.Resource) (q kube.Query, keep func(*kube.Live) bool) {
	q = kube.Query{Resource: r}
	kind := r.GroupKind()
	switch {
	case !r.Stored:
		return q, nil
	case c.definitions[kind] != nil:
		return q, func(*kube.Live) bool { return true }
	case kind == object.Claim || c.Policy.IsTenant(kind):
		return q, func(l *kube.Live) bool { return c.namespaces[l.Namespace] != nil || len(l.OwnerReferences) > 0 }
	case !r.Namespaced || len(c.namespaces) == 0 || kind.Kind == "Event":
		return q, nil
	case len(c.namespaces) == 1:
		q.Namespace = slices.Collect(maps.Keys(c.namespaces))[0]
	}
	return q, func(l *kube.Live) bool { return c.namespaces[l.Namespace] != nil }
}

func (c *census) sorted() []*kube.Live {
	return slices.SortedFunc(maps.Values(c.objects), func(a, b *kube.Live) int { return a.ID.Compare(b.ID) })
}

// keepOwnersOfData keeps what the garbage collector would take a claim or a tenant along with.
func (c *census) keepOwnersOfData(ctx context.Context) error {
	known := maps.Clone(c.byUID)
	for _, data := range c.sorted() {
		if c.DeleteData || !c.Policy.IsData(data.ID.GroupKind()) {
			continue
		}
		owners, err := c.Survey.OwnersOf(ctx, data, known)
		if err != nil {
			return err
		}
		for _, uid := range owners {
			if item := c.items[uid]; item != nil && isDoomed(item) {
				item.Kept = "it owns " + data.ID.String()
			}
		}
	}
	return nil
}

// keepContainers keeps each namespace and CRD that holds something which is not going anyway.
func (c *census) keepContainers() {
	keep := func(container *Item, why string) {
		// One that is already being deleted cannot be saved.
		if container != nil && isDoomed(container) && !isTenantNamespace(container) && container.Live.DeletionTimestamp == nil {
			container.Kept = why
		}
	}
	holds := func(id object.ID) {
		keep(c.namespaces[id.Namespace], "it holds "+id.String())
		keep(c.definitions[id.GroupKind()], "it defines "+id.String())
	}
	all := c.sorted()
	// Data makes the most telling reason.
	for _, l := range all {
		if c.Policy.IsData(l.ID.GroupKind()) && !c.going(l, nil) {
			holds(l.ID)
		}
	}
	for _, id := range c.Staying {
		holds(id)
	}
	for _, l := range all {
		if !c.going(l, nil) {
			holds(l.ID)
		}
	}
	for r, err := range c.unlisted {
		why := fmt.Sprintf("its %s cannot be listed: %v", r.Plural, err)
		keep(c.definitions[r.GroupKind()], why)
		if r.Namespaced {
			for _, namespace := range c.namespaces {
				keep(namespace, why)
			}
		}
	}
}

// going reports whether an object is doomed, is owned by what is, or is a by-product. Trail guards against ownership cycles.
func (c *census) going(l *kube.Live, trail []types.UID) bool {
	if item := c.items[l.UID]; item != nil {
		return isDoomed(item)
	}
	if slices.Contains(trail, l.UID) {
		return false
	}
	trail = append(trail, l.UID)
	// follows reports whether the object that l belongs to is going or gone.
	follows := func(kind schema.GroupKind, name string) bool {
		leader := c.objects[object.NewID(kind, l.Namespace, name)]
		return leader == nil || c.going(leader, trail)
	}
	switch kind := l.ID.GroupKind(); {
	case l.DeletionTimestamp != nil || isTenantNamespace(c.namespaces[l.Namespace]):
		return true
	case c.Policy.IsData(kind) && !c.DeleteData:
		return false
	case policy.MatchesAny(c.Policy.UserData, l.ID):
		return c.DeleteData
	case c.Policy.IsByProduct(l.ID) || kind == object.ConfigMap && l.Annotations[leaderAnnotation] != "":
		return true
	case len(l.OwnerReferences) > 0:
		return !slices.ContainsFunc(l.OwnerReferences, func(owner metav1.OwnerReference) bool { return !c.ownerGoing(l, owner, trail) })
	case kind == schema.GroupKind{Kind: "Endpoints"}:
		return follows(object.Service, l.Name)
	case kind == object.Secret && l.Annotations[corev1.ServiceAccountNameKey] != "":
		return follows(object.ServiceAccount, l.Annotations[corev1.ServiceAccountNameKey])
	}
	return false
}

func (c *census) ownerGoing(l *kube.Live, owner metav1.OwnerReference, trail []types.UID) bool {
	if item := c.items[owner.UID]; item != nil {
		return isDoomed(item)
	}
	if found := c.byUID[owner.UID]; found != nil {
		return c.going(found, trail)
	}
	// The census would have seen this owner, so it is gone and the garbage collector is on its way.
	r, served := c.Survey.Client.Catalog.Kind(ownerKind(owner))
	return served && c.unlisted[r] == nil && (r.Namespaced && c.namespaces[l.Namespace] != nil || c.definitions[r.GroupKind()] != nil)
}

// dependents lists the objects of our own kinds that are about to go.
func (c *census) dependents() []*Item {
	var items []*Item
	for _, l := range c.sorted() {
		kind := l.ID.GroupKind()
		crd := c.definitions[kind]
		namespace := c.namespaces[l.Namespace]
		item := c.items[l.UID]
		goes := item != nil && isDoomed(item) || crd != nil && isDoomed(crd) || namespace != nil && isDoomed(namespace)
		if crd != nil && goes {
			r, _ := c.Survey.Client.Catalog.Kind(kind)
			items = append(items, &Item{Resource: r, Live: l})
		}
	}
	return items
}
