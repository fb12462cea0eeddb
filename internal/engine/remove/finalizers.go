package remove

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kfctl/kfctl/internal/engine/inventory"
	"github.com/kfctl/kfctl/internal/engine/live"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
)

// abandonedKinds lists the kinds whose CRD is kept while every workload that could be its controller goes.
func (p *decider) abandonedKinds() (kinds []kube.Resource) {
	s := p.Survey
	leaves := map[object.ID]bool{}
	for _, entry := range p.request.Leaving {
		leaves[entry.ID] = true
	}
	for _, item := range p.Keep {
		r, served := s.Client.Catalog.Defined(item.Name)
		if item.GroupKind() != object.CRD || !served {
			continue
		}
		workloads := slices.DeleteFunc(s.Store.Current.Sorted(), func(entry inventory.Entry) bool {
			isRelated := entry.Component == item.Component || len(p.request.Staying) == 0
			return !object.IsWorkload(entry.GroupKind()) || !isRelated
		})
		stays := func(entry inventory.Entry) bool {
			return !leaves[entry.ID] || slices.ContainsFunc(p.Keep, func(kept *Item) bool { return kept.ID == entry.ID })
		}
		if len(workloads) > 0 && !slices.ContainsFunc(workloads, stays) {
			kinds = append(kinds, r)
		}
	}
	return kinds
}

// releaseKept takes off kept objects the finalizers that only their removed controller would clear.
// With those, nobody could delete them or their namespace. A controller that comes back puts them on again.
func (e *execution) releaseKept(ctx context.Context, kinds []kube.Resource) {
	var released []object.ID
	for _, r := range kinds {
		held, _, err := e.client.List(ctx, kube.Query{Resource: r}, func(l *kube.Live) bool {
			return slices.ContainsFunc(l.Finalizers, func(finalizer string) bool {
				return isControllersOwn(finalizer, r.Group, e.request.Policy.Finalizers)
			})
		})
		if err == nil {
			err = live.Each(ctx, held, func(ctx context.Context, l *kube.Live) error { return e.dropOwnFinalizers(ctx, r, l) })
		}
		if err != nil {
			e.report.Notify(fault.Warn(r.Kind, "the kept objects of this kind may have finalizers that nothing clears: %w", err).
				WithCure("before you delete one, remove its finalizers with kubectl edit"))
			continue
		}
		for _, l := range held {
			released = append(released, l.ID)
		}
	}
	if len(released) > 0 {
		e.report.Notify(fault.Note("",
			"the finalizers of removed controllers were taken off what is kept, so that you can delete it: %s",
			object.Enumerate(released, 3)))
	}
}

func (e *execution) dropOwnFinalizers(ctx context.Context, r kube.Resource, l *kube.Live) (err error) {
	for l != nil {
		var patch struct {
			Metadata struct {
				ResourceVersion string   `json:"resourceVersion"`
				Finalizers      []string `json:"finalizers"`
			} `json:"metadata"`
		}
		patch.Metadata.ResourceVersion = l.ResourceVersion
		patch.Metadata.Finalizers = slices.DeleteFunc(slices.Clone(l.Finalizers), func(finalizer string) bool {
			return isControllersOwn(finalizer, r.Group, e.request.Policy.Finalizers)
		})
		_, err = e.client.Merge(ctx, kube.Write{Resource: r, ID: l.ID}, patch)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		l, err = e.client.Get(ctx, r, l.ID)
	}
	return err
}

// isControllersOwn reports whether a finalizer is one of the known ones, or names the domain of the API group's project.
// Any other may be someone else's.
func isControllersOwn(finalizer, group string, known []string) bool {
	domain, _, _ := strings.Cut(finalizer, "/")
	return slices.Contains(known, finalizer) || projectOf(domain) == projectOf(group)
}

// projectOf returns the end of a domain that one project has to itself. Many share those of Kubernetes.
func projectOf(domain string) string {
	labels, kept := strings.Split(domain, "."), 2
	if strings.HasSuffix(domain, "k8s.io") || strings.HasSuffix(domain, "kubernetes.io") {
		kept = 3
	}
	return strings.Join(labels[max(len(labels)-kept, 0):], ".")
}
