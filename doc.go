// Package autothrottle paces requests so that each host is asked as fast as it
// can comfortably serve, and no faster.
//
// One line makes an [net/http.Client] polite:
//
//	client := &http.Client{Transport: &autothrottle.Transport{}}
//
// # The model
//
// A [Throttle] keeps one independent slot per key, by default the host name. A
// request waits for a [Permit] from its slot, reports its [Outcome], and
// releases the permit. The slot's [Policy] turns outcomes into a [Pace]: a gap
// between two requests leaving, and a number of requests in flight.
//
// Above every policy stand the user's limits ([Settings]) and the server's
// orders: Retry-After, rate-limit headers and Crawl-delay. The strictest wins.
//
// Policies and slots take the time as an argument and own no clock.
// [Throttle.Acquire] is the blocking shell around them; [Throttle.TryAcquire]
// drives the same code from a scheduler or in virtual time.
package autothrottle
