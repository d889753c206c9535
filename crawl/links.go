package crawl

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// overlongPrefix is how much of an overlong link its record shows.
const overlongPrefix = 1 << 10

// followsLinks reports whether the links of t's page are looked at. A link
// check asks for all of them, on every page that the crawl would fetch.
func (r *reader) followsLinks(t *task) bool {
	if r.cfg.checksLinks() {
		return !r.scope.tooDeep(t.entry.Depth) && (!r.cfg.NoFollow || t.Start || r.listed.has(t))
	}
	return !r.cfg.NoFollow
}

// recentLinks remembers some of one page's links as they are written. Pages
// repeat their links, often with another fragment, and a repeat need not be resolved.
type recentLinks [128][]byte

func (r *recentLinks) repeats(ref []byte) bool {
	if i := bytes.IndexByte(ref, '#'); i >= 0 && weburl.Route(ref[i:]) == nil {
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
// r.link. Most links are known, and cost no allocation.
func (r *reader) consider(t *task, base weburl.Base, ref []byte) {
	var err error
	if r.link, err = base.Append(r.link[:0], ref); err != nil {
		if errors.Is(err, weburl.ErrTooLong) {
			r.considerOverlong(t, base, ref)
		}
		return
	}
	r.appendRoute(ref)
	if r.frontier.Seen(r.link) || !r.scope.wants(r.link) {
		r.passOver(t)
		return
	}
	if r.scope.acts(r.link) {
		r.leave(LimitActions)
		return
	}
	depth := t.entry.Depth + 1
	if r.scope.tooDeep(depth) && !r.cfg.checksLinks() {
		r.tally.cut(LimitDepth, 1)
		return
	}
	u := string(r.link)
	if !r.cfg.IgnoreTraps && t.Sitemap == 0 && trap.Repeats(u) {
		r.tally.cut(LimitRepeats, 1)
		return
	}
	r.queue(u, depth, detail{Listed: t.Sitemap}.payload())
}

// considerOverlong queues the start of a link that is too long to request, so
// that it gets a record.
func (r *reader) considerOverlong(t *task, base weburl.Base, ref []byte) {
	u := overlongURL(t, base, ref)
	if depth := t.entry.Depth + 1; r.scope.wants([]byte(u)) && !r.scope.tooDeep(depth) {
		r.queue(u, depth, detail{Overlong: true}.payload())
		r.found[len(r.found)-1].Identity = u + strconv.FormatUint(xxh3.Hash(ref), 16)
	}
}

func overlongURL(t *task, base weburl.Base, ref []byte) string {
	start, err := base.Append(nil, ref[:min(len(ref), overlongPrefix)])
	if err != nil {
		start = []byte(t.url) // it is the page's own URL that is nearly too long
	}
	return string(start[:min(len(start), overlongPrefix)]) + "…"
}

func (r *reader) queue(u string, depth int, payload []byte) {
	r.found = append(r.found, frontier.Request{Key: r.keys.of(u), URL: u, Depth: depth, Payload: payload})
}
