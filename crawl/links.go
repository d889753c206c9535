package crawl

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/robots"
	"github.com/autothrottle/autothrottle/internal/trap"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// overlongPrefix is how much of an overlong link its record shows.
const overlongPrefix = 1 << 10

// followsLinks reports whether the links of t's page are looked at. A link
// check asks for all of them, on every page that the crawl would fetch.
func (w *worker) followsLinks(t *task, asked robots.Directives) bool {
	if w.cfg.checksLinks() {
		return !w.scope.tooDeep(t.entry.Depth) && (!w.cfg.NoFollow || t.Start)
	}
	return !w.cfg.NoFollow && !asked.NoFollow
}

// recentLinks remembers some of one page's links as they are written. Pages
// repeat their links, often with another fragment, and a repeat need not be resolved.
type recentLinks [128][]byte

func (r *recentLinks) repeats(ref []byte) bool {
	if i := bytes.IndexByte(ref, '#'); i >= 0 {
		ref = ref[:i+1]
	}
	slot := &r[xxh3.Hash(ref)%uint64(len(r))]
	if len(ref) > 0 && bytes.Equal(*slot, ref) {
		return true
	}
	*slot = ref
	return false
}

// consider queues a link if it is new and wanted, and leaves it resolved in
// w.link. Most links are known, and cost no allocation.
func (w *worker) consider(t *task, base weburl.Base, ref []byte) {
	var err error
	if w.link, err = base.Append(w.link[:0], ref); err != nil {
		if errors.Is(err, weburl.ErrTooLong) {
			w.considerOverlong(t, base, ref)
		}
		return
	}
	if w.cfg.checksLinks() {
		w.linkList = append(append(w.linkList, w.link...), '\n')
	}
	if w.frontier.Seen(w.link) || !w.scope.wants(w.link) {
		return
	}
	depth := t.entry.Depth + 1
	if w.scope.tooDeep(depth) && !w.cfg.checksLinks() {
		w.tally.cut(LimitDepth, 1)
		return
	}
	u := string(w.link)
	if !w.cfg.IgnoreTraps && t.Sitemap == 0 && trap.Repeats(u) {
		w.tally.cut(LimitRepeats, 1)
		return
	}
	w.queue(u, depth, nil)
}

// considerOverlong queues the start of a link that is too long to request, so
// that it gets a record.
func (w *worker) considerOverlong(t *task, base weburl.Base, ref []byte) {
	start, err := base.Append(nil, ref[:min(len(ref), overlongPrefix)])
	if err != nil {
		start = []byte(t.url) // it is the page's own URL that is nearly too long
	}
	if depth := t.entry.Depth + 1; w.scope.wants(start) && !w.scope.tooDeep(depth) {
		u := string(start[:min(len(start), overlongPrefix)]) + "…"
		w.queue(u, depth, detail{Overlong: true}.payload())
		w.found[len(w.found)-1].Identity = u + strconv.FormatUint(xxh3.Hash(ref), 16)
		if w.cfg.checksLinks() {
			w.linkList = append(append(w.linkList, u...), '\n')
		}
	}
}

func (w *worker) queue(u string, depth int, payload []byte) {
	w.found = append(w.found, frontier.Request{Key: w.keys.of(u), URL: u, Depth: depth, Payload: payload})
}
