// Package live keeps the part of a cluster that a run cares about, from lists and then from watches.
package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// State is safe for concurrent use. It holds one query's objects for each kind.
type State struct {
	Client *kube.Client

	mu      sync.Mutex
	feeds   map[schema.GroupKind]*feed
	waiters map[object.ID][]chan struct{}
}

// feed is the state of one query. It is a kube.Follower.
type feed struct {
	state           *State
	query           kube.Query
	resourceVersion string
	objects         map[object.ID]*kube.Live
	// deleted holds the last state of each object that has gone while it was followed.
	deleted  map[object.ID]*kube.Live
	followed bool
	failure  error
}

// New returns an empty state.
func New(client *kube.Client) *State {
	return &State{Client: client, feeds: map[schema.GroupKind]*feed{}, waiters: map[object.ID][]chan struct{}{}}
}

// Load lists q, in place of whatever was known of its kind.
func (s *State) Load(ctx context.Context, q kube.Query) error {
	items, resourceVersion, err := s.Client.List(ctx, q, nil)
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", q.Plural, err)
	}
	f := s.newFeed(q, resourceVersion)
	f.Replace(items)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds[q.GroupKind()] = f
	return nil
}

func (s *State) newFeed(q kube.Query, resourceVersion string) *feed {
	return &feed{
		state: s, query: q, resourceVersion: resourceVersion,
		objects: map[object.ID]*kube.Live{}, deleted: map[object.ID]*kube.Live{},
	}
}

// Loaded reports whether a kind has been listed.
func (s *State) Loaded(kind schema.GroupKind) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.feeds[kind] != nil
}

// Follow keeps q's kind up to date until ctx ends, going on from its Load if there was one. Repeats are ignored.
func (s *State) Follow(ctx context.Context, q kube.Query) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[q.GroupKind()]
	if f == nil {
		f = s.newFeed(q, "")
		s.feeds[q.GroupKind()] = f
	}
	if f.followed {
		return
	}
	f.query, f.followed = q, true
	go func() {
		err := s.Client.Follow(ctx, q, f.resourceVersion, f)
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			f.failure = fmt.Errorf("cannot watch %s: %w", q.Plural, err)
			s.wakeAll()
		}
	}()
}

// IsFollowed reports whether a watch keeps a kind up to date.
func (s *State) IsFollowed(kind schema.GroupKind) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[kind]
	return f != nil && f.followed && f.failure == nil
}

// Get returns an object, or nil.
func (s *State) Get(id object.ID) *kube.Live {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.feeds[id.GroupKind()]; f != nil {
		return f.objects[id]
	}
	return nil
}

// Deleted returns an object as it was last seen before it went, or nil.
func (s *State) Deleted(id object.ID) *kube.Live {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.feeds[id.GroupKind()]; f != nil {
		return f.deleted[id]
	}
	return nil
}

// Kinds returns the kinds that have been listed or are followed.
func (s *State) Kinds() []schema.GroupKind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.feeds))
}

// All returns the objects of a kind, sorted.
func (s *State) All(kind schema.GroupKind) []*kube.Live {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []*kube.Live
	if f := s.feeds[kind]; f != nil {
		for _, l := range f.objects {
			all = append(all, l)
		}
	}
	slices.SortFunc(all, func(a, b *kube.Live) int { return a.ID.Compare(b.ID) })
	return all
}

// Await calls done now and whenever one of ids changes, until it returns true.
// An id without a name stands for its whole kind, and a Service counts as changed when its EndpointSlices do.
func (s *State) Await(ctx context.Context, ids []object.ID, done func() bool) error {
	changed := make(chan struct{}, 1)
	s.mu.Lock()
	for _, id := range ids {
		s.waiters[id] = append(s.waiters[id], changed)
	}
	s.mu.Unlock()
	for !done() {
		if err := s.failure(ids); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (s *State) failure(ids []object.ID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		kinds := []schema.GroupKind{id.GroupKind()}
		if id.GroupKind() == object.Service {
			kinds = append(kinds, kube.EndpointSlices.GroupKind())
		}
		for _, kind := range kinds {
			if f := s.feeds[kind]; f != nil && f.failure != nil {
				return f.failure
			}
		}
	}
	return nil
}

func (s *State) wake(id object.ID) {
	for _, changed := range s.waiters[id] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func (s *State) wakeAll() {
	for id := range s.waiters {
		s.wake(id)
	}
}

func (f *feed) Replace(items []*kube.Live) {
	objects := make(map[object.ID]*kube.Live, len(items))
	for _, l := range items {
		objects[l.ID] = l
	}
	f.state.mu.Lock()
	defer f.state.mu.Unlock()
	for id, l := range f.objects {
		if objects[id] == nil {
			f.deleted[id] = l
		}
	}
	f.objects = objects
	f.state.wakeAll()
}

func (f *feed) Update(l *kube.Live, deleted bool) {
	f.state.mu.Lock()
	defer f.state.mu.Unlock()
	if deleted {
		delete(f.objects, l.ID)
		f.deleted[l.ID] = l
	} else {
		f.objects[l.ID] = l
	}
	f.state.wake(l.ID)
	f.state.wake(object.NewID(l.ID.GroupKind(), "", ""))
	if service := l.Labels[discoveryv1.LabelServiceName]; service != "" {
		f.state.wake(object.NewID(object.Service, l.Namespace, service))
	}
}
