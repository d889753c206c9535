package sim

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
	"github.com/autothrottle/autothrottle/throttletest"
)

// host is the client's backlog for one server.
type host struct {
	Host
	result           *HostResult
	queued           bool
	failing, yielded bool
	next             int    // the first page not yet asked for
	known            int    // pages that the client has heard of
	again            []page // retries and redirects, which go first
}

type page struct {
	number int
	path   string
	tries  health.Request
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
	return !h.result.Deferred && (len(h.again) > 0 || h.next < h.known)
}

func (h *host) take() page {
	if h.yielded = len(h.again) > 0 && h.again[0].tries.Advice.Yield && h.next < h.known && (h.failing || !h.yielded); len(h.again) > 0 && !h.yielded {
		p := h.again[0]
		h.again = h.again[1:]
		return p
	}
	h.next++
	return page{number: h.next - 1, path: h.Path(h.next - 1)}
}

// finish counts a request that has ended, or returns true if its page is to be asked for again.
func (h *host) finish(now time.Duration, f *flight, o *autothrottle.Outcome) (again bool) {
	p := &f.page
	h.failing = p.tries.Advice.Failing
	if f.cutShort && p.tries.Advice.Do == health.Accept {
		p.tries.Fail()
	}
	switch {
	case p.tries.Advice.Do == health.Again:
		return true
	case o.Status == http.StatusMovedPermanently && o.Header.Get("Location") != "":
		p.path = o.Header.Get("Location")
		return true
	case p.tries.Advice.Kind == outcome.Served && o.Status < http.StatusMultipleChoices:
		h.result.tally(now).pages++
	default:
		h.result.tally(now).failed++
	}
	if h.known = h.Server.Site.Pages; h.known == 0 {
		h.known = math.MaxInt
	}
	return false
}
