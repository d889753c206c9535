package crawl

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

// streamed is what is left of a body that went to OnBody as it arrived.
type streamed struct {
	items []any
	size  int64
	hash  uint64
}

// hash returns that of the answer's decoded body, which is nil if it was streamed.
func (a *answer) hash(body []byte) uint64 {
	if a.streamed != nil {
		return a.streamed.hash
	}
	return xxh3.Hash(body)
}

// keepsBody reports whether an answer's body is for OnBody.
func (c *Config) keepsBody(t *task, status int) bool {
	return c.OnBody != nil && t.queued() && status >= http.StatusOK && status < http.StatusMultipleChoices
}

// streams reports whether nothing but OnBody reads a body.
func (c *Config) streams(t *task, resp *fetch.Response) bool {
	declared := strings.ToLower(contentType(resp.Header))
	switch html, known := declaresHTML(declared); {
	case !c.keepsBody(t, resp.Status), html, !known, c.OnExchange != nil, t.Sitemap > 0:
		return false
	case c.OnPage != nil, len(c.Follow) > 0, c.FollowNext:
		return (c.OnPage == nil || c.SkipMedia) && c.isMedia(t, declared)
	}
	return !strings.HasPrefix(declared, "text/css") && !strings.HasPrefix(declared, "text/markdown")
}

// stream passes a body to OnBody, and returns an error if it was not whole.
func (f *fetcher) stream(t *task, meter fetch.Meter, a *answer) (err error) {
	decoded := a.StreamDecoded(f.ctx, meter)
	body := bufio.NewReaderSize(decoded, 32<<10)
	if start, _ := body.Peek(body.Size()); isSitemap(t, start) {
		a.Header.Del("Content-Encoding")
		return a.Collect(f.ctx, body)
	}
	record, hash := t.record(verdict{result: Fetched}), xxh3.New()
	record.Status, record.ContentType = a.Status, contentType(a.Header)
	if err = f.cfg.OnBody(&record, io.TeeReader(body, hash)); err == nil {
		_, _ = io.Copy(hash, body) // what it has left unread; decoded keeps any error
	} else if decoded.Err == nil {
		f.stop(err)
	}
	if err = cmp.Or(decoded.Err, err); err == nil {
		a.streamed = &streamed{record.Items, decoded.Size, hash.Sum64()}
	}
	return err
}

// keepBody passes OnBody a body that is in memory, or completes the record of one that it has had.
func (r *reader) keepBody(t *task, a *answer, record *Record, body []byte) {
	if a.streamed != nil {
		record.Items, record.Bytes = a.streamed.items, a.streamed.size
	} else if r.cfg.keepsBody(t, record.Status) {
		r.fail(r.cfg.OnBody(record, bytes.NewReader(body)))
	}
}
