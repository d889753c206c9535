package reader

import (
	"bufio"
	"cmp"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// The notices about bodies that were not read.
const (
	NoticeUnread          result.Notice = "not downloaded, as nothing would read them"
	NoticeFragmentsUnread result.Notice = "could not be read whole, so the fragments of links to them were not checked"
)

// unwantedBody is how much is read of a body that nobody will look at, in the hope of keeping the connection.
const unwantedBody = 64 << 10

// Prefix returns how much of an answer's body to read. Zero means all.
func (r *Reader) Prefix(t *task.Task, a *task.Answer) int64 {
	switch {
	case t.Kind == task.Control:
		return unwantedBody
	case t.Kind == task.Robots:
		return robots.MaxSize + 1
	case !r.Archive && (a.IsRedirect() || r.goal.Needs(t, a) == OnlyStatus || r.nothingReads(t, a)):
		return unwantedBody
	}
	return 0
}

// skim reports whether the page is not to be read, and if so completes its record.
func (r *Reader) skim(t *task.Task, a *task.Answer) bool {
	switch need := r.goal.Needs(t, a); {
	case a.Status == 0:
		return false
	case need != Everything:
		if r.page.Bytes = int64(len(a.Raw)); need == OnlyStatus {
			break
		}
		if body, err := a.Body(r.Ctx); err != nil {
			r.Tally.Notice(NoticeFragmentsUnread)
		} else {
			scanned := r.scanner.Scan(body, a.ContentType())
			r.goal.SawHTML(weburl.NewBase(t.URL, scanned.Encoding).WithHref(scanned.Base), scanned)
		}
	case a.Err != nil || len(a.Raw) < unwantedBody || !r.nothingReads(t, a): // a small one has come whole
		return false
	default:
		r.page.Bytes = max(a.Length(), 0)
		r.obey(&r.page, robots.Directives{})
		r.Tally.Notice(NoticeUnread)
	}
	return true
}

// nothingReads reports whether a body is of no use to the crawl or its caller.
func (r *Reader) nothingReads(t *task.Task, a *task.Answer) bool {
	needed := r.Archive || r.Compare || r.OnBody != nil || r.OnPage != nil && !r.SkipMedia || t.Kind != task.Queued || t.Sitemap > 0 || t.Paging != nil
	return !needed && r.isMedia(t, a.ContentType())
}

// readsJSON reports whether anything looks into JSON.
func (r *Reader) readsJSON() bool { return r.OnPage != nil || r.Chooser != nil || r.FollowNext }

// isMedia reports whether a Content-Type rules out text that could hold links or data.
func (r *Reader) isMedia(t *task.Task, declared string) bool {
	if strings.HasPrefix(declared, "text/") {
		return false
	}
	media, _, _ := mime.ParseMediaType(declared)
	extension := strings.ToLower(path.Ext(weburl.Path(t.URL)))
	switch kind, format, _ := strings.Cut(media, "/"); {
	case kind == "video", kind == "audio", kind == "image", kind == "font":
		return true
	case kind != "application", format == "unknown":
		return false
	case format == "octet-stream" && r.readsJSON() && (extension == "" || strings.Contains(extension, "json")):
		return false // object stores often do not know a file's type
	case strings.Contains(format, "gzip"), format == "octet-stream":
		return !t.Start && t.Listed == 0 // which may be a sitemap
	default:
		return !strings.HasSuffix(format, "xml") && !strings.Contains(format, "json") && !strings.HasSuffix(format, "script")
	}
}

// keepsBody reports whether an answer's body is for OnBody.
func (r *Reader) keepsBody(t *task.Task, status int) bool {
	return r.OnBody != nil && t.Kind == task.Queued && !t.Probe && t.Left == "" && status >= http.StatusOK && status < http.StatusMultipleChoices
}

// Streams reports whether nothing but OnBody reads a body, so that it need not fit in memory.
func (r *Reader) Streams(t *task.Task, a *task.Answer) bool {
	// While the crawl is signed out, the history must see a body before it replaces a file.
	if !r.keepsBody(t, a.Status) || r.Compare && r.Credentials.SignedOut() || r.Archive || t.Sitemap > 0 || t.Paging != nil {
		return false
	}
	declared := strings.ToLower(a.ContentType())
	switch isHTML, known := task.DeclaresHTML(declared); {
	case isHTML, !known, r.ReadsCode(t, declared):
		return false
	case r.readsJSON():
		return (r.OnPage == nil || r.SkipMedia) && r.isMedia(t, declared)
	}
	return !strings.HasPrefix(declared, "text/css") && !strings.HasPrefix(declared, "text/markdown")
}

// Stream passes a body to OnBody as it arrives, and returns an error if it was not whole.
func (r *Reader) Stream(t *task.Task, a *task.Answer) (err error) {
	decoded := a.StreamDecoded(r.Ctx, a.Meter)
	body := bufio.NewReaderSize(decoded, 32<<10)
	if start, _ := body.Peek(body.Size()); isSitemap(t, start) {
		a.Header.Del("Content-Encoding")
		return a.Collect(r.Ctx, body)
	}
	record, hash := t.Record(task.Ending{Result: result.Fetched}), xxh3.New()
	record.ContentType = a.ContentType()
	if err = r.OnBody(&record, io.TeeReader(body, hash)); err == nil {
		_, _ = io.Copy(hash, body) // what it has left unread; decoded keeps any error
	} else if decoded.Err == nil {
		r.Fail(err)
	}
	if err = cmp.Or(decoded.Err, err); err == nil {
		a.Streamed = &task.Streamed{Items: record.Items, Files: record.Files, Size: decoded.Size, Hash: hash.Sum64()}
	}
	return err
}

// hashBody notes the hash of a body that is in memory, or completes the record of one that OnBody has had.
func (r *Reader) hashBody(a *task.Answer, body []byte) {
	if s := a.Streamed; s != nil {
		r.record.Items, r.record.Files, r.record.Bytes, r.notes.Hash = s.Items, s.Files, s.Size, s.Hash
	} else if r.Compare {
		r.notes.Hash = xxh3.Hash(body)
	}
}
