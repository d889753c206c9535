// Package adaptive is the calculation behind [autothrottle.Adaptive]. It has
// no clock and no lock. Refusals give it a limit on the rate or on connections
// (refusals.go), and latency gives it a load: the mean number of requests in
// flight, which may be a fraction.
//
// # The model
//
// A share w of a lone request's latency is the server's work, and the rest is
// distance. Among n requests, a server with c free cores stretches that work by
//
//	s(n) ≈ max(1, n/c)
//
// With a load of L, about L×w of our requests are in the server, so a visitor
// is slowed by s(1 + L×w). The server's room is the load at which that is
// 1 + harm. On one core it is harm/w.
//
// Our requests slow each other just as they would slow a visitor: n of them
// sent at once take 1 + w×(s(n) − 1) times as long as one alone. So the room can
// be measured with no visitor there (model.go).
//
// # The method
//
// Mostly the window cruises at the room (window.go). Now and then it runs a
// probe: it dips to a low load, sends a burst, and may press on at that height
// (steps.go). Each stretch at one load, a spell, gives a reading of latency
// (gauge.go). A grid of guesses at the room and the kind of server is weighed
// by how well each predicts a reading from the one before (belief.go). Only
// neighbours in time are compared, so drift cancels, and a change in the kinds of
// page is allowed for (pages.go). A probe's time in the server is paid back
// afterwards (debt.go).
//
// The load is that on the origin: cache hits do not count (cache.go). It includes
// work that goes on while the body is sent (stream.go). Apart from
// all this, bodies that fill the network bound the requests in flight (link.go).
package adaptive
