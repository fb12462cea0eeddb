package plan

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kfctl/kfctl/internal/engine/fields"
	"github.com/kfctl/kfctl/internal/engine/graph"
	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// explain reads the objects that will change, and finds their diffs and the changes that the server would refuse.
func (p *Draft) explain(ctx context.Context) error {
	steps := slices.DeleteFunc(p.Writes(), func(step *Step) bool {
		return step.Action != Update || step.Live == nil || step.Adopt && !p.Adopt || step.IsSharedAccount()
	})
	if err := live.Each(ctx, steps, p.readContent); err != nil {
		return err
	}
	for _, step := range steps {
		if step.Content == nil {
			continue
		}
		if step.Entry.GroupKind() == object.CRD {
			p.checkStoredVersions(step)
		}
		// An object that we sent just so can differ only by what admission did to it.
		sentAsIs := step.Live.Annotations[object.HashAnnotation] == step.hash
		if path := fields.Immutable(step.Entry.GroupKind(), step.Content, step.Fields); path != "" && !sentAsIs {
			if err := p.mustReplace(ctx, step, path+" cannot change in place"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Draft) readContent(ctx context.Context, step *Step) error {
	l := step.Live
	if version := kube.As[metav1.TypeMeta](l).APIVersion; l.Raw == nil || version != "" && version != step.Object.GetAPIVersion() {
		r, served := p.Survey.Client.Catalog.Version(step.Resource.GroupVersionKind)
		if !served {
			r, _ = p.Survey.Client.Catalog.Kind(step.Entry.GroupKind())
		}
		var err error
		if l, err = p.Survey.Client.Get(ctx, r, step.Entry.ID); err != nil {
			return fmt.Errorf("cannot read %s: %w", step.Entry.ID, err)
		}
	}
	if step.Live = l; l == nil {
		step.Action = Create
		return nil
	}
	if err := json.Unmarshal(l.Raw, &step.Content); err != nil {
		return err
	}
	fields.KeepCreateOnly(step.Object, step.Content)
	fields.KeepClaimAsBound(step.Object, step.Content)
	step.Fields = step.Ownership(l).Diff(step.Content, step.Adopt)
	if len(step.Fields) == 0 && step.Reason == "" {
		step.Reason = "no field differs; only kfctl's hash of it is renewed"
	}
	return nil
}

// mustReplace turns an update into a replacement, or into a fault if that is not allowed.
func (p *Draft) mustReplace(ctx context.Context, step *Step, why string) error {
	kind := step.Entry.GroupKind()
	refusal := fault.New(step.Object.Where(), "%s", why)
	if p.Policy.IsData(kind) || kind == object.Namespace || kind == object.CRD || step.Object.GetAnnotations()[object.DataAnnotation] == "true" {
		p.Faults.Add(refusal.WithCure("replacing it would lose data, so undo the change, or give the new object another name and move the data"))
		return nil
	}
	owned, err := p.claimOwnedBy(ctx, step.Live)
	switch step.Action, step.Reason = Replace, why; {
	case err != nil:
		return err
	case owned != nil:
		p.Faults.Add(refusal.WithCure("replacing it would delete %s, which it owns; undo the change, or first end that ownership", owned.ID))
	case !p.Recreate && !slices.Contains(p.Policy.Replaceable, step.Entry.ID):
		p.Faults.Add(refusal.WithCure("pass --recreate to delete it and create it again"))
	}
	return nil
}

// claimOwnedBy returns a claim that would be deleted along with l, or nil.
func (p *Draft) claimOwnedBy(ctx context.Context, l *kube.Live) (*kube.Live, error) {
	claims, _, err := p.Survey.Client.List(ctx, kube.Query{Resource: kube.Claims, Namespace: l.Namespace}, func(claim *kube.Live) bool { return len(claim.OwnerReferences) > 0 })
	if err != nil {
		return nil, fmt.Errorf("cannot list claims: %w", err)
	}
	known := map[types.UID]*kube.Live{}
	for _, claim := range claims {
		if owners, err := p.Survey.OwnersOf(ctx, claim, known); err != nil || slices.Contains(owners, l.UID) {
			return claim, err
		}
	}
	return nil, nil
}

func (p *Plan) checkStoredVersions(step *Step) {
	type status struct{ StoredVersions []string }
	for _, stored := range kube.As[struct{ Status status }](step.Live).Status.StoredVersions {
		if !slices.ContainsFunc(graph.Versions(step.Object), func(v graph.Version) bool { return v.Name == stored }) {
			p.Faults.Add(fault.New(step.Object.Where(), "it drops version %s, in which objects may still be stored", stored).
				WithCure("first apply a release that stores a newer version and still has %s, rewrite every object, and remove %[1]s from the CRD's status.storedVersions", stored))
		}
	}
}
