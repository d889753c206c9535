// Package throttletest is a web server that behaves as busy servers do, for
// testing how a client paces itself.
//
// A [Config] describes the server: its workers or cores, noise, other
// visitors, rate limits, faults, and how all that changes over time. [Start]
// runs the description on a loopback socket. [NewModel] runs the same
// description in virtual time, as a calculator that is told when each request
// arrives. Both count what they saw in [Stats], and the seed fixes every draw.
package throttletest

import "time"

// These stand in for an HTTP status where the server sends no response.
const (
	// Reset drops the connection.
	Reset = -1
	// Hang leaves the request unanswered until the client gives up.
	Hang = -2
)

// Config describes a server. The zero value answers every path at once with a
// small page.
type Config struct {
	// Behavior holds from the start until the first of Phases.
	Behavior
	// Phases replace the behavior at later times, in ascending order.
	Phases []Phase
	// Script sets the latency and status of the first requests by their order
	// of arrival. Limits, noise, workers and network distance still apply.
	Script []Step
	// Site is what the server serves.
	Site Site
	// CrawlDelay is asked for in robots.txt. The server does not enforce it.
	CrawlDelay time.Duration
	// Seed fixes the noise, the visitors, the faults and which paths are slow.
	Seed uint64
	// Socket matters only to [Start].
	Socket Socket
}

// Behavior is how a server answers for a stretch of time. Shares run from 0 to 1.
type Behavior struct {
	// Latency is the mean time that a worker spends on an ordinary page.
	Latency time.Duration
	// Noise is the sigma of the log-normal spread of that time.
	Noise float64
	// Drift is the sigma of a log-normal factor on that time, which is drawn
	// anew every three seconds whatever the load.
	Drift float64
	// Network is added to every reply, and occupies no worker.
	Network time.Duration
	// Body is how long a page's body takes to follow its headers.
	Body time.Duration
	// Link is the bytes a second that all bodies share, in turn, each of
	// [Site.PageSize] bytes. Zero means no limit.
	Link float64

	// Workers is how many requests are worked on at once. The others wait,
	// first come, first served. Zero means no limit.
	Workers int
	// Cores, in place of Workers, has every request worked on at once, and all
	// of them more slowly while they outnumber the cores, as PHP or a database
	// does. A client of a [Model] must then call [Model.Overrun].
	Cores int
	// Second is another backend, which takes a share of the requests from the Workers.
	Second Backend
	// Queue is how many requests may wait for a worker. Zero means no limit.
	Queue int
	// Overflow answers a request that finds the queue full: a status, [Reset]
	// or [Hang]. Zero means 502.
	Overflow int
	// Visitors is the mean number of requests a second from other people. They
	// arrive at random, share the workers, and are never turned away.
	Visitors float64

	// HeavyPages is the share of paths that cost HeavyFactor times the work.
	HeavyPages float64
	// HeavyFactor defaults to 10.
	HeavyFactor float64
	// SlowSections is the share of top-level directories in which every path
	// costs SlowFactor times the work. [Site.Flat] hides them.
	SlowSections float64
	// SlowFactor defaults to 4.
	SlowFactor float64
	// CacheHits is the share of paths answered without a worker, in a fiftieth
	// of Latency. They have a Cache-Status header, unless HiddenCache is set.
	CacheHits   float64
	HiddenCache bool

	// Errors is the share of requests answered 500 whatever the load.
	Errors float64
	// Drops is the share of requests whose connection is reset.
	Drops float64
	// Broken is a path that always answers 500.
	Broken string
	// Down, unless zero, answers every request: a status, [Reset] or [Hang].
	Down int

	// Limit turns away a client that asks for too much.
	Limit Limit
}

// Backend is a pool of workers behind the same load balancer.
type Backend struct {
	// Share is the chance that a request, the client's or a visitor's, goes there.
	Share float64
	// Workers is as [Behavior.Workers].
	Workers int
}

// Phase is a change of behavior. It inherits nothing from the one before.
type Phase struct {
	// At is the time since the server started.
	At time.Duration
	Behavior
}

// Step scripts a run of consecutive arrivals.
type Step struct {
	// Count is the number of arrivals. Zero means one.
	Count int
	// Latency replaces [Behavior.Latency].
	Latency time.Duration
	// Status is an HTTP status, [Reset] or [Hang]. Zero means 200.
	Status int
}

// Limit is any combination of a token bucket, a fixed window and a limit on
// connections. A refused request uses up none of them.
type Limit struct {
	// Rate is the token bucket's refill, in requests a second.
	Rate float64
	// Burst is the bucket's size. Zero means one second's worth, rounded up.
	Burst int
	// Quota is the number of requests allowed in each Window.
	Quota int
	// Window defaults to one second. The first begins when the server starts.
	Window time.Duration
	// Connections is the number of requests allowed in the server at once.
	Connections int

	// Status answers a refused request: a status, [Reset] or [Hang]. Zero
	// means 429.
	Status int
	// RetryAfter, unless zero, is sent with each refusal, in whole seconds. It
	// is lengthened to when the bucket or window will next admit a request.
	RetryAfter time.Duration
	// Headers announces the window, or else the bucket, on every response.
	Headers HeaderStyle
}

// HeaderStyle is a way to announce a rate limit. The zero value sends nothing.
type HeaderStyle string

const (
	// RateLimit sends the RateLimit and RateLimit-Policy structured fields.
	RateLimit HeaderStyle = "ratelimit"
	// XRateLimit sends X-RateLimit-Limit, -Remaining and -Reset, the last in
	// seconds from now.
	XRateLimit HeaderStyle = "x-ratelimit"
)

// Socket is how a [Server] listens.
type Socket struct {
	// Addr defaults to a free port on 127.0.0.1.
	Addr string
	// TLS serves HTTPS with a certificate that [Server.Client] trusts.
	TLS bool
	// HTTP2 serves HTTP/2, and implies TLS.
	HTTP2 bool
	// Handshake is added to each TLS handshake.
	Handshake time.Duration
	// Unrecorded leaves [Server.Requests] empty, so that memory does not grow
	// with every request of a long run.
	Unrecorded bool
}
