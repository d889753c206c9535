package crawl

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/linkcheck"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/rendering"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/net/guard"
)

// A Record says what became of one URL.
//
// When a URL redirects to a page that the crawl has not met yet, its record
// describes that page. When the page has a record of its own, or is out of
// scope, the record holds the redirect's status and the page's URL.
type Record struct {
	URL         string        // as the crawl found it, normalised and without credentials
	FinalURL    string        // where its redirects led; URL if there were none
	Status      int           // of the last response, or the one that a 304 confirms; 0 if there was none
	Title       string        // of an HTML page
	ContentType string        // the Content-Type header
	Bytes       int64         // of the body, after decompression
	Depth       int           // links from a start URL
	Latency     time.Duration // from the last request being written to its response headers
	Result      Result
	Err         error     // why the URL could not be fetched; nil for a complete answer such as a 404
	Change      Change    // set by a refresh
	NoIndex     bool      // the page's robots meta tag or header asks that its content not be kept
	Referrer    string    // the page on which the URL was first found; empty for a start URL
	FetchedAt   time.Time // when the last request left; zero if there was none
	Asset       bool      // it was fetched only as a file that a page loads; see Config.Assets
	Posted      uint64    // a digest of the request's body, which tells apart the pages that one URL has served; zero for none
	Items       []any     // what OnPage emitted

	// Taken is what OnPage gave to [Page.CompareBy], and Files are those that OnPage and OnBody have
	// added. A State keeps both. In a refresh, a page that is unchanged or has failed has those of
	// its last good answer, and one that is gone has the Files that it has left.
	Taken []byte
	Files []File
}

// A File is one that a callback has written for a page. It has a Folder, by any name that
// the caller likes, a Name within that, a Size and a Sum of its content.
type File = result.File

// Result classifies a [Record].
type Result = result.Result

// The results.
const (
	Fetched    = result.Fetched    // a complete answer with a status below 400
	Redirected = result.Redirected // leads to a page with its own record, or out of scope
	Broken     = result.Broken     // an error status, a network failure or a limit passed
	Throttled  = result.Throttled  // still refused after as many attempts as MaxRefusals allows
	Blocked    = result.Blocked    // a firewall's challenge came in its place, or the host has banned us
	Deferred   = result.Deferred   // left for a later run: the host ordered a wait past MaxWait or, with State or a Job, went down
	Forbidden  = result.Forbidden  // by robots.txt or the private-address guard
)

// Change says how a page compares with the previous crawl.
type Change = result.Change

// The changes. A page that could not be compared, because it failed for a
// reason that may pass, has none.
const (
	Added     = result.Added
	Changed   = result.Changed
	Unchanged = result.Unchanged
	Gone      = result.Gone
)

// An Exchange is one request and its response, valid only during the call that receives it.
// Its fields are the Time and the server's Address; the request's Method, URL, RequestHeader and
// RequestBody, as sent; and the response's Proto, Status, Header and Body, still in its
// Content-Encoding. For a 304 in a refresh, Original is the response that still holds.
// SetAside marks a refusal, or an answer that was retried, which an archive should not replay.
type Exchange = result.Exchange

// A Capture identifies an earlier [Exchange] for the same URL, by its Time and the SHA1 of its body.
type Capture = result.Capture

// A BadLink is a link that did not work. It has the URL, FinalURL, Status, Result and Err of a
// [Record], and the Places where it stands. Of the results, only [Broken] shows that the link is at fault.
type BadLink = linkcheck.BadLink

// A Place is the Page that holds a link, its Line there (from 1; 0 in a sitemap or a header) and its Text.
type Place = linkcheck.Place

var (
	// ErrNoStart is returned by [Crawler.Run], together with the first cause, when no start URL could be fetched.
	ErrNoStart = result.ErrNoStart
	// ErrAway is in the record of an earlier page that has begun to redirect for the moment, as to a notice of maintenance.
	ErrAway = result.ErrAway
	// ErrDisallowed is in the record of a URL that robots.txt forbids.
	ErrDisallowed = result.ErrDisallowed
	// ErrPrivateAddress is in the record of a URL that leads to a private address without [Config.AllowPrivate].
	ErrPrivateAddress = guard.ErrPrivateAddress
	// ErrNoFragment is the error of a [BadLink] whose page has no element with the id or name that it asks for.
	ErrNoFragment = linkcheck.ErrNoFragment
)

