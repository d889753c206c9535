package adaptive

// Times are in seconds, and a round is one answer for each request in flight.
// These numbers, and the odds in model.go, were tuned together on simulated servers like
// those of latency_test.go, with other seeds than docs/design/pacing.md reports.

// The aim.
const (
	// harm is how much longer a visitor may wait. The promise is a quarter, and estimates err.
	harm = 0.225
	// Differences this small come from schedulers. A server that answers within it gets the cap.
	wobble = 0.003
	// Uneven work harms more than its mean says, as a visitor more often meets a long
	// request. The room is divided by 1 + unevenness × spread², and by mostUneven at most.
	unevenness = 4.3
	mostUneven = 1.7
)

// The risks that are taken, each as the chance that a load is more than the room.
const (
	cruiseOdds = 0.3
	climbOdds  = 0.52
	// In its youth a crawl knows little, and cruises with care.
	// It lasts so many seconds and rounds, but the rounds count for longestYouth at most.
	firstOdds    = 0.2
	youth        = 12.0
	youthRounds  = 50.0
	longestYouth = 50.0
	// Where an answer takes slowAnswer, a careful start would idle for minutes, so the odds rise to these.
	slowAnswer    = 2.0
	slowFirstOdds = 0.8
	slowClimbOdds = 0.58
	// Beyond this, as with a language model, a climb goes on after a third of a round.
	verySlow = 4.0
	// Until it has been tested, each cruising spell gives this share of such a server's belief to "no queue".
	verySlowExcuse = 0.5
	// A long crawl does lasting harm if it errs, so from standingAfter to twice that the odds fall to standingOdds.
	standingAfter = 60.0
	standingOdds  = 0.16
)

// What is expected of a server before it has been seen.
const (
	lowestRoom = 0.15
	roomStep   = 1.3
	mostLoad   = 1 << 20
	// Less likely servers are not worth their memory.
	leastOdds = 0.45
	// noQueuePrior is the chance that no load within reach slows it.
	noQueuePrior = 0.47
	// The room of a busy server lies within about this many logs of its kind's.
	busySpread = 0.46
	// The variance of log latency is seldom above mostWorkSpread on a server that is all work, or
	// below leastBusySpread on a busy one. A server that it does not suit keeps these odds.
	mostWorkSpread  = 1.0
	leastBusySpread = 0.045
	unsuited        = 0.05
	// A rate limiter that delays requests is kept busy by one in flight, so a little more is enough. It is rare.
	meteredRoom = 1.4
	meteredOdds = 0.4
	meteredWork = 0.4 // the share of latency that can vary behind one
	// The variance of log latency starts at priorSpread, with the weight of priorAnswers answers.
	priorSpread  = 0.2
	priorAnswers = 2.0
)

// How servers depart from the plain model.
const (
	// In a burst on shared cores the lighter requests leave early, which speeds up the rest.
	burstEffect = 0.87
	// Sharing evens out the requests' own noise, down to this share of its variance.
	evening = 0.3
	// Where requests take turns, a visitor waits only for the rest of one, so there is room for this much more.
	turnSlack = 0.22
	// On a busy server, a burst ends before visitors have piled up behind it.
	busyBurstEffect = 0.85
)

// How far a reading is trusted.
const (
	// Neighbouring requests meet the same visitors, so they are worth fewer independent ones.
	correlation = 2.1
	leastError  = 0.03
	// misfit is the error of the model, as a share of the rise that it predicts.
	misfit = 0.21
	// From one reading to the next, log latency drifts by itself, and now and then jumps.
	drift      = 0.033
	jumpChance = 0.04
	jumpSize   = 0.7
	// No answer counts as more than this many usual ones: it may have been stuck.
	outlier = 12.0
	// Nor does the slowest of a spell count as more than this many of the others.
	heavyPage = 2.4
	// The degrees of freedom of the variance that is expected within a burst.
	spreadFreedom = 8.0
	// Kinds of page differ in log latency with this variance. Each is judged by its last kindSpan answers.
	kindSpread = 0.3
	kindSpan   = 48
	// The share of cache hits is that of about so many answers.
	cacheSpan = 24.0
	// While the origin's lone latency is measured, hits get so many times fewer places than they could use.
	sparseness = 2.0
	// With no header to say so, an answer is taken for a hit if it is near the fastest (within
	// nearFloor), as commonHits of all are, while the time goes to answers hitSpeedup times slower.
	nearFloor  = 1.3
	commonHits = 0.15
	hitSpeedup = 3.0
	// The share of the belief that is given up at a probe, for each spell before it; after a surprise;
	// and to "no queue" when something else kept a probe from reaching its load.
	forgetting         = 0.002
	surpriseForgetting = 0.42
	untestedForgetting = 0.15
	// A surprise is a change of log latency by this much, beyond so many standard errors.
	surpriseChange = 0.14
	surpriseErrors = 2.6
	// The usual latency is forgotten when the load has changed by this factor.
	moved = 1.5
)

// The course of a crawl.
const (
	// The gap that it opens with shrinks after each answer, and is gone within two
	// seconds, yet meets a rate limit at a modest speed.
	openingGap       = 0.1
	openingStep      = 0.93
	quickOpeningStep = 0.5
	// A spell lasts so many rounds or answers, but one round is enough after patience seconds.
	cruiseRounds   = 2.5
	dipRounds      = 3.0
	leastAnswers   = 6.0
	openingAnswers = 5.0
	patience       = 2.0
	dipDepth       = 3.0 // divides the load
	// A burst is at least overshoot times the load and one more, and may be as large as largestChoice.
	// Its cost counts burstOverhead answers more, for the wait until the next one.
	overshoot     = 1.2
	largestChoice = 5.0
	burstOverhead = 2.0
	climbStep     = 3.0
	// Below this load, a burst is read before any more is sent: pressing on at once would double its harm.
	leastPressed = 2.0
	// Probes come ever more cruising spells apart.
	cruiseGrowth  = 2.0
	longestCruise = 20.0
	// They stay doubtCruise apart while there is a fair chance of doubtFactor times the room.
	doubtCruise = 2.5
	doubtOdds   = 0.9
	doubtFactor = 1.6
	// A small probe cannot tell a busy server from none that queues, so after this long in doubt one climbs at doubtOdds.
	longestDoubt = 65.0
	// Debt is paid back over repayRounds, by giving up at most repayShare of the load.
	repayRounds = 4.8
	repayShare  = 0.6
	mostCredit  = 3.0 // answers
	// A second in a queue counts as at most this many in flight: on several cores it delays a visitor less.
	mostQueueCost = 3.6
	mostDebt      = 32.0 // rounds
	// Requests leave at least this share of an even gap apart: bunches make queues.
	evenness = 0.5
	// A gap shorter than this is not worth a timer.
	shortestGap = 0.0002
	// A gap this much longer than the pace asks for means that the caller had nothing to send.
	silence = 3.0
)

// Work that goes on in a body.
const (
	streamSpan = 24.0 // answers
	// It shows only where probes add this share to latency, and counts as at most mostStreamed times that before the header.
	clearQueue   = 0.2
	mostStreamed = 3.0
)

// The link.
const (
	// It is judged on batches of at least so many bodies, if their mean size is over smallBody.
	leastBodies = 8.0
	smallBody   = 16 << 10
	// It is full when a byte takes this many times as long as in a lone body.
	crowded = 1.5
	// This many times the requests that are needed stay in flight, to find any more room.
	linkSlack = 1.1
	// A lower bound stands if it keeps this share of the bytes a second.
	keptSpeed = 0.8
)
