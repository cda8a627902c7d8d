package throttle

import "math"

const (
	// Patience starts at leastPatience requests, while the rate is rough, and grows to
	// mostPatience, or to patienceSeconds' worth if that is more.
	leastPatience   = 8
	mostPatience    = 80
	patienceSeconds = 10
	// The dip widens when refusals come early, and narrows when they come late.
	leastDip, firstDip, mostDip = 0.01, 0.04, 0.2
	// A rate that sinks to sunk of its best is measured afresh, in case the refusals have nothing to do with it.
	sunk = 0.6
	// rateMemory is the requests' worth of old evidence that a short stretch must outweigh.
	rateMemory = 12
)

// A steadyLimit is taken to be a bucket. It is empty at each refusal, so what it took between two is its refill.
type steadyLimit struct {
	allowance
	rate float64 // 0 until measured
	// best is the highest rate since it was last measured afresh, and usual the mean over many episodes.
	best, usual float64
	evidence    float64 // the requests on which rate rests
	depth       float64 // the seconds of refill that it is trusted to hold
	// After a refusal the pace starts a dip below the rate, and passes it after patience requests.
	dip, patience float64
	// Each time that the rate sinks, more episodes are ignored before it is measured again.
	doubts, ignore int

	// Since the last episode:
	before, sent float64 // all requests accepted before it, and those sent since
	seconds      float64 // the time in which the bucket was not full
	resumed      float64 // when the first was sent
}

// pace lingers near the measured rate, then grows ever faster in case the limit has risen.
func (b *steadyLimit) pace() float64 {
	// Whoever has been squeezed to a crawl by others must not take ages to notice that they have gone.
	progress := max(b.sent, b.seconds*b.usual*0.8) / b.patience
	overdue := max(0, progress-1.6) // by then, all that the dip saved is spent
	return b.rate * min(100, 1+b.dip*(math.Pow(progress, 4)-1)+4*overdue*overdue)
}

func (b *steadyLimit) wait(now float64) float64 {
	if b.rate == 0 {
		b.seconds, b.at = b.seconds+now-b.at, now
		return 0
	}
	pace := b.pace()
	b.seconds += b.accrue(now, pace, 1.1+pace*max(b.depth, timerSlack))
	return b.allowance.wait(pace)
}

func (b *steadyLimit) send(now float64) {
	if b.credit--; b.sent == 0 {
		b.resumed = now
	}
	b.sent++
}

// catchingUp reports whether the sending is, or has only just been, ahead of the rate on credit.
func (b *steadyLimit) catchingUp() bool {
	return b.credit > 2 || b.sent < 3*b.rate && b.sent > 1.25*b.rate*(b.at-b.resumed)+2
}

// measure ends the stretch between two episodes. The first of all, like a burst into a window, tells no rate.
func (b *steadyLimit) measure(s *scene, burst bool) {
	b.wait(s.now)
	accepted := max(0.5, s.ledger.total.requests-b.before)
	switch {
	case burst || b.depth == 0:
		b.rate, b.depth, b.usual = 0, 1, s.ledger.lastMinute.requests/minute
	case b.ignore > 0 && accepted > rateMemory:
		b.ignore--
	case b.rate == 0:
		b.ignore = 0
		b.rate, b.best, b.evidence = accepted/max(b.seconds, shortestPause), 0, accepted
		b.rate = max(b.rate, s.ledger.lastMinute.requests/minute/4)
		b.dip, b.patience = firstDip, max(leastPatience, b.rate)
	default:
		b.refine(accepted, s.ledger.lastMinute.requests/minute)
	}
	b.before, b.sent, b.seconds = s.ledger.total.requests, 0, 0
}

// refine takes what was accepted since the last episode, and the rate achieved over the last minute.
func (b *steadyLimit) refine(accepted, achieved float64) {
	old := min(b.evidence, rateMemory+accepted/4)
	rate := (accepted + old) / (b.seconds + old/b.rate)
	b.evidence = accepted + old
	if b.catchingUp() { // then it holds less than was thought
		b.depth /= 2
	}
	switch {
	case accepted > b.patience:
		// A shallow bucket forgets what was not used, so its rate lies above the mean, towards the last pace.
		if risen := b.rate + max(0, (b.pace()-b.rate)/4-1.5*b.dip*b.rate); risen > rate {
			rate, b.evidence = risen, min(b.evidence, rateMemory/3)
		}
		b.dip, b.depth = max(leastDip, b.dip/2), min(1.25*b.depth+0.01, 2)
		if b.patience >= mostPatience {
			b.doubts /= 2
		}
	case accepted < min(b.patience, mostPatience)/2:
		b.dip = min(mostDip, b.dip*1.5)
	}
	b.rate = max(rate, achieved/4, 1/(4*longestPause))
	b.patience = min(1.4*b.patience, max(mostPatience, patienceSeconds*b.rate))
	if b.evidence > 2*rateMemory {
		b.best, b.usual = max(b.best, b.rate), b.usual+(b.rate-b.usual)/8
	}
	if b.rate < sunk*b.best {
		b.rate, b.ignore = 0, b.doubts
		b.doubts = min(2*b.doubts+2, 64)
	}
}

// suspect takes up a rate that is likelier than the one measured, if the two are close.
func (b *steadyLimit) suspect(rate float64) {
	if b.rate > 0.75*rate && b.rate < 1.25*rate {
		b.rate, b.dip = rate, 2*leastDip
	}
}

// confirm takes a second refusal in a row, which chance would seldom bring.
func (b *steadyLimit) confirm() { b.best, b.doubts, b.ignore = 0, 0, 0 }

// empty notes that the bucket has nothing left, and leaves it a little to spare from now on.
func (b *steadyLimit) empty(now float64) {
	b.wait(now)
	b.credit = -min(0.1*b.rate+10*b.dip, b.depth/2*max(b.rate, 5))
}
