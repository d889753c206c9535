package render

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/autothrottle/autothrottle/crawl"
)

// A web answers for every name under .test, over TLS, and notes the cookies of each request that has a case.
type web struct {
	*httptest.Server
	mu      sync.Mutex
	cookies map[string][]string
	done    chan struct{}
}

// matrix makes each kind of request to each target, from one document, and then opens the next.
const matrix = `<p>text</p><script>(async () => {
	const [route, ...routes] = decodeURIComponent(location.search.slice(1)).split('&'), [top_, ...frames] = route.split('>');
	const depth = Number(location.pathname.slice('/page'.length)), here = [top_, ...frames.slice(0, depth)].join('>');
	const add = (name, properties) => new Promise(done => document.body.append(Object.assign(document.createElement(name), properties, {onload: done, onerror: done})));
	const worker = code => 'new Worker(URL.createObjectURL(new Blob([' + JSON.stringify(code) + '])))', nested = code => worker(code) + '.onmessage = () => postMessage(0)';
	const inWorker = code => new Promise(done => eval(worker(code)).onmessage = done);
	if (depth < frames.length) {
		add('iframe', {src: 'https://' + frames[depth] + '/page' + (depth + 1) + location.search});
		await new Promise(done => onmessage = done);
	} else for (const [path, via] of [['https://club.test/to', 'direct'], ['https://club.test/via', 'own'], ['https://blog.test/via', 'other']]) {
		const url = kind => path + '?' + encodeURIComponent([here, via, kind].join(' '));
		const all = [add('script', {src: url('script')}), add('script', {src: url('anonymous script'), crossOrigin: ''}), add('iframe', {src: url('frame')})];
		for (const credentials of ['omit', 'same-origin', 'include']) for (const [method, mode] of [['GET', 'cors'], ['POST', 'no-cors']]) {
			all.push(fetch(url([method, mode, credentials].join(' ')), {method, mode, credentials}));
		}
		for (const credentials of ['omit', 'same-origin', 'include']) for (const [name, start] of [['worker', inWorker], ['nested worker', code => inWorker(nested(code))]]) {
			const address = new URL(url([name, credentials].join(' ')), location);
			all.push(start('fetch(' + JSON.stringify(address) + ', {mode: "no-cors", credentials: "' + credentials + '"}).finally(() => postMessage(0))'));
		}
		await Promise.allSettled(all);
	}
	if (depth) parent.postMessage('', '*');
	else if (routes.length) location = 'https://' + routes[0].split('>')[0] + '/page0?' + routes.join('&');
	else await add('script', {src: '/done', id: 'done'});
})()</script>`

func newWeb(t *testing.T) *web {
	w := &web{cookies: map[string][]string{}, done: make(chan struct{}, 100)}
	w.Server = httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		h := rw.Header()
		h["Content-Type"], h["Cache-Control"] = []string{"text/html"}, []string{"no-store"}
		h["Access-Control-Allow-Origin"], h["Access-Control-Allow-Credentials"] = r.Header["Origin"], []string{"true"}
		switch path := r.URL.Path; {
		case path == "/enter":
			for _, cookie := range []string{
				"plain=1", "strict=1; SameSite=Strict", "lax=1; SameSite=Lax; HttpOnly", "none=1; SameSite=None; Secure", "insecure=1; SameSite=None",
				"wide=1; Domain=club.test; SameSite=Strict", "parted=1; SameSite=None; Secure; Partitioned", "narrow=1; Path=/elsewhere",
			} {
				h.Add("Set-Cookie", cookie)
			}
			http.Redirect(rw, r, "/page0?"+r.URL.RawQuery, http.StatusFound)
		case strings.HasPrefix(path, "/page"):
			fmt.Fprint(rw, matrix)
		case path == "/via":
			http.Redirect(rw, r, "https://club.test/to?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		case path == "/to":
			w.mu.Lock()
			defer w.mu.Unlock()
			name := slices.Collect(maps.Keys(r.URL.Query()))[0]
			w.cookies[name] = []string{}
			for _, c := range r.Cookies() {
				w.cookies[name] = append(w.cookies[name], c.Name)
			}
			if r.Header.Get("Authorization") != "" {
				w.cookies[name] = append(w.cookies[name], "Authorization")
			}
			slices.Sort(w.cookies[name])
		case path == "/done":
			w.done <- struct{}{}
		}
	}))
	t.Cleanup(w.Close)
	return w
}

// routes are the documents that make the requests: a page, and the frames within it.
var routes = []string{
	"club.test", "club.test>club.test", "club.test>www.club.test", "club.test>blog.test", "club.test>blog.test>club.test",
	"www.club.test", "blog.test", "blog.test>club.test",
}

