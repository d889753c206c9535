package autothrottle_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle"
)

type answer struct {
	err   error
	after time.Duration
}

// queueUp starts a waiter, and returns once it is in the queue or answered.
func queueUp(ctx context.Context, throttle *autothrottle.Throttle) <-chan answer {
	answered := make(chan answer, 1)
	go func(start time.Time) {
		permit, err := throttle.Acquire(ctx, key)
		permit.Release()
		answered <- answer{err, time.Since(start)}
	}(time.Now())
	synctest.Wait()
	return answered
}

func TestWaitersGoFirstInFirstOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := mustNew(t, autothrottle.Config{Settings: fixed(time.Second)})
		var waiters []<-chan answer
		for range 20 {
			waiters = append(waiters, queueUp(t.Context(), throttle))
		}
		if status, _ := throttle.Status(key); status.Waiting != 19 {
			t.Errorf("%d waiting", status.Waiting)
		}
		if _, turn, _ := throttle.TryAcquire(time.Now().Add(time.Second), key); turn.Granted {
			t.Error("TryAcquire passed the queue")
		}
		for i, w := range waiters {
			if got := <-w; got.err != nil || got.after != time.Duration(i)*time.Second {
				t.Errorf("waiter %d: %+v", i, got)
			}
		}
	})
}

func TestCancellingFreesAWaiterAndItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := mustNew(t, autothrottle.Config{Settings: fixed(time.Minute)})
		queueUp(t.Context(), throttle)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, next := queueUp(ctx, throttle), queueUp(t.Context(), throttle)
		time.Sleep(time.Second)
		cancel()
		if got := <-cancelled; !errors.Is(got.err, context.Canceled) || got.after != time.Second {
			t.Errorf("cancelled: %+v", got)
		}
		if got := <-next; got.err != nil || got.after != time.Minute {
			t.Errorf("next: %+v", got)
		}
	})
}

func TestAPendingWaitIsRetimed(t *testing.T) {
	for latency, want := range map[time.Duration]time.Duration{2 * time.Second: 6 * time.Second, 30 * time.Second: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			throttle := mustNew(t, autothrottle.Config{Settings: autothrottle.Settings{Policy: autothrottle.Scrapy, StartDelay: 10 * time.Second}})
			first, _ := throttle.Acquire(t.Context(), key)
			waiter := queueUp(t.Context(), throttle)
			time.Sleep(time.Second)
			first.Done(autothrottle.Outcome{Latency: latency})
			if got := <-waiter; got.after != want {
				t.Errorf("latency %v: left after %v, want %v", latency, got.after, want)
			}
		})
	}
}

func TestADeadlineBeforeTheTurnFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := mustNew(t, autothrottle.Config{Settings: fixed(time.Second)})
		for range 4 {
			defer func(w <-chan answer) { <-w }(queueUp(t.Context(), throttle))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3500*ms)
		defer cancel()
		got := <-queueUp(ctx, throttle)
		missed, ok := errors.AsType[*autothrottle.DeadlineError](got.err)
		if !ok || got.after != 0 || time.Until(missed.Turn) != 4*time.Second || !errors.Is(got.err, context.DeadlineExceeded) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAPauseAnswersThoseWhoCannotSitItOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := mustNew(t, autothrottle.Config{Settings: fixed(time.Second)})
		first, _ := throttle.Acquire(t.Context(), key)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		patient, hurried := queueUp(t.Context(), throttle), queueUp(ctx, throttle)
		first.Done(autothrottle.Outcome{Status: 429, RetryAfter: time.Minute})
		if got := <-hurried; !errors.As(got.err, new(*autothrottle.DeadlineError)) || got.after != 0 {
			t.Errorf("hurried: %+v", got)
		}
		if got := <-patient; got.err != nil || got.after != time.Minute {
			t.Errorf("patient: %+v", got)
		}

		second, _ := throttle.Acquire(t.Context(), key)
		patient = queueUp(t.Context(), throttle)
		second.Done(autothrottle.Outcome{Status: 429, RetryAfter: time.Hour})
		got := <-patient
		if paused, ok := errors.AsType[*autothrottle.PausedError](got.err); !ok || time.Until(paused.Until) != time.Hour || paused.Reason != "Retry-After" {
			t.Errorf("beyond MaxWait: %+v", got)
		}
	})
}

func TestManyGoroutinesWithCancellationsKeepTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fixed(ms)
		s.MaxConcurrency = 3
		throttle := mustNew(t, autothrottle.Config{Settings: s})
		var mu sync.Mutex
		var levels []int
		inFlight := 0
		move := func(by int) {
			mu.Lock()
			defer mu.Unlock()
			inFlight += by
			levels = append(levels, inFlight)
		}
		var wg sync.WaitGroup
		for i := range 300 {
			wg.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(time.Duration(i%50)*10*ms, cancel).Stop()
				if permit, err := throttle.Acquire(ctx, key); err == nil {
					move(1)
					time.Sleep(10 * ms)
					move(-1)
					permit.Done(autothrottle.Outcome{})
				}
			})
		}
		wg.Wait()
		if status, _ := throttle.Status(key); slices.Max(levels) != 3 || status.InFlight != 0 || status.Waiting != 0 {
			t.Errorf("peak %d, then %+v", slices.Max(levels), status)
		}
	})
}
