package oracle

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"
)

// parallelTries is how many smaller histories are played at once.
const parallelTries = 6

// shrink returns the smallest history that it can find by the deadline, and that still fails.
// The function fails returns the number of steps up to the violation, or 0.
func shrink(h history, deadline time.Time, fails func(history) int) history {
	tried := map[string]bool{h.String(): true}
	for time.Now().Before(deadline) {
		var batch []history
		for _, candidate := range smaller(h) {
			if len(batch) < parallelTries && !tried[candidate.String()] {
				tried[candidate.String()] = true
				batch = append(batch, candidate)
			}
		}
		if len(batch) == 0 {
			break
		}
		var group sync.WaitGroup
		for i, candidate := range batch {
			group.Go(func() { batch[i] = candidate[:fails(candidate)] })
		}
		group.Wait()
		for _, failing := range batch {
			if len(failing) > 0 && len(failing.String()) < len(h.String()) {
				h = failing
			}
		}
	}
	return h
}

// smaller returns what is left of a history without some steps or words, the boldest cuts first.
func smaller(h history) (candidates []history) {
	// Most violations need only the app, one install and the last steps.
	for tail := 1; tail <= 6 && tail+2 < len(h); tail++ {
		app := knobs{}
		for _, st := range h[:len(h)-tail] {
			if st[0] == "set" {
				app = app.with(st[1:])
			}
		}
		edits := step{"set"}
		for _, key := range slices.Sorted(maps.Keys(app)) {
			edits = append(edits, key+"="+app[key])
		}
		candidates = append(candidates, slices.Concat(history{edits, {"apply"}}, h[len(h)-tail:]))
	}
	for size := len(h) / 2; size > 0; size /= 2 {
		for end := len(h) - 1; end >= size; end -= size {
			candidates = append(candidates, slices.Concat(h[:end-size], h[end:]))
		}
	}
	for _, size := range []int{8, 4, 2, 1} {
		for i, st := range h {
			for end := len(st); end > size; end -= size {
				shorter := slices.Clone(h)
				shorter[i] = slices.Concat(st[:end-size], st[end:])
				candidates = append(candidates, shorter)
			}
		}
	}
	return candidates
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	long := parseHistory("set web=on db=on db.via=env; apply --adopt; other hold; look; set web.image=2; apply; " +
		"other make-pvc; look; set db.image=2; delete --delete-data kill=2; look")
	fails := func(h history) int {
		wanted := []string{"db=on", "make-pvc", "kill=2"}
		for i, st := range h {
			if st.has(wanted[0]) {
				wanted = wanted[1:]
			}
			if len(wanted) == 0 {
				return i + 1
			}
		}
		return 0
	}
	const want = "set db=on; other make-pvc; delete kill=2"
	if got := shrink(long, time.Now().Add(time.Minute), fails).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
