package health

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A story is a table with a line for each request: its path, its answer, and after "->"
// the advice that follows, if that is to be checked. Each request leaves when the one before has
// been answered and any pause is over. Lines with the same path are attempts of one request
// until that is settled. "+5s" after an answer is its Retry-After, and "x3" repeats the line
// with its # counted up, of which the last is checked.
type story struct {
	name    string
	asker   Request // what each request begins as
	awaited bool
	table   string
}

var (
	caller  = Request{MaxRefusals: 9, Retries: 2}
	crawler = Request{MaxRefusals: 20, Retries: 2, Crawling: true, CanControl: true}
)

func with(r Request, change func(*Request)) Request {
	change(&r)
	return r
}

var stories = []story{
	{"pauses double until an answer", caller, true, `
		/a 429 -> again, refused, pause 250ms
		/a 429 -> again, refused, pause 500ms
		/a 429 -> again, refused, pause 1s
		/a 200 -> served, upheld
		/b 429 -> again, refused, pause 250ms`},
	{"the first 503 does not pause, and an ordered wait needs none of ours", caller, true, `
		/a 503     -> again, refused
		/a 503     -> again, refused, pause 250ms
		/a 429 +5s -> again, refused`},
	{"refusals that keep coming alone stop pausing", caller, true, `
		/n/1  429 -> again, refused, pause 250ms
		/n/#  200 x9
		/n/20 429 -> again, refused, pause 250ms
		/n/2# 200 x9
		/n/40 429 -> again, refused`},
	{"a failure is retried, and its own error is not", caller, true, `
		/a 500 -> again in 500ms, failed
		/a 500 -> again in 1s, failed
		/a 500 -> failed
		/b 404 -> served`},
	{"an unsafe request is repeated only if it was declined", with(caller, func(r *Request) { r.Unsafe, r.AtFaceValue = true, true }), true, `
		/a 429 -> again, refused, pause 250ms
		/a 200
		/b 503 -> end, refused
		/c 502 -> failed`},
	{"an endpoint that is always refused is left to itself", caller, true, `
		/export/1 429 -> again, refused, pause 250ms
		/users/1  200
		/export/2 429 -> again, refused, pause 250ms
		/users/2  200
		/export/3 429     -> again in 1s, ignored, retracted
		/export/4 429 +9s -> again, ignored, path only
		/export/5 200
		/export/6 429 +9s -> again, refused`},
	{"an endpoint that has been served may have a limit, until that lasts over a minute", caller, true, `
		/search/1 200
		/search/2 429
		/users/1  200
		/search/3 429
		/users/2  200
		/search/4 429 +70s -> again, refused
		/users/3  200
		/search/5 429 +70s -> again, ignored, retracted, path only`},
	{"a limit that all endpoints meet is the host's", caller, true, `
		/users/1  429
		/users/1  200
		/export/1 429
		/users/2  200
		/users/3  429
		/users/3  200
		/export/2 429
		/users/4  200
		/users/5  429
		/users/5  200
		/export/3 429 +9s -> again, refused`},
	{"callers get frequent probes, and are turned away after ten seconds", caller, true, `
		/#  502 x4 -> again in 500ms, failed
		/5  502    -> again in 500ms, ignored, pause 500ms
		/1# 502 x5 -> again in 500ms, ignored, pause 2s
		/2# 502 x2 -> again in 500ms, ignored, pause 2s, outage
		/30 200    -> served, revived`},
	{"a host that refuses everything is an outage after a minute", caller, true, `
		/#  429 x8 -> again, refused, pause 32s
		/9  429    -> again, refused, pause 8s, outage
		/10 429 +5s -> again, refused`},
	{"a crawl gives a dead host up after a minute", crawler, false, `
		/#  502 x11 -> again in 500ms, ignored, pause 32s
		/12 502     -> again in 500ms, failed, give up`},
	{"a patient crawl waits out an outage that a control confirms", with(crawler, func(r *Request) { r.Patience = 5 * time.Minute }), false, `
		/home    200
		/#       502 x3  -> again in 500ms, failed, control
		control  502
		/1       502 x10 -> again in 1s, ignored, pause 12s
		/1       502 x9  -> again in 1s, failed, give up`},
	{"a patient crawl does not wait for pages that are broken", with(crawler, func(r *Request) { r.Patience, r.Alone = 5*time.Minute, true }), false, `
		/home   200
		/a      502 -> again in 500ms, failed
		/a      502 -> again in 1s, ignored, control
		control 200
		/a      502 -> ignored`},
	{"a crawl waits for a host that serves only its control", with(crawler, func(r *Request) { r.Patience = 5 * time.Minute }), false, `
		/home   200
		/#      502 x3 -> again in 500ms, failed, control
		control 200    -> ignored
		/1#     502 x8
		/20     502    -> again in 500ms, ignored, pause 16s
		/20     502 x6
		/20     502    -> again in 500ms, failed, give up`},
	{"a 403 that passes after a rest is a limit", caller, true, `
		/home 200
		/a    403 -> again in 1.5s, served
		/a    200 -> served, upheld
		/b    403 -> again, refused, pause 250ms`},
	{"a 403 that stays is the URL's own", caller, true, `
		/home 200
		/a    403 -> again in 1.5s, served
		/b    200
		/a    403 -> served`},
	{"a limit that lets some through is noticed again, after a 403 that was a URL's own", caller, true, `
		/home 200
		/a    403
		/a    200
		/own  403
		/b    200
		/own  403
		/own  403 -> served, retracted
		/1#   403 x5 -> again in 1.5s, served
		/f    200
		/2#   403 x4 -> again in 2s, refused, pause 1.5s`},
}

