package crawl_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A web is a set of sites in memory, with its own resolver and dialer. Nothing
// in it touches a socket, so it runs in virtual time.
type web struct {
	t     *testing.T
	began time.Time
	conns chan net.Conn
	done  chan struct{}

	mu         sync.Mutex
	routes     map[string]http.HandlerFunc // by host and target, or by host alone
	addresses  map[string]string           // by host; others get a public address
	down       map[string]bool             // addresses that refuse connections
	visits     []visit
	dialled    []netip.AddrPort
	open, peak int // connections
}

type visit struct {
	url    string // without the scheme
	at     time.Duration
	method string
	header http.Header
	body   string
}

// inWeb runs a test in virtual time.
func inWeb(t *testing.T, test func(*testing.T, *web)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWeb(t)) })
}

func newWeb(t *testing.T) *web {
	w := &web{
		t: t, began: time.Now(), conns: make(chan net.Conn), done: make(chan struct{}),
		routes: map[string]http.HandlerFunc{}, addresses: map[string]string{}, down: map[string]bool{},
	}
	server := &http.Server{Handler: w, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(w) }()
	t.Cleanup(func() { _ = server.Close() })
	return w
}

func (w *web) Accept() (net.Conn, error) {
	select {
	case c := <-w.conns:
		return c, nil
	case <-w.done:
		return nil, net.ErrClosed
	}
}

func (w *web) Close() error   { close(w.done); return nil }
func (w *web) Addr() net.Addr { return &net.TCPAddr{} }

func (w *web) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	u := r.Host + r.URL.RequestURI()
	w.mu.Lock()
	w.visits = append(w.visits, visit{u, time.Since(w.began), r.Method, r.Header, string(body)})
	handler := w.routes[u]
	if handler == nil && r.URL.Path != "/robots.txt" {
		handler = w.routes[r.Host]
	}
	w.mu.Unlock()
	if handler == nil {
		handler = status(http.StatusNotFound)
	}
	handler(rw, r)
}

// on serves u with each handler in turn, and the last from then on.
func (w *web) on(u string, handlers ...http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.routes[u] = func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		handler := handlers[0]
		if len(handlers) > 1 {
			handlers = handlers[1:]
		}
		w.mu.Unlock()
		handler(rw, r)
	}
}

// tree serves n pages on a host, from /0, each linking to up to ten more.
func (w *web) tree(host string, n int, latency time.Duration) {
	w.on(host, slow(latency, func(rw http.ResponseWriter, r *http.Request) {
		var i int
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &i)
		links := []string{"/0"}
		for child := 10*i + 1; child <= 10*i+10 && child < n; child++ {
			links = append(links, fmt.Sprint("/", child))
		}
		page(r.URL.Path, links...)(rw, r)
	}))
}

func (w *web) network() crawl.Network {
	return crawl.Network{
		Proxy: func(*url.URL) (*url.URL, error) { return nil, nil },
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if strings.HasSuffix(host, ".invalid") {
				return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
			}
			if w.addresses[host] == "" {
				w.addresses[host] = fmt.Sprintf("2001:db8::%x", len(w.addresses)+1)
			}
			return []netip.Addr{netip.MustParseAddr(w.addresses[host])}, nil
		},
		Dial: func(_ context.Context, address netip.AddrPort) (net.Conn, error) {
			w.mu.Lock()
			w.dialled = append(w.dialled, address)
			if w.down[address.Addr().String()] {
				w.mu.Unlock()
				return nil, errors.New("connection refused")
			}
			w.open++
			w.peak = max(w.peak, w.open)
			w.mu.Unlock()
			client, server := net.Pipe()
			w.conns <- server
			return &countedConn{client, sync.OnceFunc(func() { w.change(func() { w.open-- }) })}, nil
		},
	}
}

func (w *web) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error { c.closed(); return c.Conn.Close() }

// asked returns the requests for u or, if u ends in *, for the pages that start so.
func (w *web) asked(u string) []visit {
	w.mu.Lock()
	defer w.mu.Unlock()
	prefix, wild := strings.CutSuffix(u, "*")
	return slices.DeleteFunc(slices.Clone(w.visits), func(v visit) bool {
		if wild {
			return !strings.HasPrefix(v.url, prefix) || strings.HasSuffix(v.url, "/robots.txt")
		}
		return v.url != u
	})
}

