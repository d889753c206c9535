package autothrottle

import "time"

// A clock tells the time from the monotonic clock alone, at half the cost of
// time.Now. It catches up with the wall clock once a second.
type clock struct{ set time.Time }

func (c *clock) now() time.Time {
	if elapsed := time.Since(c.set); elapsed >= 0 && elapsed < time.Second {
		return c.set.Add(elapsed)
	}
	c.set = time.Now()
	return c.set
}
