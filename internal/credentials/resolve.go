package credentials

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
)

// Secret is what a cluster holds under one name.
type Secret struct {
	Data map[string]string
	// Revision counts how often kfctl has changed the data.
	Revision int
	// Ours says that it carries the app's label.
	Ours bool
}

// Cluster is the little that credentials need to read. Each answer is remembered.
type Cluster interface {
	// Secret returns the Secret of that name, whatever its content suffix, or nil.
	Secret(ctx context.Context, id object.ID) (*Secret, error)
	// HasClaim reports whether a PersistentVolumeClaim exists.
	HasClaim(ctx context.Context, namespace, name string) (bool, error)
}

// Keeper finds the values of one app's credentials. Those that it generates stay the same while it lives.
type Keeper struct {
	app       *app.App
	specs     []Spec
	generated Entries
}

// NewKeeper returns the keeper of the given credentials.
func NewKeeper(a *app.App, specs []Spec) *Keeper {
	return &Keeper{app: a, specs: specs, generated: Entries{}}
}

// Add takes on more credentials.
func (k *Keeper) Add(specs ...Spec) { k.specs = append(k.specs, specs...) }

// Specs returns the credentials that the app has.
func (k *Keeper) Specs() []Spec { return k.specs }

// Request says where values may come from, and whether they are kept.
type Request struct {
	// Cluster is nil if there is none to read.
	Cluster Cluster
	// Inherited holds values, by name, that the cluster has outside their places.
	Inherited map[string]string
	// Save writes the credentials file.
	Save bool
	// Applying says that the values are about to go into the cluster.
	Applying bool
	// Only, if set, picks the credentials to resolve.
	Only func(*Spec) bool
	// Existing leaves out the values that would have to be generated.
	Existing bool
}

// Values are resolved credentials.
type Values struct {
	Entries  Entries
	Warnings fault.List
	// InCluster says which of them the cluster holds already. It is nil if none was read.
	InCluster map[string]bool
	live      map[object.ID]*Secret
}

// ErrRaced says that values which the keeper gave out earlier cannot be kept, and must not be applied.
var ErrRaced = errors.New("another run has generated the credentials in the meantime; run this one again")

// Resolve finds a value for each credential. With an error, it still returns those that it found.
func (k *Keeper) Resolve(ctx context.Context, req Request) (*Values, error) {
	stored, err := Load(k.app.Dir)
	if err != nil {
		return nil, err
	}
	before := maps.Clone(stored)
	r := &resolution{Keeper: k, Request: req}
	if err := r.run(ctx, stored); err != nil || !req.Save || maps.Equal(before, stored) {
		return r.values, err
	}
	// Once more under the lock: another run may have generated values in the meantime.
	err = Update(ctx, k.app.Dir, func(stored Entries) error { return r.run(ctx, stored) })
	if err != nil && !r.invented && !errors.Is(err, ErrRaced) {
		r.values.Warnings.Add(fault.Warn("", "the cluster's credentials were not copied to this machine: %w", err))
		return r.values, nil
	}
	return r.values, err
}

type resolution struct {
	*Keeper
	Request
	values   *Values
	invented bool
}

func (r *resolution) run(ctx context.Context, stored Entries) error {
	r.values = &Values{Entries: Entries{}, live: map[object.ID]*Secret{}}
	if r.Cluster != nil {
		r.values.InCluster = map[string]bool{}
	}
	var faults fault.List
	for i := range r.specs {
		spec := &r.specs[i]
		if r.Only != nil && !r.Only(spec) {
			continue
		}
		live, err := r.liveValue(ctx, spec)
		if err != nil {
			r.values = nil
			return err
		}
		if live == nil && r.outlivedItsInstall(ctx, spec, stored[spec.Name]) {
			delete(stored, spec.Name)
			faults.Add(fault.Warn(Path(r.app.Dir), "%s had a published value that nothing in the cluster needs, and gets a new one", spec.Name))
		}
		entry, found, err := r.choose(ctx, spec, stored, live)
		if errors.Is(err, ErrRaced) {
			clear(r.generated)
			return err
		}
		if faults.Add(err); !found {
			continue
		}
		entry.Applied = entry.Applied || r.Applying
		if r.values.Entries[spec.Name] = entry; live != nil {
			r.values.InCluster[spec.Name] = *live == entry.Value
		}
		if spec.Source == nil || spec.IsLogin() {
			stored[spec.Name] = entry
		}
	}
	r.values.Warnings = faults.Warnings()
	return faults.Err()
}

