package node

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kfctl/kfctl/internal/agent/image"
	"github.com/kfctl/kfctl/internal/testenv"
)

// Registry is where the node asks for every image that it lacks, whatever host the image's name has.
const Registry = "127.0.0.1:5000"

const pauseImage = "localhost/pause:test"

//go:embed boot.sh
var bootScript string

// Options configures one boot.
type Options struct {
	Name string
	// Labels are as for kubelet's --node-labels.
	Labels string
	// Settings are lines to add to kubelet's configuration.
	Settings string
}

// Node is a running machine. Its disk is the folder "disk" in Work, and its console is the file "boot.log".
type Node struct {
	BootID string
	init   *exec.Cmd
}

// Boot starts the machine, and returns once its Node shows the new boot. It must be called inside the namespaces.
func Boot(t *testing.T, cluster *testenv.Cluster, opts Options) *Node {
	work := Work()
	_, path := cluster.User(t, "system:node:"+opts.Name, "system:nodes")
	must(t, os.Rename(path, filepath.Join(work, "kubelet.kubeconfig")))
	pause, err := image.Append(empty.Index, runtime.GOARCH, v1.Config{Cmd: []string{"/busybox", "sleep", "100000"}},
		map[string][]byte{"busybox": Busybox(t)})
	must(t, err)
	must(t, image.WriteTarball(filepath.Join(work, "pause.tar"), pauseImage, pause))
	log, err := os.Create(filepath.Join(work, "boot.log"))
	must(t, err)
	defer log.Close()

	n := &Node{BootID: string(uuid.NewUUID())}
	n.init = exec.Command("sh", "-c", bootScript, "boot.sh", work, n.BootID,
		"--hostname-override="+opts.Name, "--node-ip="+Address, "--node-labels="+opts.Labels)
	n.init.Env = append(os.Environ(), "PAUSE_IMAGE="+pauseImage, "REGISTRY="+Registry, "KUBELET_SETTINGS="+opts.Settings)
	n.init.Stdout, n.init.Stderr = log, log
	n.init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	must(t, n.init.Start())
	nodes := coreclient.NewForConfigOrDie(cluster.Admin).Nodes()
	testenv.Eventually(t, func() error {
		live, err := nodes.Get(t.Context(), opts.Name, metav1.GetOptions{})
		if err == nil && live.Status.NodeInfo.BootID != n.BootID {
			return errors.New("the Node has not shown the new boot ID")
		}
		return err
	})
	return n
}

// CutPower kills every process of the machine at once.
func (n *Node) CutPower(t *testing.T) {
	must(t, n.init.Process.Kill())
	_ = n.init.Wait()
	pods, err := filepath.Glob(cgroupRoot + "/*/kubepods")
	must(t, err)
	for _, folder := range pods {
		removeCgroup(t, folder)
	}
}

// Ctr runs containerd's client on the machine, in kubelet's namespace.
func (n *Node) Ctr(args ...string) error {
	enter := []string{"--target", strconv.Itoa(n.init.Process.Pid), "--mount", "ctr", "--namespace", "k8s.io"}
	if output, err := exec.Command("nsenter", append(enter, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ctr %q: %w\n%s", args, err, output)
	}
	return nil
}

// Busybox returns the host's static busybox, for images.
func Busybox(t *testing.T) []byte {
	path, err := exec.LookPath("busybox")
	must(t, err)
	program, err := os.ReadFile(path)
	must(t, err)
	return program
}
