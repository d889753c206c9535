package sim

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
	"github.com/autothrottle/autothrottle/throttletest"
)

// maxHeld bounds the answers that wait to be proved refusals.
const maxHeld = 128

// host is the client's backlog for one server.
type host struct {
	Host
	result               *HostResult
	queued               bool
	failing, yielded     bool
	next                 int    // the first page not yet asked for
	known                int    // pages that the client has heard of
	again                []page // retries and redirects, which go first
	held                 []page // whose answers may be the start of a ban
	open                 int    // pages that have been asked for and are not finished
	troubled             int    // those of them that have drawn no answer
	control              string // a path that has been served
	controlling, givenUp bool
}

type page struct {
	number   int
	path     string
	tries    health.Request
	troubled bool
}

func newHost(index int, h Host, duration time.Duration) (*host, error) {
	if h.Name == "" {
		h.Name = "host" + strconv.Itoa(index+1)
	}
	if h.Path == nil {
		h.Path = h.Server.Site.Path
	}
	if duration == 0 && h.Server.Site.Pages == 0 {
		return nil, fmt.Errorf("%s has endless pages, so the run needs a duration", h.Name)
	}
	server, err := throttletest.NewModel(h.Server)
	if err != nil {
		return nil, err
	}
	return &host{Host: h, known: 1, result: &HostResult{Name: h.Name, server: server}}, nil
}

func (h *host) hasWork() bool {
	return !h.result.Deferred && !h.givenUp && (len(h.again) > 0 || h.next < h.known)
}

func (h *host) take() page {
	if h.yielded = len(h.again) > 0 && h.again[0].tries.Advice.Yield && h.next < h.known && (h.failing || !h.yielded); len(h.again) > 0 && !h.yielded {
		p := h.again[0]
		h.again = h.again[1:]
		return p
	}
	h.next++
	h.open++
	return page{number: h.next - 1, path: h.Path(h.next - 1)}
}

func (h *host) queueAgain(p page) {
	if p.tries.Advice.First || p.tries.Control {
		h.again = slices.Insert(h.again, 0, p)
	} else {
		h.again = append(h.again, p)
	}
}

// describe fills in what the crawler tells the slot of a page's host.
func (h *host) describe(p *page) {
	troubled := h.troubled
	if !p.troubled {
		troubled++ // it matters only if this answer is trouble
	}
	p.tries.Alone, p.tries.CanControl = h.next >= h.known && h.open <= troubled, h.control != ""
}

// finish acts on the advice for a request that has ended, and reports whether its page is to be asked for again.
func (h *host) finish(now time.Duration, f *flight, o *autothrottle.Outcome) (again bool) {
	p, advice := &f.page, &f.page.tries.Advice
	h.follow(advice)
	if f.cutShort && advice.Do == health.Accept {
		p.tries.Fail()
	}
	if !p.troubled && !p.tries.Control && p.tries.Troubled() {
		p.troubled = true
		h.troubled++
	}
	switch {
	case p.tries.Control:
		h.controlling = false
	case advice.Do == health.Again:
		return true
	case advice.Do == health.Hold:
		h.held = append(h.held, *p)
	case o.Status == http.StatusMovedPermanently && o.Header.Get("Location") != "":
		p.path, p.tries.Redirected = o.Header.Get("Location"), true
		return true
	case advice.Kind == outcome.Served && o.Status < http.StatusMultipleChoices:
		h.control = p.path
		h.close(p, &h.result.tally(now).pages)
	default:
		h.close(p, &h.result.tally(now).failed)
	}
	// Answers that are held stand once there is nothing else to do, or too many of them.
	for len(h.held) > maxHeld || len(h.held) > 0 && h.open == len(h.held) && h.next >= h.known && !h.controlling {
		h.close(&h.held[0], &h.result.tally(now).failed)
		h.held = h.held[1:]
	}
	return false
}

// follow does what the advice says of the host's other pages.
func (h *host) follow(advice *health.Advice) {
	h.failing, h.givenUp = advice.Failing, h.givenUp || advice.GiveUp
	if advice.Release {
		h.again, h.held = append(h.again, h.held...), nil
	}
	if advice.Control && h.control != "" && !h.controlling {
		h.controlling = true
		h.queueAgain(page{path: h.control, tries: health.Request{Control: true}})
	}
}

// close counts a page as finished. The first one holds the links to the rest.
func (h *host) close(p *page, count *int) {
	*count++
	if h.open--; p.troubled {
		h.troubled--
	}
	h.known = cmp.Or(h.Server.Site.Pages, math.MaxInt)
}
