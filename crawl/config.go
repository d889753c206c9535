package crawl

import (
	"context"
	"crypto/tls"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/rendering"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
)

// Defaults for the zero fields of a [Config].
const (
	DefaultConcurrency = 256
	DefaultRetries     = 2
	DefaultTimeout     = 3 * time.Minute
	DefaultMaxBodySize = 64 << 20
	DefaultUserAgent   = "autothrottle (+https://github.com/autothrottle/autothrottle)"
)

// Fixed limits of a crawl.
const (
	// MaxRedirects is how many redirects one URL may lead through.
	MaxRedirects = retry.MaxRedirects
	// MaxRefusals is how often one URL is asked for while it is refused (see
	// [autothrottle.Outcome.Refused]). Once a host has only refused URLs left,
	// they are given up sooner, but not within 12 seconds.
	MaxRefusals = retry.MaxRefusals
)

// A Job is a crawl shared between processes. Package redisjob provides one.
type Job = frontier.Job

// Config describes a crawl. Only Start is required.
type Config struct {
	// Start holds the URLs to begin from: pages, sitemaps, sitemap indexes or feeds.
	// A URL without a scheme means https. Their hosts, and the hosts that they
	// redirect to, are the crawl's scope.
	Start []string
	// Data is posted to the start URLs, as JSON if it is JSON and otherwise as a form. The request
	// must only read, as a search or a GraphQL query does: it is repeated as a GET is.
	Data []byte
	// Next makes each start URL the first page of a list. The next page is the same request with
	// these parameters changed, each written NAME=SELECTOR for a cursor that the page holds, or
	// NAME=+N for a number: "cursor=$.next", "offset=+100". With Data, NAME is a field of the body,
	// such as "variables.after", unless the URL has it. The list ends at a missing or repeated
	// cursor, at a page with no rows or the last page's, and at a number that gets a 400 or 404.
	// The page past the end has no record.
	Next []string
	// Rows holds selectors that find a list's rows for Next, as those of Follow do too. If none
	// matches on the first page, the rows are the largest array of JSON, or all of a page.
	Rows []string
	// Folder makes a link check (see OnBadLink) read every HTML file of a folder, in place of Start.
	Folder *Folder

	// Throttle paces each host. Nil means one with the default settings.
	Throttle *autothrottle.Throttle
	// Concurrency caps the requests in flight over all hosts.
	Concurrency int
	// GroupBy says which hosts share a slot of the throttle.
	GroupBy Grouping
	// NoAdjust matches URLs that are paced, but whose responses leave the pace alone.
	NoAdjust *regexp.Regexp
	// MaxBandwidth and MaxHostBandwidth cap the body bytes received a second,
	// over all hosts and for each slot. Zero means no cap.
	MaxBandwidth, MaxHostBandwidth int64
	// Hosts overrides settings for single hosts, by lower-case name without a port.
	Hosts map[string]HostConfig

	// Include and Exclude filter the URLs that the crawl finds. A URL must
	// match one of Include, if there are any, and none of Exclude. Start URLs
	// are fetched regardless. A pattern may match the URL as it is sent, or as an address bar shows it.
	Include, Exclude []*regexp.Regexp
	// Subdomains widens the scope to every host below a start host, whose
	// leading "www." is dropped first.
	Subdomains bool
	// NoFollow follows no links: only the start URLs, the pages that their
	// sitemaps list and requests made with [Page.Follow] are fetched.
	NoFollow bool
	// Follow holds selectors, as for [Page.Select]. If there are any, only the
	// links that they find are followed, in HTML and in JSON.
	Follow []string
	// FollowNext follows rel="next" in the Link header of a JSON response.
	FollowNext bool
	// NoParent keeps the crawl below the folders of the start URLs.
	NoParent bool
	// Dedupe gives a page one record, and one call of OnPage, whatever its tracking
	// parameters, session ID, index.html or canonical link.
	Dedupe bool
	// DedupeBy returns what is taken from a page. Pages for which that differs are not copies.
	// It is called concurrently, before OnPage, and only with Dedupe.
	DedupeBy func(*Page) []byte
	// FollowActions follows links that may act, such as those to log out or delete,
	// and nofollow links. They are otherwise left alone wherever the crawl is signed in: by
	// Cookies, a Jar, a Login, a password, a header such as Authorization, or a form that it has posted.
	FollowActions bool
	// SkipOutside keeps a link check (see OnBadLink) from requesting links to other hosts.
	SkipOutside bool
	// Fragments makes a link check look for each link's fragment in the HTML page that it leads to.
	Fragments bool
	// AcceptStatuses are error statuses that count as [Fetched], and are not
	// asked for again, unless a start URL gives them.
	AcceptStatuses []int
	// Assets also fetches what each page needs to display: style sheets, scripts,
	// images, media, what CSS refers to, and the site's own frames. They may lie on any
	// host. Of the filters and limits only Exclude holds for them and, in a Job, MaxPages.
	Assets bool
	// Sitemaps also reads the sitemaps that robots.txt names.
	Sitemaps bool
	// IgnoreRobots disregards robots.txt, rel=nofollow, and the robots meta tag and header.
	IgnoreRobots bool
	// IgnoreRobotsTags disregards all of those but robots.txt.
	IgnoreRobotsTags bool
	// AllowPrivate lets a crawl that started on public addresses go on to
	// loopback, private and link-local ones.
	AllowPrivate bool
	// IgnoreTraps follows repeating paths, endless series and copies of a
	// page, which are otherwise cut off.
	IgnoreTraps bool
	// MaxDepth is the most links between a start URL and a page. Zero means no limit.
	MaxDepth int
	// MaxPages and MaxHostPages cap the pages requested, over all hosts and from
	// each one, earlier runs on the same State included. Zero means no cap.
	MaxPages, MaxHostPages int
	// MaxTime ends a run after that long, as incomplete, and without an error. Zero means no limit.
	MaxTime time.Duration

	// UserAgent is sent with every request. The name looked for in robots.txt
	// stays "autothrottle", but a group that names this one can forbid more.
	UserAgent string
	// Header is added to requests for the servers named in Start, and to no
	// others. So are the user name and password in a start URL.
	Header http.Header
	// Timeout bounds one request, from its leaving the throttle to the end of its body.
	Timeout time.Duration
	// Retries is how often a failed request is repeated. Negative means never.
	// Refusals, such as 429s, are not counted: see [MaxRefusals].
	Retries int
	// RefusalStatuses and RefusalText make refusals of the answers that have one of
	// these statuses, or a text body that matches, whatever they would otherwise mean.
	RefusalStatuses []int
	RefusalText     *regexp.Regexp
	// MaxBodySize caps a body, in bytes after decompression.
	MaxBodySize int64
	// SkipMedia says that OnPage reads only text, such as HTML, XML and JSON. A
	// video, image, PDF or the like of 64 KiB or more is then not downloaded and
	// does not reach it, as in a crawl without OnPage, and its record has the size
	// that the server states, if any. With State or OnExchange, all is downloaded.
	SkipMedia bool
	// Renderer runs the scripts of each page that shows little without them, and
	// the crawl reads what they build. A fragment that starts with #/ or #! then
	// names a page of its own.
	Renderer Renderer
	// RenderAll gives Renderer every HTML page.
	RenderAll bool
	// Jar keeps the cookies. Nil means one of the crawl's own, which is saved
	// with a State or Job.
	Jar http.CookieJar
	// Cookies are put in the crawl's own jar. Each needs a Domain, which with a
	// leading dot includes its subdomains. They are not saved.
	Cookies []*http.Cookie
	// Login, unless it is zero, signs the crawl in through a form.
	Login Login
	// Network replaces parts of the machine's network.
	Network Network

	// Markdown adjusts [Page.Markdown].
	Markdown MarkdownConfig

	// State is a folder that keeps the crawl, so that running it again resumes
	// it. If it is empty, what does not fit in memory goes to a temporary folder.
	State string
	// Refresh revisits the finished crawl in State with conditional requests,
	// and sets [Record.Change].
	Refresh bool
	// TrustLastmod lets a refresh go without a request for a page whose date in a sitemap has not moved.
	TrustLastmod bool
	// RetryFailed asks again for the URLs that failed in the crawl in State, and
	// follows their links. With Refresh, it does so for the last refresh.
	RetryFailed bool
	// Takes names the settings by which the callbacks take from a page, such as selectors. If one
	// changes, a refresh reads every page again, and any other run on the State fails with a [*ChangedError].
	Takes map[string]string
	// HasFile is asked, concurrently, whether one of a page's [Record.Files] is still there. If not,
	// a refresh reads the page again.
	HasFile func(File) bool
	// OnPrune is called at the end of a crawl with each file that a page has left, in this run or an
	// earlier one. It reports whether it is done with the file; if not, a later run offers it again.
	OnPrune func(File) (done bool, err error)
	// Job shares the crawl with other processes, in place of State.
	Job Job

	// OnPage is called with each response that ends a URL's redirects and
	// retries, whatever its status, unless it is unchanged since the last crawl.
	// Calls run concurrently. An error stops the crawl.
	OnPage func(*Page) error
	// OnBody is called with the decompressed body of each 2xx response, before OnPage,
	// and may add to the record's Items. Of the record's other fields, the URLs and
	// ContentType are set. A body that nothing else reads is passed as it arrives; if a
	// Read fails, OnBody returns that error, and the URL is retried or broken as
	// usual. Any other error stops the crawl. Calls run concurrently.
	OnBody func(record *Record, body io.Reader) error
	// OnRecord is called once for each URL, after OnPage if there was a response.
	// The crawl slows down while it blocks, and an error stops the crawl.
	//
	// OnRecord and the callbacks below it run one at a time.
	OnRecord func(Record) error
	// OnExchange is called with every complete request and response, redirects
	// and robots.txt included, for archiving.
	OnExchange func(*Exchange) error
	// OnBadLink turns the crawl into a link check: links that leave the scope
	// are requested too, once, and go no further, and so are images, scripts
	// and nofollow links. When the crawl ends or is cancelled,
	// it is called for each link that did not work, in order of URL.
	// It cannot be used with State or Job.
	OnBadLink func(BadLink) error
	// OnWarning is told of trouble that belongs to no record, such as a
	// robots.txt that is being retried. The text may hold text from a site.
	OnWarning func(message string)

	// Checkpoint is called before progress is saved to State or Job. It makes
	// everything that the callbacks have written durable, and returns a mark,
	// such as the lengths of the output files, that is saved with the progress.
	Checkpoint func() (mark []byte, err error)
	// Resume is called once, after State is locked and before any other
	// callback, with the last mark saved: nil for a new crawl, a new refresh,
	// a Job, or no State. Output written after that mark belongs to pages that
	// will be fetched again, so cutting it off leaves each page exactly once.
	Resume func(mark []byte) error
}