func TestCookiesGoAsInPlainChromium(t *testing.T) {
	b, plain, ours := browserWith(t, Config{WaitFor: "#done"}), newWeb(t), newWeb(t)
	start := "https://club.test/enter?" + strings.Join(routes, "&")

	ctx, cancel := chromedp.NewExecAllocator(t.Context(), chromedp.ExecPath(b.cfg.Path), chromedp.Flag("headless", true),
		chromedp.Flag("host-resolver-rules", "MAP *.test "+plain.Listener.Addr().String()+", MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true),

		chromedp.Flag("ignore-certificate-errors", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-dev-shm-usage", true),
		chromedp.Flag("disable-site-isolation-trials", true), chromedp.Flag("disable-gpu", true))
	defer cancel()
	ctx, _ = chromedp.NewContext(ctx)
	if _, err := chromedp.Call(ctx, page.Navigate, page.NavigateParams{URL: start}); err != nil {
		t.Fatal(err)
	}
	select {
	case <-plain.done:
	case <-time.After(2 * time.Minute):
		t.Fatal("plain Chromium did not finish")
	}
	cancel()

	roots := x509.NewCertPool()
	roots.AddCert(ours.Certificate())
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "example.com"},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, ours.Listener.Addr().String())
		},
	}
	defer transport.CloseIdleConnections()
	r := newSite(t).crawl(b, crawl.Config{
		Start: []string{start}, Network: crawl.Network{Transport: transport}, AllowPrivate: true, NoFollow: true, RenderAll: true, Header: http.Header{"Authorization": {"secret"}},
	})

	if len(ours.done) == 0 {
		t.Fatalf("the crawl did not finish: %v, %v", r.records, r.Notices)
	}
	if want := len(routes) * 3 * 15; len(plain.cookies) != want || !slices.Contains(plain.cookies["club.test direct script"], "strict") {
		t.Fatalf("plain Chromium made %d of %d requests: %v", len(plain.cookies), want, plain.cookies)
	}
	for _, name := range slices.Sorted(maps.Keys(plain.cookies)) {
		got, made := ours.cookies[name]
		got, header := slices.DeleteFunc(slices.Clone(got), func(name string) bool { return name == "Authorization" }), slices.Contains(got, "Authorization")
		want := plain.cookies[name]
		if !slices.Contains(want, "strict") && len(got) == 0 {
			want = nil // some builds give a third party cookies, which we never do
		}
		if !made || !slices.Equal(got, want) {
			t.Errorf("%s: we sent %v (%v), and Chromium %v", name, got, made, want)
		}
		document, rest, _ := strings.Cut(name, " ")
		due := (document == "club.test" || strings.HasSuffix(document, ">club.test")) && !strings.HasPrefix(rest, "other")
		// Among another origin's frames, a blob's worker may have no header that shows where it is from.
		if unsure := strings.Contains(document, "blog.test") && strings.Contains(rest, "worker"); header != due && (header || !unsure) {
			t.Errorf("%s: the user's header was sent: %v", name, header)
		}
	}
}

func TestCrawlAndBrowserShareCookies(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.app("/{$}", `show(document.cookie.split('; ').sort() + '.');
		document.cookie = 'currency=EUR';
		document.cookie = 'given=; Max-Age=0';
		await get('/renew');
		await get('/ignored', {credentials: 'omit'});
		show('<a href=/next>next</a>')`, "Set-Cookie", "currency=USD")
	s.serve("/renew", "text/plain", "", "Set-Cookie", "session=new; HttpOnly")
	s.serve("/ignored", "text/plain", "", "Set-Cookie", "ignored=1")
	s.serve("/next", "text/plain", "")
	r := s.crawl(b, crawl.Config{Cookies: []*http.Cookie{
		{Domain: "127.0.0.1", Name: "given", Value: "1"}, {Domain: "127.0.0.1", Name: "session", Value: "old", HttpOnly: true},
	}}, "/")
	r.shows("/", ">currency=USD,given=1.<")
	for path, want := range map[string]string{"/renew": "[currency=EUR session=old]", "/ignored": "[]", "/next": "[currency=EUR session=new]"} {
		for _, header := range s.requests(path) {
			if got := fmt.Sprint(slices.Sorted(strings.SplitSeq(header.Get("Cookie"), "; "))); got != want {
				t.Errorf("%s got %s, want %s", path, got, want)
			}
		}
		s.wantAsked(1, path)
	}
}

func TestFramesCannotBorrowTheUsersHeader(t *testing.T) {
	b, s, ad := browserWith(t, Config{WaitFor: "hr"}), newSite(t), newSite(t)
	s.serve("/act", "text/plain", "")
	s.serve("/private.js", "text/javascript", "")
	s.app("/{$}", `await new Promise(onload => document.body.append(Object.assign(document.createElement('script'), {src: '/private.js', onload})));
		show('<img src=/posts/7/delete><iframe src=/logout></iframe><iframe src="`+ad.URL+`"></iframe>');
		await new Promise(done => onmessage = done);
		show('text<hr>')`)
	ad.app("/{$}", `const url = '`+s.URL+`/act', quietly = {mode: 'no-cors', referrerPolicy: 'no-referrer'};
		const add = (name, properties) => new Promise(onload => document.body.append(Object.assign(document.createElement(name), properties, {onload})));
		await fetch(url, quietly);
		await add('iframe', {src: url, referrerPolicy: 'no-referrer'});
		await add('iframe', {});
		await frames[1].fetch(url, quietly);
		await add('script', {src: '`+s.URL+`/private.js'});
		const worker = new Worker(URL.createObjectURL(new Blob(['fetch("' + url + '", {mode: "no-cors"}).then(() => postMessage(0))'])));
		worker.onmessage = () => parent.postMessage('', '*')`)
	r := s.crawl(b, crawl.Config{NoFollow: true, Header: http.Header{"Authorization": {"secret"}}, OnExchange: func(*crawl.Exchange) error { return nil }}, "/")
	r.shows("/", "<hr>")
	s.wantAsked(4, "/act")
	s.wantAsked(2, "/private.js")
	s.wantAsked(0, "/logout", "/posts/7/delete")
	for i, header := range append(s.requests("/private.js"), s.requests("/act")...) {
		if sent := header.Get("Authorization") != ""; sent != (i == 0) {
			t.Errorf("request %d has %v", i, header)
		}
	}
}