func (w *web) wantAsked(u string, times int) {
	w.t.Helper()
	if got := len(w.asked(u)); got != times {
		w.t.Errorf("%s was asked for %d times, want %d", u, got, times)
	}
}

func shortestGap(visits []visit) time.Duration {
	gap := time.Duration(1 << 62)
	for i := 1; i < len(visits); i++ {
		gap = min(gap, visits[i].at-visits[i-1].at)
	}
	return gap
}

// An outcome is a finished run. Its records are by URL, without "http://".
type outcome struct {
	t *testing.T
	crawl.Summary
	records map[string]crawl.Record
	order   []string
	err     error
}

// try crawls from cfg.Start, whose URLs get "http://" in front.
func (w *web) try(ctx context.Context, cfg crawl.Config) *outcome {
	w.t.Helper()
	o := &outcome{t: w.t, records: map[string]crawl.Record{}}
	cfg.Start = slices.Clone(cfg.Start)
	for i := range cfg.Start {
		cfg.Start[i] = "http://" + cfg.Start[i]
	}
	if cfg.Network.Dial == nil {
		cfg.Network = w.network()
	}
	onRecord := cfg.OnRecord
	cfg.OnRecord = func(r crawl.Record) error {
		u := strings.TrimPrefix(r.URL, "http://")
		o.records[u], o.order = r, append(o.order, u)
		if onRecord != nil {
			return onRecord(r)
		}
		return nil
	}
	crawler, err := crawl.New(cfg)
	if err != nil {
		w.t.Fatal(err)
	}
	o.Summary, o.err = crawler.Run(ctx)
	w.change(func() {
		if w.open != 0 {
			w.t.Errorf("%d connections were left open", w.open)
		}
	})
	return o
}

// crawl is try for a run that must finish, with one record for each URL.
func (w *web) crawl(cfg crawl.Config, start ...string) *outcome {
	w.t.Helper()
	cfg.Start = start
	ctx, cancel := context.WithTimeout(w.t.Context(), 6*time.Hour)
	defer cancel()
	o := w.try(ctx, cfg)
	if o.err != nil {
		w.t.Fatalf("Run: %v", o.err)
	}
	if len(o.order) != len(o.records) && cfg.OnPage == nil {
		w.t.Errorf("%d records for %d URLs", len(o.order), len(o.records))
	}
	return o
}

func (o *outcome) want(u string, result crawl.Result, status int) crawl.Record {
	o.t.Helper()
	r := o.records[u]
	if r.Result != result || r.Status != status {
		o.t.Errorf("%s: %q with status %d (%v), want %q with %d", u, r.Result, r.Status, r.Err, result, status)
	}
	return r
}

func (o *outcome) wantURLs(urls ...string) {
	o.t.Helper()
	slices.Sort(urls)
	if got := slices.Sorted(maps.Keys(o.records)); !slices.Equal(got, urls) {
		o.t.Errorf("records for %v, want %v", got, urls)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func between(t *testing.T, what string, got, low, high time.Duration) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s = %v, want %v to %v", what, got, low, high)
	}
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error %v does not mention %q", err, text)
	}
}

// fixed is a throttle with a constant delay.
func fixed(delay time.Duration, concurrency int) *autothrottle.Throttle {
	throttle, _ := autothrottle.New(autothrottle.Config{
		Settings: autothrottle.Settings{Policy: autothrottle.Fixed, MinDelay: delay, MaxConcurrency: concurrency},
	})
	return throttle
}

// reply answers with a header given as names and values in turn.
func reply(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		for pair := range slices.Chunk(header, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func status(code int, header ...string) http.HandlerFunc { return reply(code, "", header...) }
func text(body string) http.HandlerFunc                  { return reply(200, body, "Content-Type", "text/plain") }
func redirect(to string) http.HandlerFunc                { return status(302, "Location", to) }

func html(body string, header ...string) http.HandlerFunc {
	return reply(200, body, append(header, "Content-Type", "text/html")...)
}

func page(title string, links ...string) http.HandlerFunc {
	var body strings.Builder
	fmt.Fprintf(&body, "<title>%s</title>", title)
	for _, link := range links {
		fmt.Fprintf(&body, `<a href="%s">link</a>`, link)
	}
	return html(body.String())
}

func slow(latency time.Duration, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(latency):
			then(w, r)
		case <-r.Context().Done():
		}
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func numbered(format string, n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return all
}
