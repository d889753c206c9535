package adaptive

import (
	"math"
	"strconv"
)

// A why is a reason before it is put into words, which happens only when it changes.
type why struct {
	a, b  float32
	cause cause
}

type cause uint8

const (
	starting cause = iota
	atRoom
	easing
	trying
	atCap
	fromCache
	atLink
	overloaded
	atMinDelay
	atConnections
	holding
	probing
	doubting
	resumed
)

func (w why) String() string {
	switch w.cause {
	case atRoom:
		return "holding at " + figure(w.a) + " in flight: room for visitors"
	case easing:
		return "easing to " + figure(w.a) + " in flight, to test latency"
	case trying:
		return "trying " + figure(w.a) + " in flight, to test for room"
	case atCap:
		return "at the cap of " + figure(w.a) + " in flight: no queue"
	case fromCache:
		return "at the cap of " + figure(w.a) + " in flight: a cache answers"
	case atLink:
		return "holding at " + figure(w.a) + " in flight: more bring no more bytes"
	case overloaded:
		return "held to " + figure(w.a) + " in flight: a burst of failures"
	case atMinDelay:
		return "held at the minimum delay"
	case atConnections:
		return "holding at " + figure(w.a) + " in flight: more are refused"
	case holding:
		return "holding at " + figure(w.a) + "/s: refused above " + figure(w.b) + "/s"
	case probing:
		return "trying " + figure(w.a) + "/s: was refused above " + figure(w.b) + "/s"
	case doubting:
		return "easing to " + figure(w.a) + "/s, to see whether refusals end"
	case resumed:
		return "carrying on at the saved pace"
	}
	return "starting gently"
}

// figure rounds to what a person wants to read: 0.25, 9.2, 140.
func figure(x float32) string {
	scale := 1.0
	switch {
	case x < 0.1:
		scale = 1000
	case x < 1:
		scale = 100
	case x < 100:
		scale = 10
	}
	return strconv.FormatFloat(math.Round(float64(x)*scale)/scale, 'f', -1, 64)
}
