package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"golang.org/x/net/websocket"

	"github.com/autothrottle/autothrottle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	w.Close()
	return packed.String()
}

func TestRequestsAndAnswersPassUnchanged(t *testing.T) {
	type seen struct {
		Target, Host, Body string
		Header, Trailer    http.Header
		Status             int
	}
	eachWay(t, func(t *testing.T, w way) {
		requests := make(chan seen, 1)
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			requests <- seen{Target: r.RequestURI, Host: r.Host, Header: r.Header, Body: string(must(io.ReadAll(r.Body)))}
			h := w.Header()
			h["Date"], h["Content-Type"], h["Set-Cookie"] = nil, nil, []string{"a=1", "b=2"}
			h.Set("Content-Encoding", "gzip")
			h.Set("Trailer", "Sum")
			w.WriteHeader(http.StatusTeapot)
			must(io.WriteString(w, gzipped("answer")))
			h.Set("Sum", "7")
		})
		direct := r.site.Client()
		direct.Transport.(*http.Transport).DisableCompression = true
		for _, target := range []string{"/", "/a%2Fb/../c//d?x=1;y&%zz", "/caf%c3%a9?", "//twice"} {
			var got [2][2]seen
			for i, client := range []*http.Client{direct, r.client} {
				req := must(http.NewRequest("PURGE", []string{r.site.URL, r.base}[i]+target, strings.NewReader("body")))
				req.Header = http.Header{"User-Agent": {""}, "Authorization": {"key"}, "X-Forwarded-For": {"192.0.2.1"}, "Twice": {"1", "2"}}
				resp := must(client.Do(req)) //nolint:bodyclose // it is, below
				body := string(must(io.ReadAll(resp.Body)))
				resp.Body.Close()
				got[i] = [2]seen{<-requests, {Status: resp.StatusCode, Header: resp.Header, Body: body, Trailer: resp.Trailer}}
				got[i][1].Header.Del("Content-Length") // framing
			}
			if diff := cmp.Diff(got[0], got[1]); diff != "" {
				t.Errorf("%s (-direct +proxied):\n%s", target, diff)
			}
		}
	})
}

func TestPathIsNotEscapedAnew(t *testing.T) {
	r := newRig(t, plain, func(w http.ResponseWriter, r *http.Request) { must(io.WriteString(w, r.RequestURI)) })
	const target = "/a|b%2F{c}/é?q=|"
	_, from := r.dial("GET " + r.base + target + " HTTP/1.1\r\nHost: x\r\n\r\n")
	if got := readReply(from).text; got != target {
		t.Errorf("the server got %q", got)
	}
}

func TestStreamsFlowBothWays(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintln(w, strings.ToUpper(lines.Text()))
			}
		})
		body, send := io.Pipe()
		defer send.Close()
		go fmt.Fprintln(send, "one")
		resp := must(r.client.Do(r.request(t.Context(), http.MethodPost, "/", body))) //nolint:bodyclose // it is, below
		defer resp.Body.Close()
		lines := bufio.NewReader(resp.Body)
		first := must(lines.ReadString('\n'))
		fmt.Fprintln(send, "two")
		if got := first + must(lines.ReadString('\n')); got != "ONE\nTWO\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestBodyOfKnownLengthIsNotHeldBack(t *testing.T) {
	r := newRig(t, secure, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "10")
		must(io.WriteString(w, "half\n"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	resp := must(r.client.Get(r.base)) //nolint:bodyclose // it is, below
	defer resp.Body.Close()
	if got := must(bufio.NewReader(resp.Body).ReadString('\n')); got != "half\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnswerThatBreaksOffIsNotMadeWhole(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			hello(w, r)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		for _, path := range []string{"/", "/robots.txt"} {
			resp, err := r.client.Get(r.base + path)
			if err == nil {
				_, err = io.ReadAll(resp.Body)
				resp.Body.Close()
			}
			if err == nil && resp.StatusCode == http.StatusOK {
				t.Errorf("%s came whole", path)
			}
		}
	})
}

