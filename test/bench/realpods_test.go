//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kfctl/kfctl/internal/testenv/node"
	"github.com/kfctl/kfctl/test/live/cluster"
)

const sampleFile = "sample.json"

// TestRealPods gives each installer a fresh real node that has the images already.
func TestRealPods(t *testing.T) {
	if node.Work() == "" {
		if err := node.Check(); err != nil {
			t.Skipf("no real node here: %v", err)
		}
	}
	rounds(t, func(t *testing.T) {
		onRealNode(t, "kfctl", "Real pods: kfctl, cold cache", func(t *testing.T) (string, string) {
			return "kfctl init . && kfctl show", "rm -r $XDG_CACHE_HOME && kfctl apply"
		})
		onRealNode(t, "flux", "Real pods: Flux's ssa", func(t *testing.T) (string, string) {
			render := build(t)
			return render, fluxScript(render)
		})
		onRealNode(t, "loop", "Real pods: upstream's kubectl loop", func(t *testing.T) (string, string) {
			render := build(t)
			return render, loopScript(render)
		})
	})
}

// onRealNode times the script install until every workload is ready. The script render says which images it needs.
func onRealNode(t *testing.T, name, row string, scripts func(*testing.T) (render, install string)) {
	t.Run(name, func(t *testing.T) {
		work := cluster.Run(t, func(c *cluster.Cluster) {
			s := newShell(t, c.Cluster)
			render, install := scripts(t)
			s.run(render + " >rendered.yaml")
			manifests, err := os.ReadFile(filepath.Join(s.dir, "rendered.yaml"))
			must(t, err)
			c.ServeImages(t, string(manifests))

			result := s.time(install, func() { awaitWorkloads(t, c) })
			inside, outside := c.Mesh(t)
			result.Mesh = fmt.Sprint(len(outside), " of ", len(inside)+len(outside))
			if name == "kfctl" && (len(outside) > 0 || len(inside) == 0) {
				t.Errorf("%d pods are in the mesh, and these are not: %q", len(inside), outside)
			}
			encoded, err := json.Marshal(result)
			must(t, err)
			must(t, os.WriteFile(filepath.Join(node.Work(), sampleFile), encoded, 0o600))
		})
		if work == "" {
			return
		}
		encoded, err := os.ReadFile(filepath.Join(work, sampleFile))
		must(t, err)
		var result sample
		must(t, json.Unmarshal(encoded, &result))
		record(t, row, result)
	})
}

func awaitWorkloads(t *testing.T, c *cluster.Cluster) {
	deadline := time.Now().Add(10 * time.Minute)
	for unready := c.Unready(t); len(unready) > 0; unready = c.Unready(t) {
		if time.Now().After(deadline) {
			t.Fatalf("not ready: %q", unready)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
