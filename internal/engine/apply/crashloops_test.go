package apply

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestBackOffOf(t *testing.T) {
	for _, c := range []struct {
		reason, message string
		want            time.Duration
	}{
		{"CrashLoopBackOff", "back-off 10s restarting failed container=main pod=web-0_ml(1)", 10 * time.Second},
		{"CrashLoopBackOff", "back-off 2m40s restarting failed container=main pod=web-0_ml(1)", 160 * time.Second},
		{"CrashLoopBackOff", "worded in some other way", 0},
		{"ImagePullBackOff", `Back-off pulling image "web:1"`, 0},
	} {
		waiting := []corev1.ContainerStatus{{}, {State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: c.reason, Message: c.message},
		}}}
		for _, status := range []corev1.PodStatus{{ContainerStatuses: waiting}, {InitContainerStatuses: waiting}} {
			if got := backOffOf(corev1.Pod{Status: status}); got != c.want {
				t.Errorf("%s: got %s, want %s", c.message, got, c.want)
			}
		}
	}
}
