// Package result holds what a crawl tells its caller: a record for each URL, and
// the summary that counts them. Package crawl publishes it.
package result

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Record is crawl.Record, which explains the fields. The two convert, so they cannot differ.
type Record struct {
	URL, FinalURL      string
	Status             int
	Title, ContentType string
	Bytes              int64
	Depth              int
	Latency            time.Duration
	Result             Result
	Err                error
	Change             Change
	NoIndex            bool
	Referrer           string
	FetchedAt          time.Time
	Asset              bool
	Posted             uint64
	Items              []any
	Taken              []byte
	Files              []File
}

// A File is one that a callback has written for a page. Its JSON names are part of the state's format.
type File struct {
	Folder string `json:"folder"` // tells the caller's folders apart, wherever they are moved
	Name   string `json:"name"`   // within the folder
	Size   int64  `json:"size"`
	Sum    uint64 `json:"sum"` // of its content
}

// IsNews reports whether r says anything about the site. A run without such a record has fetched nothing.
func (r *Record) IsNews() bool { return r.Result == Fetched || r.Change == Gone }

// Result classifies a [Record].
type Result string

// The results, which package crawl explains.
const (
	Fetched    Result = "fetched"
	Redirected Result = "redirected"
	Broken     Result = "broken"
	Throttled  Result = "throttled"
	Blocked    Result = "blocked"
	Deferred   Result = "deferred"
	SignedOut  Result = "signed-out"
	Forbidden  Result = "forbidden"
)

// Change says how a page compares with the previous crawl.
type Change string

// The changes.
const (
	Added     Change = "new"
	Changed   Change = "changed"
	Unchanged Change = "unchanged"
	Gone      Change = "gone"
)

// The errors that package crawl publishes.
var (
	ErrNoStart    = errors.New("no start URL could be fetched")
	ErrAway       = errors.New("redirects for the moment")
	ErrSignedOut  = errors.New("signed out")
	ErrDisallowed = errors.New("forbidden by robots.txt")
)

// ErrListCut is in the record of a page that was to lead to the rest of its list.
var ErrListCut = errors.New("the list breaks off here")

// A StatusError is an HTTP status as the cause of something else.
type StatusError int

func (e StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", int(e), http.StatusText(int(e))))
}

// Unanswered reports whether the server has yet to say what is at r's URL. A 404
// is an answer, and so are the rules of robots.txt and a body past the user's limit.
func (r *Record) Unanswered() bool {
	switch r.Result {
	case Fetched, Redirected:
		return false
	case SignedOut:
		return errors.Is(r.Err, ErrSignedOut)
	case Forbidden: // or robots.txt could not be read
		return !errors.Is(r.Err, ErrDisallowed) && !errors.Is(r.Err, guard.ErrPrivateAddress)
	case Broken:
		_, network := errors.AsType[net.Error](r.Err)
		return r.Status >= http.StatusInternalServerError || network || errors.Is(r.Err, io.ErrUnexpectedEOF) || errors.Is(r.Err, ErrAway) ||
			r.Status == 0 && !errors.Is(r.Err, weburl.ErrTooLong)
	}
	return true
}

// Shortfall returns why r leaves the crawl incomplete, or "".
func (r *Record) Shortfall() Shortfall {
	switch {
	case r.Result == Deferred, r.Result == Throttled, r.Result == Blocked:
		return Shortfall(r.Result)
	case r.Result == SignedOut && r.Unanswered():
		return ShortfallSignedOut
	case errors.Is(r.Err, ErrListCut):
		return ShortfallList
	}
	return ""
}

// An Exchange is one request and its response.
type Exchange struct {
	Time    time.Time  // when the request left
	Address netip.Addr // of the server; zero behind a proxy

	Method        string
	URL           string
	RequestHeader http.Header // as sent, with Host, cookies and credentials
	RequestBody   []byte

	Proto  string // such as "HTTP/1.1"
	Status int
	Header http.Header // without Transfer-Encoding
	Body   []byte      // as sent: still in its Content-Encoding, but not chunked

	// Private is set where the crawl is signed in: the answer is the user's own, and its Set-Cookie a secret.
	Private bool

	// Original is set for a 304 in a refresh: it is the response that still holds.
	Original *Capture
	// SetAside marks a refusal, or any answer after which the URL was requested again. An archive must not replay it.
	SetAside bool
}

// A Capture identifies an earlier [Exchange] for the same URL. Its JSON names are part of the state's format.
type Capture struct {
	Time time.Time `json:"time"`
	SHA1 []byte    `json:"sha1"` // of its Body
}
