package adaptive

// A probe raises the pace above a learned limit, in steps, until it is refused.
type probe struct {
	at     float64 // when it begins, or may take its next step
	stride float64 // its next factor on the pace; zero until it begins
	from   float64 // the rate when it began
}

func (p *probe) begun() bool { return p.stride > 0 }

const (
	// A hold lasts holdShare of the time that the limit has stood, the probe's first
	// step firstShare, and each other stepShare. So a rise is found within as long again.
	holdShare, firstShare, stepShare = 0.7, 0.08, 0.02
	// Young and slow limits would otherwise cost a refusal, and its closure, too often.
	shortestHold, fewestHeld, holdPerClosure, longestForcedHold = 7.0, 15, 7, 60
	// The first step is small, to refine the estimate. Each next one is twice as
	// large, to chase a limit that has risen.
	firstStride, longestStride = 1.07, 2
	// A probe that proves this many times the rate has shown that to be wrong.
	provenRise = 1.2
	// A step outlasts this many bursts, or the burst would hide the limit.
	stepBursts, longestBurstStep = 3, 240.0
)

func (l *limit) planProbe(now float64) {
	if l.doubted {
		l.probe = probe{at: now}
		return
	}
	hold := max(holdShare*(now-l.since)-2*stepBursts*l.burst()/l.rate, (now-l.since)/4, shortestHold, min(fewestHeld/l.pace, 30))
	l.probe = probe{at: now + max(hold, min(holdPerClosure*l.closedFor(), longestForcedHold))}
}

// advanceProbe takes the next step once this one has been passed. It returns
// false if the limit has been left far behind.
func (l *limit) advanceProbe(s *sample) bool {
	p, step, share := &l.probe, l.steps[0].until(s.sent), stepShare
	switch achieved := step.count / step.length; {
	case !p.begun():
		p.stride, p.from, l.pace, share = firstStride, l.rate, l.rate, firstShare
		if l.doubted {
			p.stride, share = longestStride, 0
		}
		l.largest = run{count: l.burst()} // or a rise in the rate would seem to shrink it
	case step.count < 6 && (step.count < 2 || step.length < 30), step.count < stepBursts*l.burst() && step.length < longestBurstStep:
		return true
	case achieved < l.pace/2:
		// Something else sets the pace now, and what was not asked for is not tested.
		l.recount(s.sent)
		p.at = s.at + max(stepShare*(s.at-l.since), 1)
		return achieved < provenRise*p.from
	default:
		l.raise(s.sent, 1, 0)
	}
	l.pace *= p.stride
	l.steps = [3]tally{{since: s.sent}, l.steps[0], l.steps[1]}
	p.stride, p.at = min(2*p.stride-1, longestStride), s.at+max(share*(s.at-l.since), 1)
	return true
}

// raise takes up what the latest steps prove. admitted counts the request sent at now, if it was.
func (l *limit) raise(now, admitted, leastBurst float64) {
	for _, step := range l.steps {
		r := step.until(now)
		r.count += admitted
		if rate := min(l.proves(r, leastBurst), l.pace); rate > l.rate && r.count > 2*leastBurst {
			l.rate, l.proof = rate, r
		}
	}
}

// afterProbe keeps what a probe proved before it was refused.
func (l *limit) afterProbe(cycleRate float64) float64 {
	if l.raise(l.began, 0, usualBurst); l.rate > provenRise*l.probe.from {
		l.strays = 0
	}
	return max(l.rate, min(cycleRate, l.pace))
}
