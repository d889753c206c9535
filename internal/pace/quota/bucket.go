package quota

import (
	"math"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// A bucketTest tests whether a quota is a bucket. A bucket's reset is the time that it
// takes to fill, and so is in proportion to what is used. A window's reset
// draws nearer as more is used.
type bucketTest struct {
	// The seconds for each unit that agree with every statement of the present run.
	low, high float64
	count     int
	// The run's statement with the nearest reset.
	reset time.Duration
	used  float64

	proven bool
}

func (l *bucketTest) add(s ratelimit.Allowance) {
	const enough, growth = 3, 3 * rounding
	used := s.Limit - s.Remaining
	if used <= 0 {
		return
	}
	doubt := max(s.Limit/100, 1)
	low, high := (s.Reset-rounding).Seconds()/(used+doubt), math.Inf(1)
	if used > doubt {
		high = (s.Reset + rounding).Seconds() / (used - doubt)
	}
	if l.count == 0 || low > l.high || high < l.low {
		*l = bucketTest{low: low, high: high, reset: s.Reset, used: used}
	}
	l.low, l.high, l.count = max(l.low, low), min(l.high, high), l.count+1
	if s.Reset < l.reset {
		l.reset, l.used = s.Reset, used
	}
	l.proven = l.proven || l.count >= enough && s.Reset >= l.reset+growth && used > l.used
}
