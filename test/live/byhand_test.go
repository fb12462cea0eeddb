//go:build live && linux

package live

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kfctl/kfctl/internal/testenv"
	"github.com/kfctl/kfctl/internal/testenv/node"
	"github.com/kfctl/kfctl/test/live/cluster"
)

var byHand = flag.Bool("by-hand", false, "run TestByHand, which keeps a cluster until it is interrupted")

// TestByHand is "make live-cluster". It is a test only because the cluster needs one to live in.
func TestByHand(t *testing.T) {
	if !*byHand && node.Work() == "" {
		t.Skip("run make live-cluster")
	}
	cluster.Run(t, func(c *cluster.Cluster) {
		for _, version := range []string{oldest, previous, current} {
			newApp(t, c, "kfctl", "--version", version).serveImages(t)
		}
		fmt.Printf("The cluster is up until Ctrl-C. In another shell, as root:\n\n"+
			"export KUBECONFIG=%s KFCTL_MIRROR=%s\nnsenter --net=/proc/$(cat %s)/ns/net bash\n\n",
			c.Kubeconfig, testenv.Mirror(t), filepath.Join(node.Work(), node.PIDFile))
		<-t.Context().Done()
	})
}
