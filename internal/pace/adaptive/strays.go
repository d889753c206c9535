package adaptive

// strays tells a limit from refusals that come whatever our rate, such as from one faulty
// machine among many. Slowing down would not make those fewer.
//
// Refusals that come close together are a limit. For the others there is a trial. A limit
// admits at least the rate that it has served between two refusals, so below that they must
// end. If they go on, they are strays, and count as ordinary errors for a time.
type strays struct {
	// score rises with each refusal and drains with each success.
	score float64

	served   tally // since the first refusal of the trial
	refusals float64
	quiet    float64 // successes since the latest
	rate     float64 // that had been served when the first cut was made
	cuts     int
	even     float64 // the rate just after a refusal

	since, until    float64 // refusals are taken for strays between these
	waited, waitEnd float64 // how long their ordered waits have taken, and when the last ends
	confirmed       int     // trials in a row that have found so
}

const (
	// A score above the first is a limit: three refusals among a dozen requests. Known strays need the second.
	denseScore, strayAlarm = 2, 6
	scoreDrain             = 0.1
	farApart               = 15 // successes
	// The first cut waits for so many successes, so that the rate is known. Each takes this share of it.
	trialServed, trialCut = 25, 0.08
	trialCuts             = 2
	// The rate just after a refusal is at least the first, as an early one says little of ours.
	leastEven = 20
	// Calls that take this many seconds go on beside each other after a lone refusal.
	slowCall = 0.5
	// If ordered waits take this share of the time, it is probably a limit, and pacing would cost no more.
	waitShare = 0.6
	// A cut has ended the refusals once this many of them have failed to come.
	missedRefusals = 6
	// Refusals are taken for strays for so many seconds, and twice as long after each further trial.
	strayTime, strayDoublings = 600, 4
)

// known reports whether a trial has found that the host sends strays.
func (t *strays) known() bool { return t.until > 0 }

// seen counts the refusals that have come far apart in a trial that has found nothing yet.
func (t *strays) seen() int {
	if t.known() || t.served.count < farApart {
		return 0
	}
	return min(int(t.refusals), mostStrays-1)
}

// count notes a refusal, and reports whether it is one of the known strays.
func (t *strays) count(now, wait float64) bool {
	if t.score++; !t.known() {
		return false
	}
	t.waited += max(now+wait-max(t.waitEnd, now), 0)
	t.waitEnd = max(t.waitEnd, now+wait)
	mostlyWaiting := wait > 0 && t.waited > strayAlarm*wait && t.waited > waitShare*(t.waitEnd-t.since)
	switch t.refusals++; {
	case t.score > strayAlarm, mostlyWaiting:
		*t = strays{score: t.score}
	case now >= t.until:
		*t = strays{confirmed: t.confirmed}
	}
	return t.known()
}

// dense reports whether the latest refusals have come too close together to be strays.
// It takes twice as many once the trial has seen them far apart.
func (t *strays) dense() bool {
	if t.refusals > 0 && t.served.count >= farApart {
		return t.score > 2*denseScore
	}
	return t.score > denseScore
}

// try takes a refusal that came after a success into the trial.
func (t *strays) try(s *sample, refusedRate float64) {
	t.quiet, t.even = 0, max(refusedRate, leastEven)
	switch t.refusals++; {
	case t.refusals == 1:
		t.served = tally{since: s.sent}
	case t.cuts == trialCuts:
		t.confirm(s.at)
	case t.cuts > 0:
		t.cuts++
	case t.served.count >= trialServed:
		run := t.served.until(s.sent)
		t.rate, t.cuts = run.count/run.length, 1
	}
}

// confirm takes refusals for strays from now on.
func (t *strays) confirm(now float64) {
	*t = strays{
		since: now, until: now + float64(int(strayTime)<<min(t.confirmed, strayDoublings)), confirmed: t.confirmed + 1,
		served: t.served, refusals: t.refusals,
	}
}

// succeeded returns the rate of a limit, if the trial has just found one.
func (t *strays) succeeded(s *sample) (limit float64) {
	if s.sent > t.served.since { // one that left before was admitted before
		t.served.count++
	}
	t.quiet++
	if t.score > 0 {
		drain := scoreDrain
		if t.known() { // the alarm is for a share that has grown several times over
			drain = min(max(4*t.refusals/max(t.served.count, 1), 0.04), 0.25)
		}
		t.score = max(t.score-drain, 0)
	}
	if t.cuts > 0 && t.quiet*(t.refusals-1) > missedRefusals*max(t.served.count-t.quiet, 1) {
		limit = t.rate
		t.endTrial()
	}
	return limit
}

func (t *strays) endTrial() {
	if !t.known() {
		*t = strays{score: t.score, confirmed: t.confirmed}
	}
}

// pace is the rate that the trial allows, or zero for any. Just after a refusal it keeps
// the requests that have waited from leaving at once, as a limit would refuse them all.
func (t *strays) pace() float64 {
	switch {
	case t.cuts > 0:
		return t.rate * (1 - trialCut*float64(t.cuts))
	case t.score > 0:
		return t.even
	}
	return 0
}
