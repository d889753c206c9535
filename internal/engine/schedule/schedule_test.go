package schedule_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/schedule"
)

var start = time.Unix(1e9, 0)

func newQueue(t *testing.T, maxConcurrency int, keys ...string) *schedule.Queue {
	throttle, err := autothrottle.New(autothrottle.Config{
		Settings: autothrottle.Settings{Policy: autothrottle.Fixed, MaxConcurrency: maxConcurrency},
		Hosts:    map[string]func(*autothrottle.Settings){"slow": func(s *autothrottle.Settings) { s.MinDelay = time.Minute }},
	})
	if err != nil {
		t.Fatal(err)
	}
	q := schedule.New(throttle)
	for _, key := range keys {
		q.Add(start, key)
	}
	return q
}

func TestHostsTakeTurnsAndASlowOneHoldsUpNoOther(t *testing.T) {
	q := newQueue(t, 2, "slow", "a", "b", "a")
	var got []string
	for grant, ok := q.Next(start); ok; grant, ok = q.Next(start) {
		got = append(got, grant.Key)
	}
	if want := []string{"slow", "a", "b", "a", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	q.Remove("a")
	q.Remove("b")
	if due, _ := q.Due(); due.Sub(start) != time.Minute {
		t.Errorf("due after %v", due.Sub(start))
	}
	q.Remove("slow")
	if _, waiting := q.Due(); waiting {
		t.Error("a key is left")
	}
}

func TestWakeRetimesAFullHost(t *testing.T) {
	q := newQueue(t, 1, "a")
	grant, _ := q.Next(start)
	if _, ok := q.Next(start); ok {
		t.Fatal("granted beyond the cap")
	}
	grant.Permit.Release()
	q.Wake(start, "a")
	if _, ok := q.Next(start); !ok {
		t.Error("not granted after a release")
	}
}

func TestAHostPausedTooLongLeavesTheQueue(t *testing.T) {
	q := newQueue(t, 1, "a")
	grant, _ := q.Next(start)
	grant.Permit.Done(autothrottle.Outcome{Time: start, RetryAfter: time.Hour})
	grant, _ = q.Next(start)
	if _, queued := q.Due(); queued || !errors.As(grant.Err, new(*autothrottle.PausedError)) {
		t.Errorf("queued %v, error %v", queued, grant.Err)
	}
}
