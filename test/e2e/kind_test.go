package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kfctl/kfctl/internal/testenv"
	"github.com/kfctl/kfctl/internal/testenv/enginefake"
)

// withEngine puts a stand-in for Docker and Podman ahead of any that the machine has.
func (p *project) withEngine(m enginefake.Machine, cluster *testenv.Cluster) *enginefake.Engine {
	engine := enginefake.Start(p.t, m, cluster)
	path := ""
	for _, variable := range p.env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			path = value
		}
	}
	p.setenv(engine.Variable()).setenv("PATH", engine.Dir+string(os.PathListSeparator)+path)
	return engine
}

// onFreePort keeps a new app off the default port, which is not the test's.
func (p *project) onFreePort() string {
	port := testenv.FreePort(p.t)
	p.write("app.yaml", kindSection.ReplaceAllString(p.read("app.yaml"), "  kind: {port: "+port+"}\n"))
	return port
}

var kindSection = regexp.MustCompile(`  kind:.*\n(    .*\n)*`)

func TestKindWithoutAnEngine(t *testing.T) {
	t.Parallel()
	p := newProject(t).setenv("PATH", t.TempDir())
	p.fails("init", ".", "--platform", "kind").says("needs Docker or Podman", "--platform sandbox")
	p.ok("init", ".", "--platform", "kind", "--minimal")
	p.fails("apply").says("needs Docker or Podman")
	r := p.fails("doctor")
	if strings.Count(r.stdout, "needs Docker or Podman") != 1 {
		t.Errorf("want it said once: %s", r)
	}
	p.write("app.yaml", p.read("app.yaml")+"access: {host: ml.example.com, tls: {selfSigned: true}}\n")
	p.fails("show").says("platform.kind", "only this machine")
}

func TestKindChecksBeforeItMakesACluster(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	m := enginefake.Roomy(enginefake.Docker)
	m.IsDesktop, m.IsARM, m.MemoryMiB = true, true, 7837
	engine := p.withEngine(m, nil)
	p.ok("init", ".", "--platform", "kind").says("7.7 GiB", "leaves out", "pipelines")
	p.onFreePort()
	engine.Change(func(m *enginefake.Machine) { m.MemoryMiB = 3900 })
	p.fails("apply").says("Give Docker Desktop", "kfctl component remove")

	p.write("mine/objects.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: [wrong]}")
	p.ok("init", "mine", "--platform", "kind", "--from", "mine/objects.yaml")
	p.fails("-C", "mine", "apply").says("objects.yaml")
	if ran := slices.Concat(engine.Commands("docker pull"), engine.Commands("docker run")); len(ran) > 0 {
		t.Errorf("it ran %q", ran)
	}
}