var kinds = map[string]outcome.Kind{
	"200": outcome.Served, "404": outcome.Own, "403": outcome.Forbidden, "429": outcome.Refused,
	"500": outcome.Failed, "502": outcome.Unreachable, "503": outcome.Unavailable,
}

func TestStories(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			var h Host
			now, open := time.Unix(0, 0), map[string]*Request{}
			for line := range strings.Lines(strings.TrimSpace(s.table)) {
				given, want, checked := strings.Cut(strings.TrimSpace(line), " -> ")
				words, times, got := strings.Fields(given), 1, ""
				e := Event{Kind: kinds[words[1]], Declined: words[1] == "429", Awaited: s.awaited}
				for _, word := range words[2:] {
					if word[0] == 'x' {
						times, _ = strconv.Atoi(word[1:])
					} else {
						e.Wait, _ = time.ParseDuration(word)
					}
				}
				for n := range times {
					e.Path, e.Sent, e.At = strings.Replace(words[0], "#", strconv.Itoa(n+1), 1), now, now.Add(10*time.Millisecond)
					r := open[e.Path]
					if r == nil {
						r = new(s.asker)
						r.Control = e.Path == "control"
					}
					advice := h.Observe(&e, r, time.Minute)
					if open[e.Path] = r; advice.Do != Again || r.Control {
						delete(open, e.Path)
					}
					advice.GiveUp = advice.GiveUp && r.Crawling // only a crawl can
					_, outage := h.Outage(e.Path, e.At)
					got, now = describe(advice, outage && s.awaited), e.At.Add(max(advice.Pause, e.Wait))
				}
				if checked && got != want {
					t.Errorf("%s -> %s\nwant %s", given, got, want)
				}
			}
		})
	}
}

// describe gives what to do, what the policy is to count it as, and whatever else is set.
func describe(a Advice, outage bool) string {
	action := [...]string{Accept: "", Again: "again", Hold: "hold", End: "end"}[a.Do]
	if a.After > 0 {
		action += fmt.Sprint(" in ", a.After)
	}
	pause := a.Pause
	if pause > 2*time.Second {
		pause = pause.Round(time.Second)
	}
	var words []string
	for _, w := range []struct {
		set  bool
		text string
	}{
		{action != "", action}, {true, a.CountsAs.String()}, {pause > 0, fmt.Sprint("pause ", pause)},
		{a.Upheld, "upheld"}, {a.Retracted, "retracted"}, {a.Revived, "revived"}, {a.PathOnly, "path only"},
		{a.Control, "control"}, {a.GiveUp, "give up"}, {outage, "outage"},
	} {
		if w.set {
			words = append(words, w.text)
		}
	}
	return strings.Join(words, ", ")
}

func TestAnAnswerThatArrivesLateStillEndsARunOfRefusals(t *testing.T) {
	var h Host
	now := time.Unix(0, 0)
	for n := range 10 {
		// Two leave together, and the refusal comes back first.
		refusal := h.Observe(&Event{Kind: outcome.Refused, Sent: now, At: now.Add(20 * time.Millisecond)}, nil, time.Minute)
		h.Observe(&Event{Kind: outcome.Served, Sent: now, At: now.Add(80 * time.Millisecond)}, nil, time.Minute)
		if now = now.Add(time.Second); refusal.Pause > 500*time.Millisecond {
			t.Fatalf("round %d pauses for %v", n, refusal.Pause)
		}
	}
}

func TestAFullQueueIsNoOutage(t *testing.T) {
	const gap, latency = 10 * time.Millisecond, 100 * time.Millisecond
	var h Host
	now := time.Unix(0, 0)
	advise := func(n int, kind outcome.Kind, took time.Duration) Advice {
		now = now.Add(gap)
		return h.Observe(&Event{Kind: kind, Path: "/" + strconv.Itoa(n), Sent: now.Add(-took), At: now}, nil, time.Minute)
	}
	for n := range 100 {
		if n%8 == 1 {
			advise(n, outcome.Served, latency)
		} else if advise(n, outcome.Unreachable, 0).Pause > 0 {
			t.Fatalf("request %d pauses a server that is answering", n)
		}
	}
	for n := range int(latency / gap) {
		advise(100+n, outcome.Unreachable, 0)
	}
	if h.State() != Down {
		t.Error("a server whose answers have stopped is not down")
	}
}
