package kubeflow

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kfctl/kfctl/internal/object/edit"
	"github.com/kfctl/kfctl/internal/testenv"
)

// tool returns a program that the Makefile builds.
func tool(t *testing.T, name string) string {
	program := filepath.Join(testenv.Root(t), ".tools", name)
	if _, err := os.Stat(program); err != nil {
		testenv.Missing(t, program+"; run make .tools/"+name)
	}
	return program
}

// serve runs a program until the test ends, and shows its output if the test fails.
func serve(t *testing.T, env []string, program string, args ...string) {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, &output, &output
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", program, &output)
		}
	})
}

// containerEnv returns the environment that a kubelet would give a workload's first container.
func containerEnv(got objects, workload string) []string {
	o := got.get(workload)
	container := edit.Containers(o)[0]
	named := func(kind string, ref any) string {
		return kind + " " + o.GetNamespace() + "/" + edit.BaseName(edit.Text(ref, "name"))
	}
	var env []string
	for _, from := range edit.Items(container["envFrom"]) {
		if from["secretRef"] != nil {
			secret := named("Secret", from["secretRef"])
			for key := range edit.Map(got.get(secret).Object, "data") {
				env = append(env, key+"="+got.data(secret, key))
			}
		}
	}
	for _, variable := range edit.Items(container["env"]) {
		value := edit.Text(variable, "value")
		from, _ := variable["valueFrom"].(map[string]any)
		for field, kind := range map[string]string{"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"} {
			if ref := from[field]; ref != nil {
				value = got.data(named(kind, ref), edit.Text(ref, "key"))
			}
		}
		env = append(env, edit.Text(variable, "name")+"="+value)
	}
	return env
}

func lookup(env []string, name string) string {
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}