// A browser opens a tunnel even for a ws: URL.
func TestWebSocketHoldsNoPlaceInFlight(t *testing.T) {
	echo := websocket.Handler(func(ws *websocket.Conn) { _, _ = io.Copy(ws, ws) })
	r := newRig(t, plain, echo.ServeHTTP, func(_ *Config, s *autothrottle.Settings) { s.MaxConcurrency = 1 })
	address := r.site.Listener.Addr().String()
	for range 2 {
		conn, from := r.dial("CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n\r\n")
		must(http.ReadResponse(from, nil)) //nolint:bodyclose // the body is the tunnel
		ws := must(websocket.NewClient(must(websocket.NewConfig("ws://"+address, r.base)), conn))
		var got string
		must(io.WriteString(ws, "ping"))
		if err := websocket.Message.Receive(ws, &got); got != "ping" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
}

func TestUpgradeToH2CIsNotOffered(t *testing.T) {
	r := newRig(t, plain, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) })
	_, from := r.dial("GET " + r.base + "/ HTTP/1.1\r\nHost: x\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n")
	if got := readReply(from).text; got != "map[]" {
		t.Errorf("the server got %s", got)
	}
}

// Whatever its size and framing, and whenever it is refused, a body arrives whole and is served once.
func TestRefusedPostsAreSentAgain(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var attempts sync.Map
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			count, _ := attempts.LoadOrStore(r.URL.Path, new(atomic.Int32))
			attempt, sum := count.(*atomic.Int32).Add(1), sha256.New()
			if refuse := r.FormValue("refuse"); attempt > 1 || refuse != "early" {
				_, _ = io.Copy(sum, r.Body)
				if attempt > 1 || refuse == "never" {
					fmt.Fprintf(w, "%x %d", sum.Sum(nil), attempt)
					return
				}
			}
			w.WriteHeader(http.StatusTooManyRequests)
		})
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 24 {
			data := make([]byte, []int{0, 1, maxBodyInMemory, maxBodyInMemory + 1, 200_000}[random.IntN(5)])
			must(rand.NewChaCha8([32]byte{byte(i)}).Read(data))
			body, refuse := io.Reader(bytes.NewReader(data)), []string{"never", "early", "late"}[random.IntN(3)]
			if random.IntN(2) == 0 {
				body = io.MultiReader(body) // of unknown length
			}
			want := fmt.Sprintf("%x 2", sha256.Sum256(data))
			if refuse == "never" {
				want = want[:len(want)-1] + "1"
			}
			if got := r.do(r.request(t.Context(), http.MethodPost, fmt.Sprintf("/%d?refuse=%s", i, refuse), body)); got.text != want {
				t.Errorf("%d bytes, refused %s: got %s %q, want %q", len(data), refuse, got.Status, got.text, want)
			}
		}
	})
}

func TestLargerBodyIsSentOnce(t *testing.T) {
	var attempts atomic.Int32
	r := newRig(t, plain, func(w http.ResponseWriter, r *http.Request) {
		attempts.Add(1)
		sum := sha256.New()
		must(io.Copy(sum, r.Body))
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprintf(w, "%x", sum.Sum(nil))
	})
	data := bytes.Repeat([]byte("0123456"), MaxRepeatedBody/7+10_000)
	want := fmt.Sprintf("%x", sha256.Sum256(data))
	for _, body := range []io.Reader{bytes.NewReader(data), io.MultiReader(bytes.NewReader(data))} {
		got := r.do(r.request(t.Context(), http.MethodPost, "/", body))
		if n := attempts.Swap(0); got.StatusCode != http.StatusTooManyRequests || got.text != want || n != 1 {
			t.Errorf("%T: got %s %q after %d attempts", body, got.Status, got.text, n)
		}
	}
}

func TestPostIsNotRepeatedAfterA503(t *testing.T) {
	var attempts atomic.Int32
	r := newRig(t, secure, func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if got := r.do(r.request(t.Context(), http.MethodPost, "/", strings.NewReader("pay"))); got.StatusCode != http.StatusServiceUnavailable || attempts.Load() != 1 {
		t.Errorf("got %s after %d attempts", got.Status, attempts.Load())
	}
}

// hold fills the rig's one place in flight until release is called. It counts the other requests.
func hold(t *testing.T, w way, adjust func(*autothrottle.Settings)) (r *rig, others *atomic.Int32, release func()) {
	others = new(atomic.Int32)
	r = newRig(t, w, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hold" {
			others.Add(1)
			return
		}
		<-r.Context().Done()
	}, func(_ *Config, s *autothrottle.Settings) {
		s.MaxConcurrency = 1
		adjust(s)
	})
	release = r.begin(http.MethodGet, "/hold", nil)
	r.await("in flight", func() bool { return r.slot().InFlight == 1 })
	return r, others, release
}

// begin starts a request, and returns what makes its client leave.
func (r *rig) begin(method, path string, body io.Reader) (leave func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	go func() {
		if resp, err := r.client.Do(r.request(ctx, method, path, body)); err == nil {
			resp.Body.Close()
		}
	}()
	return cancel
}

