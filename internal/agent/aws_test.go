package agent_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kfctl/kfctl/internal/agent"
	"github.com/kfctl/kfctl/internal/agent/notice"
	"github.com/kfctl/kfctl/internal/testenv"
)

// useAWSMock runs AWS's own mock, which demands IMDSv2. A later call takes over the address, with no memory of tokens.
func (v *vm) useAWSMock(address string, args ...string) (stop func()) {
	program := filepath.Join(testenv.Root(v.t), ".tools", "ec2-metadata-mock")
	if _, err := os.Stat(program); err != nil {
		testenv.Missing(v.t, "AWS's metadata mock; run: make .tools/ec2-metadata-mock")
	}
	host, port, _ := net.SplitHostPort(address)
	mock := exec.Command(program, append(args, "--imdsv2", "--hostname", host, "--port", port)...)
	mock.Env = []string{"HOME=" + v.t.TempDir()}
	v.must(mock.Start())
	stop = func() {
		_ = mock.Process.Kill()
		_ = mock.Wait()
	}
	v.t.Cleanup(stop)
	v.metadataURL = "http://" + address
	return stop
}

func (v *vm) recordedNotice() (n notice.Notice) {
	v.awaitTaints(agent.DefaultTaint)
	v.must(json.Unmarshal([]byte(v.node().Annotations[agent.NoticeAnnotation]), &n))
	return n
}

func TestAWSMockNotices(t *testing.T) {
	t.Parallel()
	soon := time.Now().Add(20 * time.Minute).UTC().Truncate(time.Second)
	at := soon.Format(time.RFC3339)
	for name, c := range map[string]struct {
		args     []string
		kind     notice.Kind
		deadline time.Time
	}{
		"spot": {[]string{"spot", "--action=stop", "--time=" + at, "--rebalance-delay-sec=9999"},
			notice.Preemption, soon},
		"rebalance": {[]string{"spot", "--mock-delay-sec=9999"}, notice.Rebalance, time.Time{}},
		"scheduled": {[]string{"events", "--code=instance-retirement", "--not-before=" + at}, notice.Maintenance, soon},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVM(t)
			pod := v.addPod("web", grace(45))
			v.useAWSMock(testenv.FreeAddress(t), c.args...)
			v.start("--on-rebalance=drain").ready()
			if got := v.recordedNotice(); got.Kind != c.kind || !got.Deadline.Equal(c.deadline) ||
				!strings.HasPrefix(got.Feed, "aws/") {
				t.Errorf("got %+v", got)
			}
			if got := *v.awaitRemoval(pod).DeletionGracePeriodSeconds; got != 45 {
				t.Errorf("the pod got %d s", got)
			}
		})
	}
}

func TestAWSMockRevokesTheToken(t *testing.T) {
	v := newVM(t)
	address := testenv.FreeAddress(t)
	stop := v.useAWSMock(address, "spot", "--mock-delay-sec=9999")
	pod := v.addPod("web")
	v.start("--on-rebalance=taint").ready()
	if got := v.recordedNotice(); got.Kind != notice.Rebalance {
		t.Fatalf("got %+v", got)
	}
	stop()
	v.assertUntouched(pod)
	v.useAWSMock(address, "spot")
	v.awaitRemoval(pod)
}