// A Folder is a site that a link check reads from files, as a static server would
// answer for them. Its files are not paced, and robots.txt does not govern them.
type Folder struct {
	// Files holds the site. That of an [os.Root] follows no symbolic link out of its folder.
	Files fs.FS
	// URL is where the site is to be published. Links below it lead to its files.
	// Empty means http://folder.invalid/.
	URL string
	// CleanURLs lets /page lead to page.html, as some hosts do.
	CleanURLs bool
}

// A Renderer runs a page's scripts. Package render provides one.
type Renderer = rendering.Renderer

// A Document is what a [Renderer] is given: the page, and a transport for its requests.
type Document = rendering.Document

// A Rendering is what a [Renderer] returns: the DOM, or where the page went on to.
type Rendering = rendering.Rendering

// HostConfig overrides settings for one host. A zero field overrides nothing.
type HostConfig struct {
	// MaxPages replaces [Config.MaxHostPages].
	MaxPages int
	// MaxBandwidth replaces [Config.MaxHostBandwidth].
	MaxBandwidth int64
	// Header is added to this host's requests, over [Config.Header]. One that may hold a secret goes only to
	// the start URLs' origins or, for another host, not over plain http in a crawl that began on https.
	Header http.Header
}

// Grouping says which hosts share a slot.
type Grouping int

// The groupings.
const (
	ByHost   Grouping = iota // each host name has its own slot
	ByDomain                 // a registrable domain, such as example.co.uk, has one
	ByIP                     // an IP address has one
)

// Network is how a crawl reaches servers. A nil field means the system's own.
type Network struct {
	// Resolve returns the addresses of a host name.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial opens a TCP connection to an address that has passed the
	// private-address guard.
	Dial func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	// Proxy returns the proxy for a URL, or nil for none. By default it reads
	// HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Proxy func(*url.URL) (*url.URL, error)
	// TLS configures TLS connections.
	TLS *tls.Config
	// Transport sends the requests, in place of Dial, Proxy and TLS, except those
	// for which it returns [http.ErrSkipAltProtocol]. It must not follow redirects
	// or retry, since that would pass the throttle. The private-address guard
	// vets the addresses that Resolve returns, and cannot see what Transport dials.
	Transport http.RoundTripper
}
