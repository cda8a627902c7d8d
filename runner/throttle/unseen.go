package throttle

import "math"

const (
	// After a refusal the pace starts at restartShare of the measured rate, and passes that rate after patience requests.
	restartShare = 0.96
	// Patience grows to mostPatience requests, or to patienceSeconds' worth if that is more.
	leastPatience   = 8
	mostPatience    = 120
	patienceSeconds = 15
	// pollShare of all requests may be spent on asking whether a window has opened.
	pollShare = 0.01
	// After steadyEpisodes in a row with no long blockage, a window is taken to be a steady rate after all.
	steadyEpisodes = 4
)

// unseen follows a limit that shows itself only in 429s. Either it lets requests through at a steady
// rate, or it shuts for long stretches like a window, and then it is best filled as soon as it opens.
type unseen struct {
	episodes      int
	firstRefusal  float64
	steady        steadyLimit
	window        windowLimit
	windowed      bool
	shortEpisodes int
}

func (u *unseen) wait(s *scene, grace float64) float64 {
	switch {
	case u.windowed:
		return u.window.wait(s, u.pollInterval(s), grace)
	case u.episodes > 0:
		return u.steady.wait(s.now)
	}
	return 0
}

func (u *unseen) send(s *scene) {
	u.steady.credit--
	u.steady.accepted++
	if u.windowed {
		u.window.send(s)
	}
}

// refuse takes the first refusal of an episode, or that of a probe, and returns the seconds to pause.
// The blockage has lasted, or is announced to last, for blocked seconds.
func (u *unseen) refuse(s *scene, p *pause, blocked float64) float64 {
	if u.episodes == 0 {
		u.firstRefusal = s.now
	}
	if p.blockedSince == s.now || u.episodes == 0 {
		u.episodes++
		u.shortEpisodes++
		u.steady.measure(s, u.episodes == 1 || u.windowed)
		u.window.shut(s)
	}
	u.steady.empty(s.now)

	// A bucket that gave so many in a minute would have refilled by several requests in that time.
	if blocked > 1.5 && blocked*u.window.holds > 6*minute {
		u.windowed, u.shortEpisodes = true, 0
	} else if u.shortEpisodes > steadyEpisodes {
		u.windowed = false
	}

	pause := p.backoff(s.now)
	if s.ledger.lastMinute.requests >= 1 {
		pause = min(pause, u.pollInterval(s), u.window.opening(s)-s.now)
	}
	if !u.windowed && u.steady.rate > 0 {
		pause = max(pause, min(1/u.steady.rate, longestPause))
	}
	u.window.asked = s.now
	return max(pause, shortestPause)
}

// echo takes a later refusal of the same episode, whose request had been counted as accepted.
func (u *unseen) echo() {
	if u.steady.accepted == 0 && u.episodes > 0 {
		u.window.holds = max(1, u.window.holds-1)
		u.steady.before--
	}
}

// pollInterval weighs the 429s that asking costs against the time lost by noticing late.
func (u *unseen) pollInterval(s *scene) float64 {
	return min(minute/(pollShare*u.window.holds), 3+(s.now-u.firstRefusal)/6)
}

// perMinute returns the requests a minute that the limit was found to allow, or 0.
func (u *unseen) perMinute() float64 {
	if u.windowed {
		return u.window.holds
	}
	return u.steady.rate * minute
}

// A steadyLimit is taken to be a bucket. It is empty at each refusal, so what it took between two is its refill.
type steadyLimit struct {
	allowance
	rate     float64 // 0 until measured
	depth    float64 // the seconds of refill that it is trusted to hold
	patience float64

	// Since the last episode:
	before, accepted float64 // all requests accepted before it, and since
	seconds          float64 // the time in which the bucket was not full
}

// pace lingers near the measured rate, then grows ever faster in case the limit has risen.
func (b *steadyLimit) pace() float64 {
	progress := b.accepted / b.patience
	return b.rate * min(100, restartShare+(1-restartShare)*progress*progress*progress)
}

func (b *steadyLimit) wait(now float64) float64 {
	if b.rate == 0 {
		b.seconds, b.at = b.seconds+now-b.at, now
		return 0
	}
	pace := b.pace()
	b.seconds += b.accrue(now, pace, 1.5+pace*max(b.depth, timerSlack))
	return b.allowance.wait(pace)
}

// measure ends the stretch between two episodes.
func (b *steadyLimit) measure(s *scene, first bool) {
	b.wait(s.now)
	accepted := max(0.5, s.ledger.total.requests-b.before)
	measured := accepted / max(b.seconds, shortestPause)
	switch {
	case first:
		b.rate, b.depth = 0, 1
	case b.rate == 0:
		b.rate, b.patience = measured, max(leastPatience, measured)
	default:
		if b.credit > 2 { // refused while catching up, so it holds less than was thought
			b.depth /= 2
		}
		old := min(b.patience, 2+accepted/4)
		measured = (accepted + old) / (b.seconds + old/b.rate)
		if accepted > b.patience {
			measured = max(measured, 0.7*b.pace())
			b.depth = min(1.25*b.depth+0.01, 2)
		}
		b.rate = max(measured, 1/(4*longestPause))
		b.patience = clamp(max(accepted, 0.7*b.patience), leastPatience, max(mostPatience, patienceSeconds*b.rate))
	}
	b.before, b.accepted, b.seconds = s.ledger.total.requests, 0, 0
}

// empty notes that the bucket has nothing left, and leaves it a little to spare from now on.
func (b *steadyLimit) empty(now float64) {
	b.wait(now)
	b.credit = -min(0.1, b.depth/2) * b.rate
}

// A windowLimit is taken to hold so many requests in any minute, until a request beyond that is let in.
type windowLimit struct {
	holds  float64
	asked  float64 // when a request last went beyond, or was refused
	beyond bool    // that request went beyond, and has not been refused
}

func (w *windowLimit) shut(s *scene) {
	w.holds, w.beyond = max(1, s.ledger.lastMinute.requests), false
}

// opening returns the time at which the last minute has room for one more request.
func (w *windowLimit) opening(s *scene) float64 {
	excess := s.ledger.lastMinute.requests + 1 - w.holds
	if at := s.ledger.expiry(s.ledger.minuteFrom, minute, max(excess, 0.5), func(t *tally) float64 { return t.requests }); at > 0 {
		return at
	}
	return math.Inf(1)
}

func (w *windowLimit) full(s *scene) bool { return s.ledger.lastMinute.requests+0.5 > w.holds }

func (w *windowLimit) wait(s *scene, pollInterval, grace float64) float64 {
	if w.beyond {
		return max(0, w.asked+grace-s.now)
	}
	if !w.full(s) {
		return 0
	}
	opening := w.opening(s)
	// Just after a request, the window may only seem to have room, by the guard.
	if poll := max(w.asked+pollInterval, s.lastSend+2*guard); poll < opening-2*guard {
		return max(0, poll-s.now)
	}
	return opening - s.now
}

func (w *windowLimit) send(s *scene) {
	if !w.beyond && w.full(s) {
		w.beyond, w.asked = true, s.now
	}
}
