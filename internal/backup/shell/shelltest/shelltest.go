// Package shelltest runs the scripts that are meant for a container, and their servers, on this machine.
package shelltest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kfctl/kfctl/internal/backup/shell"
	"github.com/kfctl/kfctl/internal/testenv"
)

// Local returns a shell that runs the program sh with only these variables.
func Local(sh string, env ...string) shell.Shell {
	return func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
		cmd := exec.CommandContext(ctx, sh, "-c", script)
		var stderr strings.Builder
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, stdout, &stderr, 5*time.Second
		input, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		// As in client-go, a failed read looks like the end of the input, and nothing waits for the copy.
		go func() {
			_, _ = io.Copy(input, stdin)
			_ = input.Close()
		}()
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return nil
	}
}

// Programs returns a folder below .tools/live, such as env/bin, in which the live tests have their servers.
func Programs(t *testing.T, folder string) string {
	path := filepath.Join(testenv.Root(t), ".tools", "live", folder)
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "the servers of `make live-tools`")
	}
	return path
}

// Serve runs a server until the test ends, and shows its output if that has failed.
func Serve(t *testing.T, cmd *exec.Cmd) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, 5*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s: %s", cmd.Path, output.Bytes()[max(0, output.Len()-1500):])
		}
	})
}
