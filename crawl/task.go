package crawl

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/budget"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A task is one URL on its way from the frontier to its record, one
// robots.txt, or one errand. It belongs to the scheduler, or to the worker that runs it.
type task struct {
	entry frontier.Request // as taken; zero unless it is queued
	detail
	url       string      // of the present hop
	robotsFor *site       // set if it fetches robots.txt
	errand    *errand     // set if an open page waits for it
	forErrand atomic.Bool // it fetches a robots.txt that an errand waits for

	host     *host
	site     *site
	vetted   bool          // url has passed robots.txt
	rendered bool          // the scripts of its present answer have been run
	looping  bool          // its redirects go on through known URLs
	budget   *pageBudget   // the one that it is charged to
	lease    *budget.Lease // of its present answer
	permit   autothrottle.Permit
	verdict  *verdict // set if it ends without another request

	tries
	control     bool // it only tests whether a URL is still served
	held        *heldAnswer
	steppedBack bool     // to its first URL, on the word of another task
	temporary   bool     // one of its redirects was
	targets     []string // those that it is on its way through
	digests
	latency    time.Duration
	unarchived []*Exchange // its redirects so far
}

// detail is what a queued URL carries besides its depth. It is stored, so its
// JSON names are part of the state's format.
type detail struct {
	Start    bool        `json:"start,omitzero"`
	Sitemap  int         `json:"sitemap,omitzero"` // 1 for a sitemap, plus one for each index above it
	Listed   int         `json:"listed,omitzero"`  // the Sitemap of the sitemap that lists it as a page
	Again    bool        `json:"again,omitzero"`   // it has failed, and is asked for once more
	Overlong bool        `json:"overlong,omitzero"`
	Asset    int         `json:"asset,omitzero"` // 1 for a file that a page loads, plus one for each style sheet between
	Series   trap.Series `json:"series,omitzero"`
	Own      *ownRequest `json:"own,omitzero"`

	// After a redirect:
	From   string `json:"from,omitzero"`
	Hops   int    `json:"hops,omitzero"`
	Status int    `json:"status,omitzero"` // of the last response
	AsGET  bool   `json:"get,omitzero"`    // a redirect has dropped Own's method and body
}

// ownRequest is the stored part of a [Request].
type ownRequest struct {
	Method string      `json:"method"`
	Header http.Header `json:"header,omitzero"`
	Body   []byte      `json:"body,omitzero"`
	Exempt bool        `json:"exempt,omitzero"`
	Tag    string      `json:"tag,omitzero"`
}

// seriesOnly starts the short form of the payload that most links have.
const seriesOnly = 's'

// listedOnly starts that of a sitemap's pages.
const listedOnly = 'l'

func (d detail) payload() []byte {
	switch d {
	case detail{}:
		return nil
	case detail{Listed: d.Listed}:
		return []byte{listedOnly, byte(d.Listed)}
	case detail{Series: d.Series}:
		return binary.AppendUvarint([]byte{seriesOnly}, uint64(d.Series))
	}
	payload, _ := json.Marshal(d) // it holds only plain data
	return payload
}

func parseDetail(payload []byte) (detail, error) {
	switch {
	case len(payload) == 0:
		return detail{}, nil
	case payload[0] == listedOnly && len(payload) == 2:
		return detail{Listed: int(payload[1])}, nil
	case payload[0] == seriesOnly:
		series, _ := binary.Uvarint(payload[1:])
		return detail{Series: trap.Series(series)}, nil
	}
	var d detail
	if err := json.Unmarshal(payload, &d); err != nil {
		return detail{}, fmt.Errorf("a queued URL is damaged: %w", err)
	}
	return d, nil
}

func newTask(entry frontier.Request) (*task, error) {
	d, err := parseDetail(entry.Payload)
	return &task{entry: entry, detail: d, url: entry.URL}, err
}

// queued reports whether t came from the frontier, and so ends in the ledger.
func (t *task) queued() bool { return t.robotsFor == nil && t.errand == nil && !t.control }

// urgent reports whether an open page waits for t.
func (t *task) urgent() bool { return t.errand != nil || t.forErrand.Load() }

// firstURL is the URL that the task's record is for.
func (t *task) firstURL() string { return cmp.Or(t.From, t.entry.URL) }

func (t *task) method() string {
	if t.Own == nil || t.AsGET {
		return http.MethodGet
	}
	return t.Own.Method
}

func (t *task) body() []byte {
	if t.Own == nil || t.AsGET {
		return nil
	}
	return t.Own.Body
}

// idempotent reports whether sending the request twice does no harm.
func (t *task) idempotent() bool {
	return t.Own == nil || outcome.Idempotent(t.method(), t.Own.Header)
}

func (t *task) record(v verdict) Record {
	return Record{
		URL: t.firstURL(), FinalURL: t.url, Status: t.Status, Depth: t.entry.Depth, Latency: t.latency,
		Result: v.result, Err: v.err,
	}
}
