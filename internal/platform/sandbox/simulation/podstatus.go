package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Markers that make a container fail when its image's name holds them.
const (
	// MissingImage leads to ImagePullBackOff.
	MissingImage = "sandbox-missing"
	// CrashingImage leads to CrashLoopBackOff, or to a failed pod if it may not restart.
	CrashingImage = "sandbox-crash"
)

const (
	exitTerminated = 143
	crashLoop      = "CrashLoopBackOff"
	firstBackOff   = 10 * time.Second
	longestBackOff = 5 * time.Minute
)

func backOff(pod *corev1.Pod, c corev1.Container, delay time.Duration) corev1.ContainerState {
	return waiting(crashLoop, fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", delay, c.Name, pod.Name))
}

// failProbes leaves next's containers running but not ready. Conditions that were false keep their times.
func failProbes(pod, next *corev1.Pod) {
	for i := range next.Status.ContainerStatuses {
		next.Status.ContainerStatuses[i].Ready = false
	}
	next.Status.Conditions = slices.Clone(pod.Status.Conditions)
	setCondition(&next.Status, corev1.PodInitialized, true, "")
	setCondition(&next.Status, corev1.ContainersReady, false, "ContainersNotReady")
	setCondition(&next.Status, corev1.PodReady, false, "ContainersNotReady")
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func ended(code int32) corev1.ContainerState {
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}}
}

// outcome is what becomes of a container once it is started.
func outcome(pod *corev1.Pod, c corev1.Container, runsToEnd bool) corev1.ContainerState {
	crashes := strings.Contains(c.Image, CrashingImage)
	switch {
	case strings.Contains(c.Image, MissingImage):
		return waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.Image))
	case crashes && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return ended(1)
	case crashes:
		return backOff(pod, c, firstBackOff)
	case runsToEnd:
		return ended(0)
	}
	for _, old := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if old.Name == c.Name && old.State.Running != nil {
			return old.State
		}
	}
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

// setStatus derives a pod's phase and conditions from the state that each container is given.
// The same states give the same status, so that nothing is written twice.
func setStatus(pod *corev1.Pod, stateOf func(c corev1.Container, runsToEnd bool) corev1.ContainerState) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	owner := metav1.GetControllerOf(pod)
	isJob := owner != nil && owner.Kind == "Job"
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	initialized := true
	next := func(c corev1.Container, runsToEnd bool) corev1.ContainerStatus {
		if !initialized {
			return containerStatus(c, waiting("PodInitializing", ""))
		}
		return containerStatus(c, stateOf(c, runsToEnd))
	}
	for _, c := range pod.Spec.InitContainers {
		isSidecar := c.RestartPolicy != nil
		current := next(c, isJob || !isSidecar)
		current.Ready = current.Ready || succeeded(current)
		initialized = current.Ready
		status.InitContainerStatuses = append(status.InitContainerStatuses, current)
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, next(c, isJob))
	}
	status.Phase = phaseOf(status)
	ready := every(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
	setCondition(status, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	setCondition(status, corev1.ContainersReady, ready, "ContainersNotReady")
	setCondition(status, corev1.PodReady, ready, "ContainersNotReady")
}

func containerStatus(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
	running := state.Running != nil
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: running, Started: &running}
	if state.Waiting != nil && state.Waiting.Reason == crashLoop {
		status.RestartCount, status.LastTerminationState = 1, ended(1)
	}
	return status
}

func phaseOf(status *corev1.PodStatus) corev1.PodPhase {
	failed := func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil && !succeeded(c) }
	hasRun := func(c corev1.ContainerStatus) bool { return c.State.Waiting == nil || c.RestartCount > 0 }
	switch main := status.ContainerStatuses; {
	case every(main, succeeded):
		return corev1.PodSucceeded
	case slices.ContainsFunc(status.InitContainerStatuses, failed),
		every(main, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }):
		return corev1.PodFailed
	case every(main, hasRun):
		return corev1.PodRunning
	}
	return corev1.PodPending
}

func succeeded(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reasonIfNot string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, reasonIfNot
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}
