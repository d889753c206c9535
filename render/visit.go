package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
)

// A page's own time passes only while it waits for no request, so that a slow
// pace never cuts it short.
const (
	// patience is the own time that a page gets to come to rest, after loading
	// and after each scroll or click. It is also how long a page that shows
	// text waits for a server that has its request, as in long polling.
	patience = 10 * time.Second
	// hangLimit is the most own time for which a script may keep the tab from answering.
	hangLimit = 30 * time.Second
	// leastHangLimit leaves room for page.js, which itself takes over a second to answer.
	leastHangLimit = 5 * time.Second
)

// A visit is one page in a tab, from loading to the copy of its DOM.
type visit struct {
	*Browser
	ctx     context.Context
	tab     *tab
	traffic *traffic
	silent  atomic.Int64 // own time since the tab last answered
}

// pageState is what page.js reports.
type pageState struct {
	Quiet, Matched, HasText bool
	Watched                 int // milliseconds of its timers, which a busy machine stretches
}

func (b *Browser) visit(ctx context.Context, t *tab, doc *crawl.Document, cookies *cookieStore) (crawl.Rendering, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.ctx, func() { cancel(context.Cause(t.ctx)) })()
	v := &visit{Browser: b, ctx: ctx, tab: t, traffic: newTraffic(ctx, t, doc, b.cache, cookies)}
	t.traffic.Store(v.traffic)
	defer t.traffic.Store(nil)
	go v.watchForHang(min(max(cmp.Or(doc.Timeout, hangLimit), leastHangLimit), hangLimit), cancel)

	rendering, err := v.run(doc)
	return rendering, cmp.Or(context.Cause(ctx), err)
}

// watchForHang counts ticks, not the clock, so that a machine that stalls costs the page nothing.
func (v *visit) watchForHang(limit time.Duration, cancel context.CancelCauseFunc) {
	const step = 250 * time.Millisecond
	for tick := time.Tick(step); ; {
		select {
		case <-v.ctx.Done():
			return
		case <-tick:
		}
		if !v.traffic.waiting() && time.Duration(v.silent.Add(int64(step))) > limit {
			cancel(fmt.Errorf("a script was still running after %v", limit))
		}
	}
}

// holdTimers stops the page's timers and clocks while one of its requests waits for its
// turn. Otherwise a page that races the two would show its own timeout.
func (v *visit) holdTimers() {
	for tick, held := time.Tick(50*time.Millisecond), false; v.ctx.Err() == nil; <-tick {
		if now := v.traffic.held(); now != held && v.tab.call(v.ctx, nil, "__autothrottle.hold", now) == nil {
			held = now
		}
	}
}

func (v *visit) run(doc *crawl.Document) (crawl.Rendering, error) {
	if err := v.tab.load(v.ctx, doc.URL); err != nil {
		return crawl.Rendering{}, err
	}
	go v.holdTimers()
	state, err := v.settle(v.cfg.WaitFor, false)
	if err != nil {
		return crawl.Rendering{}, err
	}
	// Later, a navigation would be the work of our own click.
	rendering := crawl.Rendering{Redirect: v.traffic.leftFor()}
	if rendering.Redirect == "" && (v.cfg.Scroll || v.cfg.Click != "") {
		if err := v.grow(); err != nil {
			return crawl.Rendering{}, err
		}
	}
	if rendering.Blank = !state.HasText && rendering.Redirect == ""; rendering.Blank {
		v.traffic.notice(NoticeBlank)
	}
	rendering.Missed, rendering.Notices = v.traffic.end()
	if len(rendering.Notices) > 0 && (rendering.Blank || !state.Matched || v.traffic.gaveUp.Load()) {
		rendering.Lack = errors.New(string(rendering.Notices[len(rendering.Notices)-1]))
	}

	var taken struct{ URL, HTML string }
	limit := cmp.Or(doc.MaxSize, crawl.DefaultMaxBodySize)
	if err := v.tab.call(v.ctx, &taken, "__autothrottle.take", limit); err != nil {
		return crawl.Rendering{}, err
	}
	if taken.HTML == "" || int64(len(taken.HTML)) > limit {
		return crawl.Rendering{}, errors.New("it grew past the limit on a body's size")
	}
	rendering.URL, rendering.HTML = taken.URL, []byte(taken.HTML)
	return rendering, nil
}

// settle waits until the page's requests are answered, its DOM is quiet and selector has a match.
// If brief, a moment's quiet will do.
func (v *visit) settle(selector string, brief bool) (state pageState, err error) {
	patience := v.patience
	if brief {
		patience /= 4
	}
	for spent := time.Duration(0); ; {
		v.traffic.rest(time.Second)
		answered := v.traffic.answered()
		if err := v.tab.call(v.ctx, &state, "__autothrottle.watch", selector, brief); err != nil {
			return state, err
		}
		v.silent.Store(0)
		if state.HasText && state.Matched {
			v.traffic.dropOverdue(v.patience)
		}
		switch {
		case v.traffic.leftFor() != "":
		case v.traffic.busy() || answered != v.traffic.answered():
			continue
		case state.Quiet && state.Matched:
		case spent < patience:
			spent += time.Duration(state.Watched) * time.Millisecond
			continue
		case !state.Matched:
			v.traffic.notice(NoticeNoMatch)
		default:
			v.traffic.notice(NoticeRestless)
		}
		return state, nil
	}
}
