package render

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	maxRequests = 1000 // of one page
	// maxRepeats is how often the very same request is answered before it counts as polling.
	maxRepeats = 3
	// pollBacklog is how many open requests make a further poll fail at once.
	pollBacklog = 32
	// transitLimit ends the wait for an answer that the page never reads.
	transitLimit = 5 * time.Second
	// pollMark is the fragment that page.js gives to a request that a timer keeps making.
	pollMark = "#autothrottle-poll"
)

// A flight is a request that has been handed to the crawl.
type flight struct {
	id         network.RequestID
	req        *http.Request
	cancel     context.CancelFunc
	purpose    purpose
	from       string // the origin of the document that asks
	thirdParty bool
	identity   uint64
	polls      bool                      // the page can be done without it
	sent       atomic.Pointer[time.Time] // nil while it waits for its turn
}

// traffic decides what becomes of each request of one page, and knows which are still open.
type traffic struct {
	ctx     context.Context
	cancel  context.CancelFunc
	tab     *tab
	doc     *crawl.Document
	cache   *cache
	cookies *cookieStore
	gaveUp  atomic.Bool   // on a request that the page was waiting for
	polling sync.Mutex    // polls go one at a time, so that they cannot crowd out the rest
	landed  chan struct{} // a flight has ended

	mu                sync.Mutex
	opened            bool // the document has been handed over
	destination       string
	initiators        initiators
	flights           map[*flight]bool
	transit           map[network.RequestID]time.Time // until when to wait for the page to have all of an answer
	requests, answers int
	repeats           map[uint64]int
	missed            []*url.Error
	notices           []crawl.Notice
}

func newTraffic(ctx context.Context, t *tab, doc *crawl.Document, c *cache, cookies *cookieStore) *traffic {
	ctx, cancel := context.WithCancel(ctx)
	return &traffic{
		ctx: ctx, cancel: cancel, tab: t, doc: doc, cache: c, cookies: cookies,
		initiators: initiators{
			page: weburl.Origin(doc.URL), main: t.mainFrame(),
			frames: map[cdp.FrameID]string{}, parents: map[cdp.FrameID]cdp.FrameID{}, hops: map[fetch.RequestID]hop{},
		},
		landed: make(chan struct{}, 1), flights: map[*flight]bool{}, repeats: map[uint64]int{},
		transit: map[network.RequestID]time.Time{},
	}
}

// admit counts a request at once, and answers it in time. A page that is done
// gets no more replies: told of a failure, it might ask again.
func (t *traffic) admit(event *fetch.EventRequestPaused) {
	answer := t.route(event)
	go func() {
		if r := answer(); t.ctx.Err() == nil {
			t.tab.reply(event.RequestID, r)
			if r != nil && r.header["Set-Cookie"] != nil {
				_ = t.cookies.update(t.doc) // it may have renewed the session; the page's end tries again
			}
		}
	}()
}

// route returns a function that gets a request's answer, or nil if it is to fail.
func (t *traffic) route(event *fetch.EventRequestPaused) (answer func() *response) {
	refuse := func() *response { return nil }
	req, body, err := convert(event.Request)
	if err != nil {
		return refuse
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	why := purposeOf(event.ResourceType, req.Header)
	switch navigates := event.ResourceType == network.ResourceTypeDocument && event.FrameID == t.tab.mainFrame(); {
	case navigates && !t.opened:
		t.opened = true
		return t.document
	case navigates:
		// The crawl follows it as a redirect. A reload would only bring the same page.
		if here, _, _ := strings.Cut(t.doc.URL, "#"); req.Method == http.MethodGet && req.URL.String() != here {
			t.destination = event.Request.URL + event.Request.URLFragment
		}
		return refuse
	case !t.opened: // the last page's
		return t.withhold
	case why == blocked, why == decoration && !t.doc.Archived:
		return refuse
	case t.requests >= maxRequests:
		t.noticeLocked(NoticeRequests)
		t.gaveUp.Store(true)
		return t.withhold
	}
	f := &flight{purpose: why, from: t.initiators.of(event, req), identity: xxh3.HashSeed(body, xxh3.HashString(req.Method+event.Request.URL))}
	if f.thirdParty = t.initiators.thirdParty(event, req); f.thirdParty {
		req.Header.Del("Cookie")
	}
	f.polls = event.Request.URLFragment == pollMark || why == data && t.repeats[f.identity] >= maxRepeats
	switch {
	case !f.polls:
		t.requests++
	case len(t.flights) >= pollBacklog:
		return refuse
	}
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(t.ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { f.sent.Store(new(time.Now())) },
		PutIdleConn:  func(error) { f.sent.Store(nil) },
	}))
	f.req, f.cancel = req.WithContext(ctx), cancel
	t.flights[f] = true
	if f.id = event.NetworkID; f.polls {
		t.transit[f.id] = time.Time{}
	}
	return func() *response { return t.fly(f) }
}

