package fields

import (
	"strings"
	"testing"
)

func TestMergePullSecrets(t *testing.T) {
	for _, c := range []struct{ name, live, added, wanted, want string }{
		{"first time", "", "", "ours", "ours"},
		{"after theirs", "theirs", "", "ours", "theirs ours"},
		{"in its place", "ours theirs", "ours", "ours", "ours theirs"},
		{"renamed", "old theirs", "old new", "new", "theirs new"},
		{"taken out by hand", "theirs", "ours", "ours", "theirs ours"},
		{"no longer wanted", "a ours b", "ours", "", "a b"},
	} {
		got := MergePullSecrets(strings.Fields(c.live), strings.Fields(c.added), strings.Fields(c.wanted))
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