func (r *resolution) liveValue(ctx context.Context, spec *Spec) (*string, error) {
	if r.Cluster == nil {
		return nil, nil
	}
	var value *string
	for _, place := range slices.Concat(spec.Places, spec.FormerPlaces) {
		secret, err := r.Cluster.Secret(ctx, place.Secret)
		if err != nil {
			return nil, err
		}
		if r.values.live[place.Secret] = secret; secret != nil && value == nil {
			if text, ok := secret.Data[place.Key]; ok {
				value = new(place.unwrap(text))
			}
		}
	}
	if text, ok := r.Inherited[spec.Name]; ok {
		value = &text
	}
	return value, nil
}

// outlivedItsInstall reports whether a published value was kept for an adopted install whose data is gone.
func (r *resolution) outlivedItsInstall(ctx context.Context, spec *Spec, entry Entry) bool {
	return r.Cluster != nil && !r.Existing && spec.Source == nil && entry.Applied &&
		spec.IsPublished(entry) && r.checkNoData(ctx, spec) == nil
}

func (r *resolution) choose(ctx context.Context, spec *Spec, stored Entries, live *string) (Entry, bool, error) {
	entry, known := stored[spec.Name]
	if spec.Source != nil {
		return r.supplied(ctx, spec, entry, live)
	}
	if earlier, ok := r.generated[spec.Name]; ok && r.Save && known && !entry.Pending && earlier.Value != entry.Value && live == nil {
		return Entry{}, false, ErrRaced
	}
	switch {
	case live != nil && known:
		return reconcile(spec, entry, *live), true, nil
	case live != nil:
		return Entry{Value: *live, Applied: true}, true, nil
	case known && entry.Applied:
		entry.Pending = false
		return entry, true, nil
	case r.Existing:
		return entry, known, nil
	}
	if err := r.checkNoData(ctx, spec); err != nil {
		return Entry{}, false, err
	}
	if r.invented = true; known {
		return entry, true, nil
	}
	if entry, ok := r.generated[spec.Name]; ok {
		return entry, true, nil
	}
	entry, err := spec.Generate()
	if err == nil {
		r.generated[spec.Name] = entry
	}
	return entry, err == nil, err
}

// reconcile decides between this machine's value and the cluster's.
func reconcile(spec *Spec, entry Entry, live string) Entry {
	switch {
	case entry.Value == live:
		if entry.Pending {
			entry.Pending, entry.Previous = false, nil
		}
		entry.Applied = true
		return entry
	case entry.Pending && entry.Previous == nil:
		entry.Previous = &live
		return entry
	case entry.Pending && *entry.Previous == live:
		// Had the cluster a third value, someone would have changed it since, and theirs would stand.
		return entry
	case spec.IsLogin() && entry.Password != "" && opens(entry.Password, live):
		return Entry{Value: live, Password: entry.Password, Applied: true}
	}
	return Entry{Value: live, Applied: true, Previous: &entry.Value}
}

// checkNoData refuses to make up a password for data that was written under another.
func (r *resolution) checkNoData(ctx context.Context, spec *Spec) error {
	if r.Cluster == nil {
		return nil
	}
	place := spec.Places[0]
	for _, claim := range spec.Claims {
		exists, err := r.Cluster.HasClaim(ctx, place.Secret.Namespace, claim)
		if err != nil {
			return err
		}
		if exists {
			return fault.New(object.NewID(object.Claim, place.Secret.Namespace, claim).String(),
				"holds data, and its credential %s is neither in %s nor in %s", spec.Name, place.Secret, Path(r.app.Dir)).
				WithCure("Bring it back with `kfctl credentials import FILE`, or recreate that Secret with key %s. To start afresh, delete the claim.", place.Key)
		}
	}
	return nil
}
