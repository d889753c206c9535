package task

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

// An Answer is what came of one request. A worker reuses it, with its buffers.
type Answer struct {
	fetch.Response
	Request  fetch.Request
	Meter    fetch.Meter          // keeps the body within the limits on bandwidth
	Err      error                // no response came, or its body was not whole
	Outcome  autothrottle.Outcome // for the slot
	Reported bool                 // the slot has had the Outcome, and has advised
	Paused   bool                 // and has begun a pause that is worth saving
	Reused   bool                 // it was kept from earlier, and took no request
	Exchange *result.Exchange     // if it has yet to be archived
	Streamed *Streamed            // if its body has gone to the caller, and not to Raw

	body    []byte
	bodyErr error
	decoded bool
}

// Streamed is what is left of a body that went to the caller as it arrived.
type Streamed struct {
	Items []any
	Files []result.File
	Size  int64
	Hash  uint64
}

// Reset ends the use of the answer.
func (a *Answer) Reset() {
	a.Release()
	a.Header, a.Meter, a.Err, a.Outcome, a.Exchange, a.Streamed = nil, nil, nil, autothrottle.Outcome{}, nil, nil
	a.Reported, a.Paused, a.Reused, a.decoded, a.body = false, false, false, false, nil
}

// Body returns the whole body without its content coding, which is undone only once.
func (a *Answer) Body(ctx context.Context) ([]byte, error) {
	if a.Err != nil {
		return nil, a.Err
	}
	if !a.decoded {
		isHTML, _ := DeclaresHTML(a.ContentType())
		a.decoded = true
		a.body, a.bodyErr = a.Decode(ctx, isHTML)
	}
	return a.body, a.bodyErr
}

// DecodedHeader returns a copy of the header that fits the result of Body.
func (a *Answer) DecodedHeader() http.Header {
	header := a.Header.Clone()
	header.Del("Content-Encoding")
	header.Del("Content-Length")
	return header
}

// IsRedirect reports whether a browser would follow the answer's Location.
func (a *Answer) IsRedirect() bool {
	switch a.Status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// ContentType returns that of the answer's header.
func (a *Answer) ContentType() string { return ContentType(a.Header) }

// ContentType returns the last Content-Type, as a browser takes it.
func ContentType(header http.Header) string {
	if values := header["Content-Type"]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// DeclaresHTML reads a Content-Type. known is false if it is missing or means nothing.
func DeclaresHTML(contentType string) (isHTML, known bool) {
	if strings.HasPrefix(contentType, "text/html;") { // as most are, and each is asked about several times
		return true, true
	}
	if end := strings.IndexAny(contentType, ";, \t"); end >= 0 {
		contentType = contentType[:end]
	}
	switch strings.ToLower(contentType) {
	case "text/html", "application/xhtml+xml":
		return true, true
	case "unknown/unknown", "application/unknown", "*/*":
		return false, false
	}
	return false, strings.Contains(contentType, "/")
}

// Statuses are error statuses that the user has said are fine.
type Statuses []int

// Accept reports whether t's last status is one of them. A start URL's never is.
func (s Statuses) Accept(t *Task) bool {
	return t.Kind == Queued && !t.Start && slices.Contains(s, t.Status)
}
