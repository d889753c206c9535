package health

import (
	"strconv"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

func TestAFullQueueIsNoOutage(t *testing.T) {
	const gap, latency = 10 * time.Millisecond, 100 * time.Millisecond
	var h Host
	now := time.Unix(0, 0)
	hear := func(n int, kind outcome.Kind, took time.Duration) Advice {
		now = now.Add(gap)
		return h.Observe(&Event{Kind: kind, Path: "/" + strconv.Itoa(n), Sent: now.Add(-took), At: now}, nil, time.Minute)
	}
	for n := range 100 {
		if n%8 == 1 {
			hear(n, outcome.Served, latency)
		} else if hear(n, outcome.Unreachable, 0).Pause > 0 {
			t.Fatalf("request %d pauses a server that is answering", n)
		}
	}
	for n := range int(latency / gap) {
		hear(100+n, outcome.Unreachable, 0)
	}
	if h.State() != Down {
		t.Error("a server whose answers have stopped is not down")
	}
}