// A Summary counts what one call of [Crawler.Run] has done.
type Summary struct {
	Elapsed  time.Duration
	Records  int            // URLs finished
	Earlier  int            // pages requested by earlier runs on the same State
	Results  map[Result]int // records by result
	Changes  map[Change]int // records by change, in a refresh
	Requests int            // all requests, with retries, redirects and robots.txt
	Rendered int            // pages whose scripts were run
	Retries  int            // requests repeated after a failure
	Refusals int            // answers that were taken for refusals
	Bytes    int64          // body bytes received, before decompression
	Queued   int            // URLs still waiting
	Deferred int            // URLs that stay in the State or Job for a later run
	Cut      map[Limit]int  // links and URLs left out, by the limit that they passed
	Notices  map[Notice]int // pages that deserve a second look, by why

	// Unanswered counts the URLs left throttled, blocked or deferred, or that ended
	// in a 5xx or a network error, earlier runs on the same State included.
	Unanswered int
	// Incomplete counts, by why, the URLs that a later run may get. It includes those
	// of earlier runs on the same State, and is empty for a crawl that is complete.
	Incomplete map[Shortfall]int
}

// A Shortfall says, in words that follow a count of URLs, why a crawl is incomplete.
type Shortfall = result.Shortfall

// The shortfalls that [Summary.Incomplete] counts.
const (
	ShortfallDeferred  = result.ShortfallDeferred
	ShortfallThrottled = result.ShortfallThrottled
	ShortfallBlocked   = result.ShortfallBlocked
	ShortfallSignedOut = result.ShortfallSignedOut // its count is zero if no one URL has shown it
	ShortfallDown      = result.ShortfallDown      // without a State or Job; with one, they are deferred
	ShortfallList      = result.ShortfallList      // Next could not go on
	ShortfallTime      = result.ShortfallTime      // MaxTime
)

// A ChangedError is returned by [Crawler.Run] if the pages in State were read under other settings, and Refresh is not set.
type ChangedError = history.ChangedError

// Limit names a reason for leaving URLs out of a crawl, in words for people.
type Limit = result.Limit

// The limits that [Summary.Cut] counts.
const (
	LimitDepth     = result.LimitDepth     // MaxDepth
	LimitPages     = result.LimitPages     // MaxPages
	LimitHostPages = result.LimitHostPages // MaxHostPages
	LimitRepeats   = result.LimitRepeats   // a path that repeats itself
	LimitEndless   = result.LimitEndless   // a series without end, such as a calendar
	LimitCopies    = result.LimitCopies    // copies of a page, as with session numbers
	LimitImports   = result.LimitImports   // past eight levels of @import
	LimitParent    = result.LimitParent    // NoParent
	LimitActions   = result.LimitActions   // links that may act on the account; see FollowActions
	LimitNoFollow  = result.LimitNoFollow
)

// A Notice says, in words for people, why a page may not be what the user wanted.
type Notice = result.Notice

// The notices that [Summary.Notices] counts, besides those of [Page.Markdown].
const (
	NoticeNotIncluded     = reader.NoticeNotIncluded       // no link of a start URL matches Include
	NoticeExcluded        = reader.NoticeExcluded          // all its links match Exclude
	NoticeSubdomain       = reader.NoticeSubdomain         // they lead only to other hosts of its domain
	NoticeOtherHosts      = reader.NoticeOtherHosts        // they lead only to other sites
	NoticeNoLinks         = reader.NoticeNoLinks           // it has none
	NoticeJSON            = reader.NoticeJSON              // it is JSON, of which nothing was made
	NoticeParent          = reader.NoticeParent            // a page above the start URL's folder; see NoParent
	NoticeCopy            = reader.NoticeCopy              // a likely copy of another page; see Dedupe
	NoticeCopyDropped     = reader.NoticeCopyDropped       // a copy that Dedupe has left out
	NoticeUnread          = reader.NoticeUnread            // a large body that was not downloaded; see SkipMedia
	NoticeFragmentsUnread = reader.NoticeFragmentsUnread   // a page whose fragments could not be checked
	NoticeShell           = rendering.NoticeShell          // a page that needs a Renderer
	NoticePartDisallowed  = rendering.NoticePartDisallowed // rendered without a part that robots.txt forbids
	NoticePartFailed      = rendering.NoticePartFailed     // rendered without a part that could not be fetched
	NoticePartActs        = rendering.NoticePartActs       // rendered without a request such as /logout
)

// Progress is a running crawl at one moment.
type Progress struct {
	Summary
	Pass      Pass // from the call of Resume on
	InFlight  int
	Rendering int            // pages that are with the Renderer
	Hosts     []HostProgress // the slots that have work, in no order
}

// A Pass is the first crawl or one refresh, however many runs it takes.
type Pass struct {
	Refresh bool // its records have a Change
	Intact  bool // the last run wrote nothing after its mark, so there is nothing of the crawl's to cut off
	Retry   bool // this run gives each URL that has failed in it another record
}

// HostProgress is the work of one slot. Its pace is in the throttle's status
// for the same key.
type HostProgress struct {
	Key      string
	Records  int // URLs finished so far
	Queued   int
	InFlight int
}