func (t *traffic) document() *response {
	header := t.doc.Header.Clone()
	for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Disposition"} {
		header.Del(name)
	}
	if t.doc.Cookies != nil {
		header.Del("Set-Cookie") // the browser has had them from the crawl, which may know newer ones
	}
	return &response{http.StatusOK, "OK", header, t.doc.Body}
}

func (t *traffic) withhold() *response {
	<-t.ctx.Done()
	return nil
}

func (t *traffic) fly(f *flight) *response {
	defer f.cancel()
	r, err := t.ask(f)
	dropped := f.req.Context().Err() != nil
	t.land(f, r, err, dropped)
	if dropped {
		return t.withhold()
	}
	if err != nil {
		return nil
	}
	return withCookiesFor(r, f.thirdParty)
}

func (t *traffic) ask(f *flight) (*response, error) {
	if f.polls {
		t.polling.Lock()
		defer t.polling.Unlock()
	}
	via := t.doc.TransportFor(f.from)
	switch err := f.req.Context().Err(); {
	case err != nil:
		return nil, err
	case f.purpose == data:
		return roundTrip(via, f.req)
	default:
		return t.cache.get(via, f.req, weburl.DomainOf(t.doc.URL)+" "+f.from)
	}
}

func (t *traffic) land(f *flight, r *response, err error, dropped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.flights, f); f.polls {
		return
	}
	if err == nil && r.status >= http.StatusBadRequest {
		err = result.StatusError(r.status)
	}
	// The page may have tried again by itself.
	t.missed = slices.DeleteFunc(t.missed, func(e *url.Error) bool { return e.Op == f.req.Method && e.URL == f.req.URL.String() })
	if dropped {
		t.noticeLocked(NoticeRestless)
		t.gaveUp.Store(true)
	} else if err != nil && f.purpose != decoration {
		t.missed = append(t.missed, &url.Error{Op: f.req.Method, URL: f.req.URL.String(), Err: err})
	}
	if _, open := t.transit[f.id]; open && !dropped {
		t.transit[f.id] = time.Now().Add(transitLimit)
	}
	t.repeats[f.identity]++
	t.progress()
}

// began is the page's own word that it has made a request. On a busy machine
// that can be long before the request reaches us, and so can its answer the page.
func (t *traffic) began(event *network.EventRequestWillBeSent) {
	switch why := purposeOf(event.Type, nil); {
	case why != data && why != code, event.Request.URLFragment == pollMark,
		event.Type == network.ResourceTypeOther,                          // the tab's icon, asked for at each change of address
		event.Type == network.ResourceTypeDocument, event.LoaderID == "": // a frame or a worker, whose end is reported elsewhere
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.transit[event.RequestID]; !known && t.opened && t.answers < maxRequests {
		t.transit[event.RequestID] = time.Now().Add(transitLimit)
	}
}

func (t *traffic) attached(event *page.EventFrameAttached) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.initiators.parents[event.FrameID] = event.ParentFrameID
}

// arrived is the page's word that a request has ended.
func (t *traffic) arrived(id network.RequestID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.transit[id].IsZero() {
		t.progress()
	}
	delete(t.transit, id)
}

// busy reports whether the page is waiting, or a request or answer is on its way within the browser.
func (t *traffic) busy() bool {
	if t.waiting() {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, until := range t.transit {
		if time.Now().Before(until) {
			return true
		}
	}
	return false
}

func (t *traffic) progress() {
	t.answers++
	select {
	case t.landed <- struct{}{}:
	default:
	}
}

// waiting reports whether a request is open that the page is not done without.
func (t *traffic) waiting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.flights {
		if !f.polls {
			return true
		}
	}
	return false
}

// held reports whether the page is waiting for a request that no server has.
func (t *traffic) held() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.flights {
		if !f.polls && f.sent.Load() == nil {
			return true
		}
	}
	return false
}

// dropOverdue gives up the requests, other than for code, that a server has had for longer than limit.
func (t *traffic) dropOverdue(limit time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.flights {
		if sent := f.sent.Load(); f.purpose != code && sent != nil && time.Since(*sent) > limit {
			f.cancel()
		}
	}
}

// rest returns when the page waits for no request, or after limit.
func (t *traffic) rest(limit time.Duration) {
	for timeout := time.After(limit); t.busy(); {
		select {
		case <-t.landed:
		case <-timeout:
			return
		}
	}
}

func (t *traffic) answered() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answers
}

// leftFor returns where the page has tried to go, if anywhere.
func (t *traffic) leftFor() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.destination
}

// forgetRepeats lets a scroll or click repeat a request without its counting as polling.
func (t *traffic) forgetRepeats() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.repeats)
}

func (t *traffic) notice(n crawl.Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noticeLocked(n)
}

func (t *traffic) noticeLocked(n crawl.Notice) {
	if !slices.Contains(t.notices, n) {
		t.notices = append(t.notices, n)
	}
}

// end gives up the requests that are still open, and returns what went wrong before.
func (t *traffic) end() ([]*url.Error, []crawl.Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
	return slices.Clone(t.missed), slices.Clone(t.notices)
}