func TestRequestWhoseClientHasLeftIsNeverSent(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r, others, release := hold(t, w, func(*autothrottle.Settings) {})
		bodies := []io.Reader{nil, strings.NewReader("small"), bytes.NewReader(make([]byte, 1<<20)), io.MultiReader(strings.NewReader("chunked"))}
		for i, body := range bodies {
			leave := r.begin(http.MethodPost, "/", body)
			r.await("waiting", func() bool { return r.slot().Waiting == 1 })
			leave()
			r.await("gone", func() bool { return r.Counts().GaveUp == i+1 })
		}
		release()
		r.get("/")
		if got := r.Counts(); others.Load() != 1 || got.GaveUp != len(bodies) {
			t.Errorf("the server got %d requests; %+v", others.Load(), got)
		}
	})
}

func wantRetryAfter(t *testing.T, got reply, least, most int) {
	t.Helper()
	if wait, _ := strconv.Atoi(got.Header.Get("Retry-After")); got.StatusCode != http.StatusTooManyRequests || wait < least || wait > most {
		t.Errorf("got %s, %v, %q", got.Status, got.Header, got.text)
	}
}

func TestFullQueueIsAnsweredAtOnce(t *testing.T) {
	r, _, _ := hold(t, secure, func(s *autothrottle.Settings) { s.MaxWaiting = 1 })
	r.begin(http.MethodGet, "/", nil)
	r.await("waiting", func() bool { return r.slot().Waiting == 1 })
	wantRetryAfter(t, r.get("/"), 1, 60)
}

func TestLongPauseIsAnsweredAtOnce(t *testing.T) {
	var requests atomic.Int32
	r := newRig(t, secure, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "daily limit", http.StatusTooManyRequests)
	})
	theirs, ours := r.get("/"), r.get("/")
	wantRetryAfter(t, theirs, 3600, 3600)
	wantRetryAfter(t, ours, 3500, 3600)
	if requests.Load() != 1 || theirs.text != "daily limit\n" {
		t.Errorf("the server got %d requests, and the first client %q", requests.Load(), theirs.text)
	}
}

func TestLongQueueIsAnsweredAtOnce(t *testing.T) {
	r := newRig(t, secure, hello, func(_ *Config, s *autothrottle.Settings) { s.MaxRate = 1.0 / 3600 })
	r.get("/")
	wantRetryAfter(t, r.get("/"), 2900, 3600)
}

func TestWaitForAFullSlotIsLimited(t *testing.T) {
	r, others, _ := hold(t, secure, func(s *autothrottle.Settings) { s.MaxWait = 50 * time.Millisecond })
	wantRetryAfter(t, r.get("/"), 1, 60)
	if got := r.slot().InFlight; got != 1 || others.Load() > 0 {
		t.Errorf("%d in flight and %d sent: the limit is on waiting alone", got, others.Load())
	}
}

func TestOutageIsAnsweredWithRetryAfter(t *testing.T) {
	badCertificate := &tls.CertificateVerificationError{Err: errors.New("expired")}
	for status, outage := range map[int]autothrottle.UnavailableError{
		http.StatusServiceUnavailable: {Err: io.EOF}, http.StatusTooManyRequests: {Refusing: true}, http.StatusBadGateway: {Err: badCertificate},
	} {
		outage.RetryAt = time.Now().Add(time.Minute)
		got := httptest.NewRecorder()
		(&passage{Proxy: new(Proxy)}).fail(got, httptest.NewRequest(http.MethodGet, "/", nil), &outage)
		if waits := got.Header().Get("Retry-After") != ""; got.Code != status || waits == (status == http.StatusBadGateway) {
			t.Errorf("%v: got %d %v", &outage, got.Code, got.Header())
		}
	}
}

func TestRefusalThatWaitingCannotCurePassesAtOnce(t *testing.T) {
	body := gzipped(`{"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}`)
	var requests atomic.Int32
	r := newRig(t, gateway, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusTooManyRequests)
		must(io.WriteString(w, body))
	})
	if got := r.do(r.request(t.Context(), http.MethodPost, "/", strings.NewReader("{}"))); got.text != body || requests.Load() != 1 {
		t.Errorf("got %q after %d requests", got.text, requests.Load())
	}
}

