package autothrottle

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

type (
	exemptKey   struct{}
	slotKey     struct{}
	priorityKey struct{}
	costKey     struct{}
)

// WithExempt marks requests made with the returned context as exempt: they are
// paced like any other, but their outcomes do not move the policy.
func WithExempt(ctx context.Context) context.Context {
	return context.WithValue(ctx, exemptKey{}, true)
}

// WithKey makes a [Transport] send requests with the returned context through
// the slot of that key.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, slotKey{}, key)
}

// WithPriority gives requests made with the returned context a place in the
// queue ahead of all with a lower priority. The default is 0. Those with a low
// one wait for as long as higher ones keep coming.
func WithPriority(ctx context.Context, priority int) context.Context {
	return context.WithValue(ctx, priorityKey{}, priority)
}

// HostKey is the default key of a URL: its host name in lower case, without
// the port or a final dot.
func HostKey(u *url.URL) string {
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
}

// WithCost says what each request made with the returned context is expected to
// cost, such as a language model's tokens. The cost counts against every
// [Quota] with Cost set, and against the token quotas that a server states in
// its headers. A cost below 1 counts as 1.
func WithCost(ctx context.Context, cost int) context.Context {
	return context.WithValue(ctx, costKey{}, &estimate{amount: float64(max(cost, 1))})
}

// CorrectCost replaces the cost of the latest request that was let go with ctx,
// once the answer has told it. It does nothing unless ctx comes from [WithCost],
// so give each request whose cost is corrected a context of its own.
func CorrectCost(ctx context.Context, cost int) {
	e, _ := ctx.Value(costKey{}).(*estimate)
	if e == nil {
		return
	}
	if c := e.latest.Load(); c != nil {
		c.throttle.mu.Lock()
		defer c.throttle.mu.Unlock()
		c.set(float64(max(cost, 0)))
		c.throttle.serve(c.slot)
	}
}

// An estimate is a context's cost. A nil one is no cost.
type estimate struct {
	amount float64
	latest atomic.Pointer[charge]
}

func (e *estimate) cost() float64 {
	if e == nil {
		return 0
	}
	return e.amount
}

func (e *estimate) charged(p *Permit) *charge {
	if e == nil {
		return nil
	}
	c := &charge{throttle: p.throttle, slot: p.slot, ceiling: p.ceiling, sent: p.sent, amount: e.amount}
	e.latest.Store(c)
	return c
}

// A charge is what one request has taken from the quotas on cost. Its Throttle's lock guards it.
type charge struct {
	throttle      *Throttle
	slot, ceiling *slot
	sent          time.Time
	amount        float64
}

func (c *charge) set(amount float64) {
	c.slot.orders.quotas.Correct(c.sent, amount-c.amount)
	if c.ceiling != nil {
		c.ceiling.orders.quotas.Correct(c.sent, amount-c.amount)
	}
	c.amount = amount
}
