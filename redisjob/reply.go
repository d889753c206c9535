package redisjob

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// A reply is an array returned by one of our scripts, whose shape is known.
type reply []any

func element[T any](r reply, i int) (value T) {
	if i < len(r) {
		value, _ = r[i].(T)
	}
	return value
}

func (r reply) number(i int) int64 { return element[int64](r, i) }
func (r reply) text(i int) string  { return element[string](r, i) }
func (r reply) list(i int) reply   { return element[[]any](r, i) }

func (r reply) duration(i int) time.Duration { return time.Duration(r.number(i)) * time.Millisecond }

func (r reply) rows(i int) []reply {
	list := r.list(i)
	rows := make([]reply, len(list))
	for n := range list {
		rows[n] = list.list(n)
	}
	return rows
}

// pages reads, from a list of counts, how much of the page limit is spent.
func (r reply) pages(i int) int { return int(r.list(i).number(3)) }

func (r reply) counts(i int) frontier.Counts {
	c := r.list(i)
	return frontier.Counts{Finished: c.number(0), Pending: c.number(1) - c.number(2), Deferred: c.number(2)}
}
