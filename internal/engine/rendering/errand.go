package rendering

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// errands makes the requests that a page in the browser waits for. Each passes the
// same door as any other, ahead of new pages, and its answer goes into no record.
type errands struct {
	*Browser
	initiator string // the origin of the document that makes them
}

var errActs = errors.New("it may act on your account")

// acts reports whether a request is left alone, as a link to u would be. The query of
// an API call is not held against it, since that is where its token goes.
func (e errands) acts(u string, header http.Header) bool {
	if accepts := header.Get("Accept"); !strings.HasPrefix(accepts, "image/") && !strings.HasPrefix(accepts, "text/html") {
		u, _, _ = strings.Cut(u, "?")
	}
	return e.Credentials.Acts([]byte(u))
}

// RoundTrip follows no redirect, and returns the whole body without its content coding.
func (e errands) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	header := req.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { // these are ours to set
		return slices.Contains([]string{"User-Agent", "Accept-Encoding", "Host", "Connection", "Content-Length", "Transfer-Encoding"}, http.CanonicalHeaderKey(name))
	})
	if header.Get("Range") != "" {
		header.Set("Accept-Encoding", "identity") // or it would be a range of the compressed bytes
	}
	own, err := task.NewRequest(req.Method, header, body)
	if err != nil {
		return nil, fmt.Errorf("cannot send %w", err)
	}
	u, err := weburl.ParseTyped(req.URL.String())
	if err != nil {
		return nil, err
	}
	if e.Folder.Holds(u) {
		return e.Folder.Load(req)
	}
	if e.acts(u, header) {
		return nil, errActs
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(e.Ctx, cancel)()
	waiter := &task.Waiter{Ctx: ctx, Initiator: e.initiator, Cookies: own.Header.Get("Cookie"), Done: make(chan struct{})}
	own.Header.Del("Cookie")
	e.Scheduler.RunErrand(&task.Task{Kind: task.Errand, URL: u, Entry: frontier.Request{URL: u}, Detail: task.Detail{Own: own}, Waiter: waiter})
	select {
	case <-waiter.Done:
	default:
		return nil, ctx.Err()
	}
	if waiter.Response != nil {
		waiter.Response.Request = req
	}
	return waiter.Response, waiter.Err
}

// Attempt tells an errand's page that its request is leaving, and returns a function for when it is over.
func Attempt(t *task.Task) (over func()) {
	if t.Kind == task.Errand {
		if trace := httptrace.ContextClientTrace(t.Waiter.Ctx); trace != nil && trace.WroteHeaders != nil && trace.PutIdleConn != nil {
			trace.WroteHeaders()
			return func() { trace.PutIdleConn(nil) }
		}
	}
	return func() {}
}

// Answer makes a the response of an errand, unless its body is not whole.
func (b *Browser) Answer(t *task.Task, a *task.Answer) (err error) {
	var body []byte
	if !a.IsRedirect() {
		if body, err = a.Body(b.Ctx); err != nil {
			return err
		}
	}
	b.Share(t, a, body)
	reason := a.Reason
	if a.Reused {
		reason = http.StatusText(a.Status)
	}
	t.Waiter.Response = &http.Response{
		Proto: a.Proto, StatusCode: a.Status, Status: fmt.Sprint(a.Status, " ", reason), Header: a.Header.Clone(),
		Body: io.NopCloser(bytes.NewReader(bytes.Clone(body))), ContentLength: int64(len(body)),
	}
	return nil
}

// EndErrand lets the page go on, with the response if there is one, and otherwise with the ending.
func EndErrand(t *task.Task, ending task.Ending) {
	if w := t.Waiter; w.Response == nil && ending.Err == nil && t.Abandoned() {
		w.Err = w.Ctx.Err()
	} else if w.Response == nil {
		w.Err = ending
	}
	close(t.Waiter.Done)
}
