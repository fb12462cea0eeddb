package apply

import (
	"context"
	"maps"
	"time"

	"github.com/kfctl/kfctl/internal/engine/graph"
)

// vanguardTime bounds the head start, so that one write that hangs does not hold up all others.
const vanguardTime = 10 * time.Second

// headStart keeps the API server free for the workloads that everything else waits for, until those are sent.
// Priorities alone cannot: at the start the other writes have no needs, and slow ones take every slot.
type headStart struct {
	needed map[*graph.Node]bool
	over   chan struct{}
}

func (r *run) giveHeadStart(ctx context.Context) *headStart {
	h := &headStart{needed: map[*graph.Node]bool{}, over: make(chan struct{})}
	var vanguard []*task
	for _, node := range r.Graph.Vanguard() {
		if !r.isSettled(node) {
			vanguard = append(vanguard, r.tasks[node])
			maps.Copy(h.needed, node.Closure())
		}
	}
	go func() {
		defer close(h.over)
		ctx, cancel := context.WithTimeout(ctx, vanguardTime)
		defer cancel()
		for _, t := range vanguard {
			select {
			case <-t.met:
			case <-ctx.Done():
			}
		}
	}()
	return h
}

// await returns when it is a write's turn, or when the run's waits have ended.
func (h *headStart) await(node *graph.Node) {
	if !h.needed[node] {
		<-h.over
	}
}
