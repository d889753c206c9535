package autothrottle

import (
	"context"
	"fmt"
	"time"

	"github.com/autothrottle/autothrottle/internal/redact"
)

// A SettingError names an invalid setting.
type SettingError struct {
	Host    string // the key in [Config.Hosts], if the setting is an override
	Name    string // the field of [Settings]
	Problem string // such as "must be from 0 to 1, not 3"
}

func (e *SettingError) Error() string {
	if e.Host != "" {
		return fmt.Sprintf("autothrottle: %s for %q %s", e.Name, redact.Key(e.Host), e.Problem)
	}
	return fmt.Sprintf("autothrottle: %s %s", e.Name, e.Problem)
}

// A DeadlineError says that a request was not sent because its deadline comes
// before its turn, or because the wait took most of its time and would leave
// too little for an answer. It matches [context.DeadlineExceeded].
type DeadlineError struct {
	Key      string
	Deadline time.Time
	Turn     time.Time // the earliest that the request could have left
	// OpenBodies counts the responses that had not been closed, if the deadline passed while the slot was full.
	OpenBodies int
}

func (e *DeadlineError) Error() string {
	if e.OpenBodies > 0 {
		return fmt.Sprintf("autothrottle: %q: deadline exceeded while waiting for a place in flight, with %d held by response bodies "+
			"that are still open: close each body, or raise MaxConcurrency if they are streams", redact.Key(e.Key), e.OpenBodies)
	}
	if left := e.Deadline.Sub(e.Turn); left > 0 {
		return fmt.Sprintf("autothrottle: %q: the request's turn leaves only %v before its deadline",
			redact.Key(e.Key), left.Round(time.Millisecond))
	}
	return fmt.Sprintf("autothrottle: %q: the request's turn comes %v after its deadline",
		redact.Key(e.Key), e.Turn.Sub(e.Deadline).Round(time.Millisecond))
}

// Unwrap returns [context.DeadlineExceeded].
func (e *DeadlineError) Unwrap() error { return context.DeadlineExceeded }

// Timeout is true, as for other errors that a deadline causes.
func (e *DeadlineError) Timeout() bool { return true }

// A PausedError says that a request was not sent because the server's
// orders, or a [Quota], call for a wait longer than [Settings.MaxWait].
type PausedError struct {
	Key    string
	Until  time.Time
	Reason string // the order, such as "Retry-After"
}

func (e *PausedError) Error() string {
	return fmt.Sprintf("autothrottle: %q is paused until %s (%s), beyond the longest wait allowed",
		redact.Key(e.Key), e.Until.UTC().Format(time.RFC3339), e.Reason)
}

// An UnavailableError says that a request was not sent because its host has been down
// for 10 seconds, or has refused everything for a minute without naming a time.
// The first request from RetryAt on is sent as a probe, and an answer ends the outage.
type UnavailableError struct {
	Key      string
	Refusing bool // the host is up, but refuses
	Since    time.Time
	RetryAt  time.Time
	Err      error // what the latest probe met, if it got no response
}

func (e *UnavailableError) Error() string {
	state, cause := "has been down", ""
	if e.Refusing {
		state = "has refused every request"
	}
	if e.Err != nil {
		cause = ": " + redact.Text(e.Err.Error())
	}
	return fmt.Sprintf("autothrottle: %q %s since %s, and is not asked again before %s%s",
		redact.Key(e.Key), state, e.Since.UTC().Format(time.RFC3339), e.RetryAt.UTC().Format(time.RFC3339), cause)
}

// Unwrap returns Err.
func (e *UnavailableError) Unwrap() error { return e.Err }

// A CostError says that a request was not sent because its cost (see
// [WithCost]) is more than a quota ever allows. Waiting would not help.
type CostError struct {
	Key   string
	Cost  int
	Limit int // of the quota, whether declared or stated by the server
}

func (e *CostError) Error() string {
	return fmt.Sprintf("autothrottle: %q: a cost of %d can never fit a quota of %d", redact.Key(e.Key), e.Cost, e.Limit)
}

// A QueueFullError says that a request was not sent because
// [Settings.MaxWaiting] others were to be served before it.
type QueueFullError struct {
	Key        string
	MaxWaiting int
}

func (e *QueueFullError) Error() string {
	return fmt.Sprintf("autothrottle: %q: the queue is full, with %d waiting", redact.Key(e.Key), e.MaxWaiting)
}
