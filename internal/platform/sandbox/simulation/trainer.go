package simulation

import (
	"cmp"
	"context"
	"slices"
)

const runtimeInUse = "trainer.kubeflow.org/resource-in-use"

// playTrainer holds each runtime for as long as a TrainJob names it, even a finished one.
// As with the real controller, the finalizer then stays until the runtime is deleted.
func (s *simulation) playTrainer(life context.Context) {
	var jobs, namespaced, clusterWide *customView
	l := s.newLoop("training runtimes", func(ctx context.Context, name key) error {
		runtimes := namespaced
		if name.Namespace == "" {
			runtimes = clusterWide
		}
		obj, client := runtimes.get(name)
		if obj == nil || !s.acting(trainer) {
			return nil
		}
		inUse := slices.ContainsFunc(jobs.all(), func(job *custom) bool { return runtimeOf(job) == name })
		if inUse == (obj.GetDeletionTimestamp() != nil) {
			return nil
		}
		return setFinalizer(ctx, client, obj, trainer, runtimeInUse, inUse)
	})
	enqueue := func(obj *custom) { l.Add(keyOf(obj)) }
	jobs = s.watchCustom(life, "trainjobs.trainer.kubeflow.org", func(job *custom) { l.Add(runtimeOf(job)) })
	namespaced = s.watchCustom(life, "trainingruntimes.trainer.kubeflow.org", enqueue)
	clusterWide = s.watchCustom(life, "clustertrainingruntimes.trainer.kubeflow.org", enqueue)
	s.whenActing(trainer, func() { addAll(l, slices.Concat(namespaced.all(), clusterWide.all())) })
}

func runtimeOf(job *custom) key {
	name := key{Name: textAt(job, "spec", "runtimeRef", "name")}
	if cmp.Or(textAt(job, "spec", "runtimeRef", "kind"), "ClusterTrainingRuntime") == "TrainingRuntime" {
		name.Namespace = job.GetNamespace()
	}
	return name
}
