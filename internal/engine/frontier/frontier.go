// Package frontier holds a crawl's URLs: the ones waiting, in a queue for each
// slot key, and the ones seen. [Frontier] is the contract, [Store] keeps it on
// disk for one process, and package redisjob keeps it on Redis for many.
//
// A crawler drives a frontier in one loop:
//
//	Add the start URLs
//	until Done:
//		apply Changes to the set of keys being scheduled
//		for a key that is due: Take a request and fetch it
//		for a fetched request: write its output, then Finish it with its links
//		now and then: flush the output, SaveKey, Checkpoint
//		with nothing to do: wait on Wake as well as on timers and fetches
//
// A request that was taken, but not finished before the last checkpoint, is
// handed out again after a crash.
package frontier

import (
	"context"
	"time"
)

// A Frontier is the queues and the seen set of one crawl. It is safe for
// concurrent use. Only Claim, Get, Close and a very large Add wait for the
// network. Once storage has failed, every method that returns an error
// reports that failure, and the last checkpoint stands.
type Frontier interface {
	// Seen reports whether a request with this identity is known to have been
	// added. It reads only memory and does not allocate. True is certain;
	// false is not, and Add and Finish make the exact test.
	Seen(identity []byte) bool

	// Add queues the requests that have not been seen. It is for start URLs;
	// the links of a page belong in Finish.
	Add(ctx context.Context, requests ...Request) error

	// Claim marks identity as seen without queueing it, for the target of a
	// redirect, and reports whether owner (the URL that the chain began at)
	// should fetch it: it was unseen, or the same owner claimed it before.
	Claim(ctx context.Context, identity, owner string) (bool, error)

	// Changes returns what has happened since the last call.
	Changes() (Changes, error)

	// Wake receives when Changes or Done may have something new to say.
	Wake() <-chan struct{}

	// Ready reports whether Take would return a request. Once it or Take has
	// said no, a Ready event says when to ask again.
	Ready(key string) bool

	// Take hands out key's next request: highest priority, then least depth,
	// then oldest. The caller must Finish or Return it, even if key is lost
	// meanwhile, unless it is about to Close.
	Take(key string) (r Request, ok bool, err error)

	// Holds reports whether this process may still fetch from key. Ask just
	// before every request that leaves, retries and robots.txt included.
	Holds(key string) bool

	// Finish removes a taken request for good and queues its unseen links.
	// It keeps no reference to the slice.
	Finish(r Request, links []Request) error

	// Return puts a taken request back in its place.
	Return(r Request) error

	// Defer leaves key's requests, present and future, for a later run. They
	// no longer keep Done false. Taken ones must still be finished or returned.
	Defer(key string) error

	// SaveKey stores what must follow a held key to the next run or worker,
	// such as its pace and page count. It comes back in the Gained event.
	// pausedUntil, which may be zero, is only for showing a job's status.
	SaveKey(key string, state []byte, pausedUntil time.Time) error

	// Announce stores a fact about the whole crawl, such as a host added to
	// its scope. Every worker and every later run gets it once in Changes, no
	// later than the keys of requests that were added after it.
	Announce(note string) error

	// Get returns a record, or nil if there is none. It sees earlier Puts.
	Get(ctx context.Context, table Table, key string) ([]byte, error)

	// Put stores a record. An empty value deletes it.
	Put(table Table, key string, value []byte) error

	// Checkpoint commits, atomically, every call made so far together with
	// mark, which [Store.Mark] returns to the next run. Call it only when the
	// output of every finished request, and of no other, has been written.
	//
	// It is cheap, and it is also when memory is spilled and idle keys are
	// let go. So even a crawl that keeps no state calls it: every 50 finished
	// requests, within a second of any other change, and on running out of work.
	Checkpoint(mark []byte) error

	// Waiting returns the length of a held key's queue, without taken requests.
	Waiting(key string) int

	// Counts returns the totals of the whole crawl.
	Counts() Counts

	// Done reports whether every request, of every worker, is finished or
	// deferred. It is meaningful once the start URLs have been added.
	Done() bool

	// Close drops whatever followed the last checkpoint and lets go of every
	// key. It waits for the network for about a second at most.
	Close() error
}

// A Job is a frontier shared between processes.
type Job interface {
	// Join enters the job as a new worker, creating it if need be. It fails
	// if the job was created with another scope.
	Join(ctx context.Context, scope Scope) (Frontier, error)
}

// A Scope is the settings that decide which URLs belong to a crawl, by the
// name that a user knows them under. A long value should be a digest.
type Scope map[string]string

// PageLimit names the setting in a [Scope] that a job enforces itself: its
// workers take no more requests than that in all, and are then done. Zero means no limit.
const PageLimit = "max-pages"

// Changes is a frontier's news. Apply the notes first, then the events in order.
type Changes struct {
	Notes  []string // from Announce, this process's own included
	Events []Event
}

// An Event is a change in what this process may do with a key.
type Event struct {
	Kind  EventKind
	Key   string
	State []byte // with Gained: from the last SaveKey, or nil
}

// EventKind says what happened to a key.
type EventKind uint8

const (
	// Gained means that this process now holds the key, and should ask Ready.
	// At most [MaxHeldKeys] are held at once; the others wait their turn.
	Gained EventKind = iota + 1
	// Ready means that a held key has a request to take again.
	Ready
	// Lost means that the key is no longer held and can be forgotten. It ran
	// out of work, was deferred or was passed to another worker, all just
	// after a checkpoint and with no request taken; or its lease ran out, and
	// its taken requests should be returned unfetched.
	Lost
)

// MaxHeldKeys bounds the keys that one process holds, and so its memory. At a
// page a second from each, it is more than one process can fetch.
const MaxHeldKeys = 10_000

// A Table is a namespace of records. It holds no zero byte, and names that
// start with a dot are reserved.
type Table string

// Counts are a crawl's totals, over all its workers and runs.
type Counts struct {
	Finished int64
	Pending  int64 // waiting or taken, and not deferred
	Deferred int64
}