func TestCrawlDelayThatPassesThroughIsObeyed(t *testing.T) {
	const file = "User-agent: *\nDisallow: /\n\nUser-agent: shopbot\nCrawl-delay: 0.05\n"
	var requests atomic.Int32
	r := newRig(t, secure, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Encoding", "gzip")
		must(io.WriteString(w, gzipped(file)))
	})
	for i, step := range []struct {
		agent, path string
		want        time.Duration
	}{
		{"ShopBot/1.0", "/page", 0},
		{"curl/8", "/robots.txt", 0},
		{"Mozilla/5.0 (compatible; ShopBot/1.0)", "/robots.txt", 50 * time.Millisecond},
		{"curl/8", "/robots.txt", 50 * time.Millisecond},
	} {
		req := r.request(t.Context(), http.MethodGet, step.path, nil)
		req.Header.Set("User-Agent", step.agent)
		if got := r.do(req); got.text != gzipped(file) || r.slot().Floor != step.want || int(requests.Load()) != i+1 {
			t.Errorf("%+v: the floor is %v after %d requests; got %q", step, r.slot().Floor, requests.Load(), got.text)
		}
	}
}

func TestCrawlDelayBehindRedirectsIsObeyed(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			if next := map[string]string{"/robots.txt": "/en/robots.txt", "/en/robots.txt": "/files?name=robots"}[r.URL.Path]; next != "" {
				http.Redirect(w, r, next, http.StatusMovedPermanently)
				return
			}
			must(io.WriteString(w, "User-agent: *\nCrawl-delay: 0.05\n"))
		})
		r.client.CheckRedirect = nil
		for i, path := range []string{"/files?name=robots", "/robots.txt"} {
			if r.get(path); r.slot().Floor != time.Duration(i)*50*time.Millisecond {
				t.Errorf("after %s the floor is %v", path, r.slot().Floor)
			}
		}
	})
}

func TestWaitingUploadStallsNoOtherOnItsConnection(t *testing.T) {
	r := newRig(t, way{secure: true, http2: true}, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}, func(_ *Config, s *autothrottle.Settings) { s.MaxConcurrency, s.MaxWait = 1, 30*time.Second })
	const size = MaxRepeatedBody + 1
	start, goOn := io.Pipe()
	answers := make(chan string, 2)
	for i, body := range []io.Reader{io.MultiReader(start, zeros{}), zeros{}} {
		req := r.request(t.Context(), http.MethodPut, "/", io.LimitReader(body, size))
		req.ContentLength = size
		go func() { answers <- r.do(req).text }()
		r.await("there", func() bool { return r.slot().InFlight+r.slot().Waiting == i+1 })
	}
	time.Sleep(100 * time.Millisecond) // for the second to send all that it may
	goOn.Close()
	for range 2 {
		if got := <-answers; got != strconv.Itoa(size) {
			t.Errorf("got %q", got)
		}
	}
}

func TestNoAdjustLeavesThePaceAlone(t *testing.T) {
	r := newRig(t, secure, hello, func(c *Config, s *autothrottle.Settings) {
		c.NoAdjust, *s = regexp.MustCompile(`^https://.*\?exempt$`), autothrottle.Settings{Policy: autothrottle.Scrapy, StartDelay: 7 * time.Millisecond}
	})
	for _, path := range []string{"/?exempt", "/"} {
		r.get(path)
		if unmoved := r.slot().Delay == 7*time.Millisecond; unmoved != (path != "/") {
			t.Errorf("after %s the delay is %v", path, r.slot().Delay)
		}
	}
}

func TestRefusalByTheNextProxyIsNamed(t *testing.T) {
	next := newRig(t, secure, hello, func(c *Config, _ *autothrottle.Settings) { c.Password = "right" })
	r := newRig(t, secure, hello, func(c *Config, _ *autothrottle.Settings) {
		c.NextProxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://me:SECRET@" + next.addr) }
	})
	got := r.get("/")
	if said := fmt.Sprint(r.reported()); got.StatusCode != http.StatusBadGateway || !strings.Contains(said, "answered 407") || strings.Contains(said+got.text, "SECRET") {
		t.Errorf("got %s %q, and reported %s", got.Status, got.text, said)
	}
}

func TestNextProxyIsUsed(t *testing.T) {
	for _, w := range []way{plain, secure} {
		next := newRig(t, w, hello, func(c *Config, _ *autothrottle.Settings) { c.Password = "next" })
		r := newRig(t, w, nil, func(c *Config, _ *autothrottle.Settings) {
			c.TLS.RootCAs.AddCert(next.config.Authority.root)
			c.NextProxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://me:next@" + next.addr) }
		})
		r.base = next.site.URL
		if got := r.get("/"); got.text != "hello" || next.Counts().Answered != 1 {
			t.Errorf("%s: got %q; the next proxy counts %+v", w.name, got.text, next.Counts())
		}
	}
}
