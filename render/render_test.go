package render

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestEveryRequestIsTheCrawls(t *testing.T) {
	b, s, other := browserWith(t, Config{}), newSite(t), newSite(t)
	elsewhere := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	s.app("/{$}", `document.cookie = 'script=1';
		const told = source => new Promise(resolve => source.onmessage = event => resolve(event.data));
		show('<img src="/photo">');
		show(await get('/moved', {method: 'POST', body: 'pösted'}));
		show(await told(new Worker('/worker.js')));
		document.body.append(Object.assign(document.createElement('iframe'), {src: '`+elsewhere+`/frame'}));
		show(await told(window));
		show(await get('`+elsewhere+`/open', {headers: {'X-Own': '1'}}) + '<hr>')`, "Set-Cookie", "server=1")
	s.Handle("/moved", http.RedirectHandler("/echo", http.StatusTemporaryRedirect))
	s.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	s.serve("/worker.js", "text/javascript", `fetch('/work').then(r => r.text()).then(postMessage)`)
	s.serve("/work", "text/plain", "worked")
	other.serve("/frame", "text/html", `<script>fetch('/inner').then(r => r.text()).then(text => parent.postMessage(text, '*'))</script>`)
	other.serve("/inner", "text/plain", "framed")
	other.serve("/open", "text/plain", "crossed", "Access-Control-Allow-Origin", "*", "Access-Control-Allow-Headers", "*")

	b.cfg.WaitFor = "hr"
	r := s.crawl(b, crawl.Config{Concurrency: 1, NoFollow: true, Header: http.Header{"Authorization": {"secret"}, "Cookie": {"user=1"}}}, "/")
	r.shows("/", "pösted", "worked", "framed", "crossed")
	s.wantAsked(1, "/", "/echo", "/work")
	s.wantAsked(0, "/photo", "/favicon.ico")
	if t.Failed() {
		return
	}
	own, foreign := s.requests("/echo")[0], other.requests("/inner")[0]
	for _, cookie := range []string{"user=1", "script=1", "server=1"} {
		if strings.Count(own.Get("Cookie"), cookie) != 1 {
			t.Errorf("Cookie is %q, want %s once", own.Get("Cookie"), cookie)
		}
	}
	if own.Get("Authorization") != "secret" || foreign.Get("Authorization") != "" || foreign.Get("User-Agent") != crawl.DefaultUserAgent {
		t.Errorf("the site got %v, and another %v", own, foreign)
	}
}

func TestBrowserHasNoNetworkOfItsOwn(t *testing.T) {
	b, s := browserWith(t, Config{WaitFor: "hr"}), newSite(t)
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	udp, udpErr := net.ListenPacket("udp", "127.0.0.1:0")
	secret := filepath.Join(t.TempDir(), "secret.js")
	if err := errors.Join(tcpErr, udpErr, os.WriteFile(secret, []byte("show('read a file')"), 0o600)); err != nil {
		t.Fatal(err)
	}
	var listeners sync.WaitGroup
	listeners.Go(func() {
		if conn, err := tcp.Accept(); err == nil {
			conn.Close()
			t.Error("the browser connected by itself")
		}
	})
	listeners.Go(func() {
		if _, _, err := udp.ReadFrom(make([]byte, 2048)); err == nil {
			t.Error("the browser sent a datagram")
		}
	})
	defer listeners.Wait()
	defer tcp.Close()
	defer udp.Close()

	s.app("/{$}", strings.NewReplacer("$TCP", tcp.Addr().String(), "$UDP", udp.LocalAddr().String(), "SECRET", filepath.ToSlash(secret)).Replace(`
		show('<link rel="preconnect" href="http://$TCP"><link rel="prefetch" href="http://$TCP/a"><a download href="data:,x">file</a>');
		const add = (name, properties) => document.body.append(Object.assign(document.createElement(name), properties));
		add('script', {src: 'file://SECRET'});
		add('script', {type: 'speculationrules', text: '{"prefetch": [{"urls": ["http://$TCP/b"]}], "prerender": [{"urls": ["/ahead"]}]}'});
		root.querySelector('a').click();
		open('http://$TCP/pop-up');
		navigator.sendBeacon('http://$TCP/beacon');
		new EventSource('http://$TCP/events');
		const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:$UDP'}, {urls: 'turn:$TCP?transport=tcp', username: 'a', credential: 'b'}]});
		peer.createDataChannel('');
		await Promise.allSettled([
			peer.setLocalDescription(), new WebTransport('https://$UDP/').ready, navigator.serviceWorker.register('/service.js'),
			new Promise(resolve => new WebSocket('ws://$TCP/').onclose = resolve), new Promise(resolve => setTimeout(resolve, 1500))]);
		show('<hr>')`))
	r := s.crawl(b, crawl.Config{NoFollow: true}, "/")
	r.shows("/", "<hr>")
	s.wantAsked(0, "/ahead")
	if strings.Contains(r.pages["/"], "read a file") {
		t.Error("the page ran a local file")
	}
}

