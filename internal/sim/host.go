package sim

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/throttletest"
)

// host is the client's backlog for one server.
type host struct {
	Host
	result *HostResult
	queued bool
	next   int    // the first page not yet asked for
	known  int    // pages that the client has heard of
	again  []page // retries and redirects, which go first
}

type page struct {
	number   int
	path     string
	failures int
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
	if len(h.again) > 0 {
		p := h.again[0]
		h.again = h.again[1:]
		return p
	}
	h.next++
	return page{number: h.next - 1, path: h.Path(h.next - 1)}
}

// finish counts a request that has ended, or arranges its next attempt.
func (h *host) finish(now time.Duration, f *flight, o *autothrottle.Outcome, retries int) {
	p, broke := f.page, o.Err != nil || f.cutShort
	switch {
	case !broke && o.Status < http.StatusMultipleChoices:
		h.result.tally(now).pages++
	case o.Refused():
		h.again = append(h.again, p)
		return
	case o.Status == http.StatusMovedPermanently && o.Header.Get("Location") != "":
		p.path = o.Header.Get("Location")
		h.again = append(h.again, p)
		return
	case (broke || o.Status >= http.StatusInternalServerError) && p.failures < retries:
		p.failures++
		h.again = append(h.again, p)
		return
	default:
		h.result.tally(now).failed++
	}
	if h.known = h.Server.Site.Pages; h.known == 0 {
		h.known = math.MaxInt
	}
}
