package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// Histories mostly wait, so many more run at once than there are cores.
const parallelHistories = 12

func TestOracle(t *testing.T) { judge(t, 200) }

// judge plays a number of generated steps and the histories in testdata, or only the histories in KFCTL_ORACLE_REPLAY.
// If that is set and empty, it plays only generated ones.
func judge(t *testing.T, steps int) {
	steps, seed := setting(t, "STEPS", steps), setting(t, "SEED", 1)
	written, replays := os.LookupEnv("KFCTL_ORACLE_REPLAY")
	if !replays {
		text, err := os.ReadFile("testdata/histories.txt")
		must(err)
		written = string(text)
	}
	var histories []history
	generated := !replays || written == ""
	for i := 0; generated && i*historyLength < steps; i++ {
		histories = append(histories, generate(uint64(seed), i))
	}
	for line := range strings.Lines(written) {
		if h := parseHistory(line); len(h) > 0 && !strings.HasPrefix(line, "#") {
			histories = append(histories, h)
		}
	}

	c, start := startCluster(t), time.Now()
	found := make([]*finding, len(histories))
	var group errgroup.Group
	group.SetLimit(parallelHistories)
	for i, h := range histories {
		earlier := len(slices.Concat(histories[:i]...))
		group.Go(func() error {
			v, done := c.play(h)
			c.tally.addMany("steps", done)
			if v != nil {
				found[i] = &finding{v, h[:done], earlier + done, 1}
				t.Logf("history %d: %s: %s", i, v.rule, h[:done])
			}
			return nil
		})
	}
	_ = group.Wait()
	t.Logf("seed %d, %s:\n%s", seed, time.Since(start).Round(time.Second), &c.tally)
	// A program that refuses everything would keep every promise.
	if all, good := c.tally.counts["applies"], c.tally.counts["applies that succeeded"]; generated && 2*good < all {
		t.Errorf("only %d of %d applies succeeded", good, all)
	}

	deadline := time.Now().Add(time.Duration(setting(t, "SHRINK_SECONDS", 240)) * time.Second)
	group.SetLimit(parallelHistories / parallelTries)
	for _, f := range firstOfEachRule(found) {
		group.Go(func() error {
			f.shrink(c, deadline)
			t.Errorf("Broken: %s (%s). Histories: %d; the first at step %d. To replay it:\n"+
				"KFCTL_ORACLE_REPLAY='%s' go test ./test/oracle -run TestOracle\n%s",
				f.promise, f.rule, f.count, f.position, f.steps, f.detail)
			return nil
		})
	}
	_ = group.Wait()
}

func setting(t *testing.T, name string, otherwise int) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv("KFCTL_ORACLE_"+name), strconv.Itoa(otherwise)))
	if err != nil {
		t.Fatalf("KFCTL_ORACLE_%s: %v", name, err)
	}
	return value
}

type finding struct {
	*violation
	steps history
	// position counts the steps of the earlier histories too.
	position, count int
}

func firstOfEachRule(found []*finding) (first []*finding) {
	for _, f := range found {
		if f == nil {
			continue
		}
		if i := slices.IndexFunc(first, func(other *finding) bool { return other.rule == f.rule }); i >= 0 {
			first[i].count++
		} else {
			first = append(first, f)
		}
	}
	return first
}

func (f *finding) shrink(c *cluster, deadline time.Time) {
	var violations sync.Map
	f.steps = shrink(f.steps, deadline, func(h history) int {
		v, done := c.play(h)
		if v == nil || v.rule != f.rule {
			return 0
		}
		violations.Store(h[:done].String(), v)
		return done
	})
	if v, shrunk := violations.Load(f.steps.String()); shrunk {
		f.violation = v.(*violation)
	}
}

// tally counts what the histories met, for the log.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) { t.addMany(what, 1) }

func (t *tally) addMany(what string, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += count
}

func (t *tally) String() string {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "%6d %s\n", t.counts[what], what)
	}
	return text.String()
}