func TestWhenAPageIsDone(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.serve("/api/", "text/plain", "data")
	s.app("/late", `show('Loading'); setTimeout(async () => show(await get('/api/late')), 700)`)
	s.app("/chain", `show('Loading'); for (let n = 0; n < 8; n++) await get('/api/chain?page=' + n); show('whole')`)
	s.app("/interval", `show('<p id=clock></p>'); setInterval(async () => clock.textContent = await get('/api/poll?at=' + Date.now()) + Date.now(), 30)`)
	s.app("/sleeps", `show('up'); for (let n = 0; ; n++) { await get(new Request('/api/since/' + n)); await new Promise(wake => setTimeout(wake, 30)) }`)
	s.app("/loop", `show('up'); for (;;) await get('/api/same')`)
	s.app("/address", `show('early'); let n = 0; setInterval(() => { history.replaceState(null, '', '?at=' + ++n); if (n === 800) root.remove() }, 50)`)
	s.app("/dialogs", `alert('a'); show('confirmed ' + confirm('b')); onbeforeunload = event => event.preventDefault()`)
	s.app("/shadow", `root.innerHTML = '<b>slotted</b><i slot="none">unseen</i>';
		root.attachShadow({mode: 'open'}).innerHTML = '<h1><slot></slot></h1><a href="/leaves">on</a>'`)
	s.app("/leaves", `location.replace('/arrives')`)
	s.app("/arrives", `history.replaceState(null, '', '/api/deep/'); show('<a href="link">arrived</a>')`)
	r := s.crawl(b, crawl.Config{}, "/late", "/chain", "/interval", "/sleeps", "/loop", "/address", "/dialogs", "/shadow")
	r.shows("/late", "data")
	r.shows("/chain", "whole")
	r.shows("/interval", "data")
	r.shows("/address", "early")
	r.shows("/dialogs", "confirmed false")
	r.shows("/shadow", `<body><div id="root"><h1><b>slotted</b></h1><a href="/leaves">on</a></div>`)
	r.shows("/leaves", "arrived")
	s.wantAsked(1, "/arrives", "/api/deep/link")
	r.noticed(NoticeRestless, 0)
	r.noticed(NoticeRequests, 0)
}

func TestWaitingTripsNoDeadlineOfThePage(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	var refused atomic.Bool
	s.HandleFunc("/api", func(w http.ResponseWriter, _ *http.Request) {
		if !refused.Swap(true) {
			w.Header().Set("Retry-After", "6")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, "data")
	})
	s.app("/{$}", `const late = new AbortController(), early = new AbortController(), xhr = new XMLHttpRequest();
		setTimeout(() => late.abort(), 1000);
		early.abort();
		xhr.open('GET', '/api');
		xhr.timeout = 1000;
		xhr.send();
		const answers = await Promise.all([
			get('/api', {signal: late.signal}), get('/api', {signal: AbortSignal.timeout(1000)}),
			Promise.race([get('/api'), new Promise(resolve => setTimeout(resolve, 4000, 'late'))]),
			Promise.race([get('/api'), new Promise(resolve => {
				const began = Date.now(), since = performance.now();
				setInterval(() => (new Date() - began > 4000 || performance.now() - since > 4000) && resolve('late'), 50);
			})]),
			new Promise(resolve => xhr.onloadend = () => resolve(xhr.response)), get('/api', {signal: early.signal}).catch(() => 'aborted')]);
		show(answers.join())`)
	s.crawl(b, crawl.Config{}, "/").shows("/", "data,data,data,data,data,aborted")
}

func TestPageCannotGoBackToAnother(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.app("/first", `show('<a href="/second">on</a>')`)
	s.app("/second", `show('stays'); history.back()`)
	s.crawl(b, crawl.Config{}, "/first").shows("/second", "stays")
}

func TestPageLeavesNothingToTheNext(t *testing.T) {
	b, s, next := browserWith(t, Config{}), newSite(t), newSite(t)
	s.app("/{$}", `show(name = 'first'); onpagehide = () => fetch('/goodbye', {keepalive: true})`)
	next.app("/{$}", `show(name || 'second')`)
	for range 3 {
		s.crawl(b, crawl.Config{}, "/").shows("/", "first")
		next.crawl(b, crawl.Config{}, "/").shows("/", "second")
	}
	s.wantAsked(0, "/goodbye")
}

