package crawl

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// unanswered reports whether r's URL is left without the server's word on it. A
// 404 is an answer, and so are robots.txt's rules and a body past the user's limit.
func (r *Record) unanswered() bool {
	switch r.Result {
	case Fetched, Redirected:
		return false
	case Forbidden: // or robots.txt could not be read
		return !errors.Is(r.Err, ErrDisallowed) && !errors.Is(r.Err, ErrPrivateAddress)
	case Broken:
		_, network := errors.AsType[net.Error](r.Err)
		return r.Status >= http.StatusInternalServerError || network || errors.Is(r.Err, io.ErrUnexpectedEOF) ||
			r.Status == 0 && !errors.Is(r.Err, weburl.ErrTooLong)
	}
	return true
}
