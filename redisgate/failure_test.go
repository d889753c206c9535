package redisgate

import (
	"errors"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

func TestLeaseEndsOnlyWithItsHolder(t *testing.T) {
	all := joinThree(t, startRedis(t), autothrottle.Settings{MaxConcurrency: 1})
	holder := all[0]
	holder.gate.lease = 2 * time.Second
	holder.acquire()
	next := all[1].later()
	select {
	case err := <-next:
		t.Fatalf("a living holder lost its place (%v)", err)
	case <-time.After(holder.gate.lease * 5 / 4):
	}
	_ = holder.client.Close() // to Redis, that is death
	if err := receive(t, next); err != nil {
		t.Fatal(err)
	}
}

func TestIdleMembersLeave(t *testing.T) {
	p := join(t, startRedis(t).Client(), autothrottle.Settings{})
	p.gate.lease = 100 * time.Millisecond
	p.request()
	eventually(t, "the member has gone", func() bool {
		p.gate.mu.Lock()
		defer p.gate.mu.Unlock()
		return len(p.gate.members)+len(p.gate.byID) == 0
	})
	p.request()
}

func TestOutageIsCautiousAndEnds(t *testing.T) {
	server := startRedis(t)
	all := joinThree(t, server, autothrottle.Settings{MaxConcurrency: 2})[:2]
	together(all, 1)
	server.Kill()
	for _, p := range all {
		if receive(t, p.outages) == nil {
			t.Fatal("the outage came without a cause")
		}
	}
	atLeast(t, "4 requests without Redis", together(all[:1], 4), 3*all[0].gate.outageDelay)

	held := all[0].acquire()
	defer all[1].acquire().Release()
	second := all[0].later()
	select {
	case err := <-second:
		t.Fatalf("two were in flight without Redis (%v)", err)
	case <-time.After(2 * all[0].gate.outageDelay):
	}
	held.Release()
	if err := receive(t, second); err != nil {
		t.Fatal(err)
	}
	held = all[0].acquire()

	server.Restart() // empty
	for _, p := range all {
		if err := receive(t, p.outages); err != nil {
			t.Fatalf("got %v, want the end of the outage", err)
		}
	}
	third := all[0].later()
	select {
	case err := <-third:
		t.Fatalf("requests sent in the outage do not count towards the cap (%v)", err)
	case <-time.After(200 * time.Millisecond):
	}
	held.Release()
	if err := receive(t, third); err != nil {
		t.Fatal(err)
	}
}

func TestOutageHalvesASlowSharedPace(t *testing.T) {
	const gap = 100 * time.Millisecond
	server := startRedis(t)
	all := joinThree(t, server, autothrottle.Settings{MinDelay: gap})
	for _, p := range all {
		defer p.acquire().Release()
	}
	last := all[2]
	last.gate.mu.Lock()
	m := last.gate.members[slotName{last.Throttle, host}]
	last.gate.mu.Unlock()
	last.gate.Close()
	last.gate.running.Wait()
	if got := m.outageGap(autothrottle.SlotStatus{}); got != 2*3*gap {
		t.Errorf("one of three processes would send every %v, want %v", got, 2*3*gap)
	}
}

func TestPauseHoldsThroughAnOutage(t *testing.T) {
	server := startRedis(t)
	all := joinThree(t, server, autothrottle.Settings{})
	permit := all[0].acquire()
	server.Kill()
	permit.Done(autothrottle.Outcome{Status: 429, RetryAfter: 5 * time.Minute})
	if receive(t, all[0].outages) == nil {
		t.Fatal("the outage came without a cause")
	}
	server.Restart()
	awaitSharedPause(t, server.Client())
	if _, err := all[1].try(host); !errors.As(err, new(*autothrottle.DeadlineError)) {
		t.Errorf("got %v, want the pause to outlast the deadline", err)
	}
}

func TestRedisDownFromTheStart(t *testing.T) {
	server := startRedis(t)
	server.Kill()
	p := join(t, server.Client(), autothrottle.Settings{})
	atLeast(t, "3 requests", together([]*process{p}, 3), 2*p.gate.outageDelay)
	if len(p.outages) != 1 {
		t.Errorf("the outage was announced %d times", len(p.outages))
	}
}

func TestRedisThatHangs(t *testing.T) {
	server := startRedis(t)
	p := join(t, server.Client(), autothrottle.Settings{})
	p.request()
	if err := server.Client().ClientPause(t.Context(), time.Hour).Err(); err != nil {
		t.Fatal(err)
	}
	p.request()
	if receive(t, p.outages) == nil {
		t.Error("the outage came without a cause")
	}
}

func TestCloseFailsWaiters(t *testing.T) {
	all := joinThree(t, startRedis(t), autothrottle.Settings{MaxConcurrency: 1})
	defer all[0].acquire().Release()
	waiting := all[1].later()
	eventually(t, "the request waits", all[1].waitingAtGate)
	all[1].gate.Close()
	for _, err := range []error{receive(t, waiting), receive(t, all[1].later())} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}