func TestPageThatHangsAsItGoesCostsNoPage(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.app("/clings", `show('first'); onpagehide = () => { for (;;); }`)
	s.app("/next", `show('second')`)
	s.crawl(b, crawl.Config{}, "/clings").shows("/clings", "first")
	s.crawl(b, crawl.Config{}, "/next").shows("/next", "second")
}

func TestRouterThatLoopsCostsNoPage(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.app("/loops", `for (let n = 1; n <= 1000; n++) history.replaceState(null, '', '#' + n); show('at ' + location.hash + '.')`)
	s.app("/next", `history.replaceState(null, '', '#moved'); show('at ' + location.hash)`)
	s.crawl(b, crawl.Config{}, "/loops").shows("/loops", "at #200.")
	s.crawl(b, crawl.Config{}, "/next").shows("/next", "at #moved")
}

func TestClosingABusyTabBlocksNoOther(t *testing.T) {
	p, err := browserWith(t, Config{}).running(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	busy, err := p.takeTab(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var events atomic.Int32
	behind := make(chan struct{})
	readSlowly := func(any) {
		if time.Sleep(time.Millisecond); events.Add(1) == 1000 {
			close(behind)
		}
	}
	if err := errors.Join(
		chromedp.Listen(busy.ctx, readSlowly),
		busy.session.Call(t.Context(), "Runtime.enable", nil, nil), // so that each log is an event
		busy.call(t.Context(), nil, "(() => { setTimeout(() => { for (let n = 0; n < 5000; n++) console.log(n) }) })"),
	); err != nil {
		t.Fatal(err)
	}
	<-behind
	p.putTab(busy, false)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	next, err := openTab(ctx, p.ctx)
	if err != nil {
		t.Fatal(err)
	}
	p.putTab(next, true)
}

func TestPatienceEnds(t *testing.T) {
	b, s := browserWith(t, Config{WaitFor: "p"}), newSite(t)
	b.patience = time.Second
	s.HandleFunc("/events", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.app("/long-poll", `show('<p>up</p>'); for (;;) await get('/events').catch(() => {})`)
	s.app("/feed", `show('<p>news</p>'); setInterval(() => show('<p>news</p>'), 10)`)
	s.app("/blank", ``)
	r := s.crawl(b, crawl.Config{}, "/long-poll", "/feed", "/blank")
	r.shows("/long-poll", "up")
	r.shows("/feed", "news")
	if n := len(s.requests("/events")); n > 1 {
		t.Errorf("a poll that was given up was made %d times", n)
	}
	r.noticed(NoticeRestless, 2)
	r.noticed(NoticeNoMatch, 1)
	r.noticed(NoticeBlank, 1)
}

func TestCopySaysWhatIsShown(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.serve("/{$}", "text/html", `<!doctype html><meta http-equiv=Content-Type content="text/html; charset=iso-8859-1">
		<style>.off { display: none } .was { text-decoration: line-through } .later { visibility: hidden; margin-top: 200vh }</style>
		<p>caf`+"\xe9"+`<div class=off><p>closed</div><span class=was>18</span><p class=later>fades in</p><template><i>inert</i></template><script>1</script>`)
	r := s.crawl(b, crawl.Config{RenderAll: true}, "/")
	r.shows("/", `<head><meta charset="utf-8">`, "café", `<div class="off"><p>closed`, `<span class="was">`,
		`<p class="later">`, "<template><i>inert</i></template>")
	r.has("/", 0, "8859")
	if text := r.markdown["/"]; !strings.Contains(text, "~~18~~") || strings.Contains(text, "closed") {
		t.Errorf("the Markdown is %q, want 18 struck out and nothing closed", text)
	}
}

func TestRoutesShareShellAndScripts(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.serve("/{$}", "text/html", `<div id="root"></div><script src="/app.js"></script>`)
	s.serve("/app.js", "text/javascript", `root.innerHTML = '<h1>at ' + location.hash + '</h1><img src="/logo"><a href="#/a">a</a><a href="#!b">b</a>'`)
	s.serve("/logo", "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg"/>`)
	archived := map[string]bool{}
	r := s.crawl(b, crawl.Config{Concurrency: 1, OnExchange: func(x *crawl.Exchange) error {
		archived[strings.TrimPrefix(x.URL, s.URL)] = true
		return nil
	}}, "/")
	r.shows("/#/a", "at #/a")
	r.shows("/#!b", "at #!b")
	s.wantAsked(1, "/", "/app.js", "/logo")
	if !archived["/app.js"] || !archived["/logo"] {
		t.Errorf("archived %v", archived)
	}
}

func TestBadPageCostsOnlyItself(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.app("/good", `show('good')`)
	s.app("/hoards", `window.all = new Uint8Array(320 << 20).fill(1); for (;;);`)
	s.app("/large", `show('x'.repeat(100000))`)
	r := s.crawl(b, crawl.Config{NoFollow: true, MaxBodySize: 50_000}, "/good", "/large")
	r.fails("/large", "grew past")
	if runtime.GOOS == "linux" {
		s.crawl(b, crawl.Config{NoFollow: true}, "/good", "/hoards").fails("/hoards", "too much memory")
	}
	doc := &crawl.Document{URL: s.URL + "/spins", Header: http.Header{"Content-Type": {"text/html"}}, Body: []byte("<script>for (;;);</script>"), Timeout: time.Second}
	if got, err := b.Render(t.Context(), doc); err != nil || !strings.Contains(fmt.Sprint(got.Err), "still running") {
		t.Errorf("a script without end gave %v and %v", got.Err, err)
	}
	s.crawl(b, crawl.Config{NoFollow: true}, "/good").shows("/good", "good")
}

func TestDeadBrowserIsRestarted(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	var killed atomic.Bool
	s.HandleFunc("/api", func(w http.ResponseWriter, _ *http.Request) {
		if p, err := b.running(t.Context()); err == nil && !killed.Swap(true) {
			_ = p.browser.Process().Kill()
		}
		fmt.Fprint(w, "survived")
	})
	s.app("/{$}", `show(await get('/api'))`)
	s.crawl(b, crawl.Config{}, "/").shows("/", "survived")
	s.wantAsked(2, "/api")
	s.wantAsked(1, "/")
}

func TestStartCanBeCancelled(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	program := filepath.Join(t.TempDir(), "browser")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nexec sleep 600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	b, err := New(Config{Path: program})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	began := time.Now()
	if _, err := b.Render(ctx, &crawl.Document{}); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) >= startLimit {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
}

func TestMistakesAreErrors(t *testing.T) {
	p, err := browserWith(t, Config{}).running(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := p.checkSelectors(t.Context(), "a:has(> b)", "", "a::text"); err == nil || !strings.Contains(err.Error(), "a::text") {
		t.Errorf("a bad selector gave %v", err)
	}
	if _, err := New(Config{Path: filepath.Join(t.TempDir(), "none")}); err == nil {
		t.Error("a missing program is no error")
	}
}

func TestScriptSeesHTTPAsItIs(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fmt.Fprint(zip, "tides")
	zip.Close()
	s.serve("/packed", "text/plain", packed.String(), "Content-Encoding", "gzip")
	s.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Accept-Encoding")) })
	s.app("/{$}", `const head = await fetch('/packed', {method: 'HEAD'}), whole = await fetch('/packed');
		show([head.statusText, head.headers.get('Content-Length'), whole.headers.get('Content-Encoding'), await whole.text(), (await fetch('/none')).statusText,
			await get('/echo', {headers: {Range: 'bytes=0-9'}}), navigator.languages, (1.5).toLocaleString()].join('|'))`)
	r := s.crawl(b, crawl.Config{Header: http.Header{"Accept-Language": {"de-DE, de;q=0.9, *;q=0.1"}}}, "/")
	r.shows("/", fmt.Sprintf("OK|%d|gzip|tides|Not Found|identity|de-DE,de|1,5", packed.Len()))
	if r = s.crawl(b, crawl.Config{}, "/"); strings.Contains(r.pages["/"], "de-DE,de") {
		t.Error("the next crawl has kept the language")
	}
}

func TestPageLeftBlankByAMissingScriptFails(t *testing.T) {
	b, s := browserWith(t, Config{}), newSite(t)
	s.serve("/{$}", "text/html", `<div id="root"></div><script src="/gone.js"></script>`)
	s.crawl(b, crawl.Config{}, "/").fails("/", "404")
}

func TestEveryWorkerStarts(t *testing.T) {
	b, s := browserWith(t, Config{WaitFor: "hr"}), newSite(t)
	s.serve("/worker.js", "text/javascript", `postMessage(typeof fetch)`)
	s.serve("/outer.js", "text/javascript", `new Worker(URL.createObjectURL(new Blob(['postMessage(typeof fetch)']))).onmessage = event => postMessage(event.data)`)
	s.app("/", `const blob = URL.createObjectURL(new Blob(['postMessage(typeof fetch)']));
		const kinds = [['/worker.js'], ['/worker.js', {type: 'module'}], ['/outer.js'], [blob], ['data:text/javascript,postMessage(typeof fetch)']];
		new Worker(blob).terminate();
		const answers = await Promise.all([...kinds, ...kinds].map(kind => new Promise(done => new Worker(...kind).onmessage = event => done(event.data))));
		show(answers.filter(answer => answer === 'function').length + ' have started<hr>')`)
	s.crawl(b, crawl.Config{NoFollow: true}, "/").shows("/", "10 have started")
}
