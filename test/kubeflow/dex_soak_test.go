//go:build soak

package kubeflow

import (
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/testenv"
)

// runDex starts Dex with the rendered settings and variables. Only its addresses differ, and it stores in memory.
func (s *site) runDex(got objects) {
	var config map[string]any
	text := strings.ReplaceAll(got.data("ConfigMap auth/dex", "config.yaml"), dexService, s.dex.Listener.Addr().String())
	check(s.t, yaml.Unmarshal([]byte(text), &config))
	root, address := &folder{t: s.t, dir: s.t.TempDir()}, testenv.FreeAddress(s.t)
	config["web"], config["storage"] = map[string]string{"http": address}, map[string]string{"type": "memory"}
	root.write("config.yaml", asYAML(s.t, config))
	serve(s.t, containerEnv(got, "Deployment auth/dex"), tool(s.t, "dex"), "serve", filepath.Join(root.dir, "config.yaml"))
	s.route("/dex/", address)
}

func TestSoakPasswordLoginWithRealDex(t *testing.T) { testPasswordLogin(t, (*site).runDex) }

func TestSoakOpenLoginsEndWithRealDex(t *testing.T) { testOpenLoginsEnd(t, (*site).runDex, true) }
