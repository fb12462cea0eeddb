package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/kfctl/kfctl/internal/cli/ui"
)

func TestChangedLines(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a\nb\nc\nd", "A\nb\nc\nD", "- a + A - d + D"},
		{"allow\nb\nc\ndeny", "deny\nallow\nb\nc", "+ deny - deny"},
		{"a\npassword: (hidden)", "a\npassword: (hidden)", "a hidden value changes"},
	} {
		lines := changedLines(ui.PainterFor(io.Discard), c.before, c.after)
		if got := strings.Join(strings.Fields(strings.Join(lines, " ")), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
