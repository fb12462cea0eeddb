package testenv_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestProgramsLinkNoTestCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../../cmd/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.Lines(string(out)) {
		for _, part := range []string{"/internal/testenv", "/gcpfake", "/sourcetest", "/hack/"} {
			if strings.HasPrefix(path, "github.com/kfctl/") && strings.Contains(path, part) {
				t.Errorf("a program links %s", path)
			}
		}
	}
}
