package adaptive

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
)

// An Outcome is what became of one request.
type Outcome struct {
	Sent, Time time.Time // when it left, and when it was answered
	// Latency is how long the server took, of which LocalDelay may be our own doing.
	Latency, LocalDelay time.Duration
	// Ahead counts other requests in flight at Sent, and InFlight all at Time.
	Ahead, InFlight int
	Path            string
	// Cached says that a cache answered, and not the origin.
	Cached bool
	// Transfer is how long a body of Size bytes took after Time. It is zero if that is not yet known.
	Transfer time.Duration
	Size     int64

	health.Advice
}
