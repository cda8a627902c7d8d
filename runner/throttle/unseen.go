package throttle

const (
	// pollShare of all requests may be spent on asking whether a window has opened.
	pollShare = 0.01
	// For suspectEpisodes, the limit is suspected to be the stated one, enforced second by second.
	suspectEpisodes = 10
	// After steadyEpisodes in a row with no long blockage, a window is taken to be a steady rate after all.
	steadyEpisodes = 4
)

// unseen follows a limit that shows itself only in 429s. Either it lets requests through at a steady
// rate, or it shuts for long stretches like a window, and then it is best filled as soon as it opens.
type unseen struct {
	episodes      int
	firstRefusal  float64
	lastRefusal   float64
	steady        steadyLimit
	window        windowLimit
	packs         unseenPacks
	windowed      bool
	shortEpisodes int
}

func (u *unseen) wait(s *scene, request *tally, grace float64) float64 {
	switch {
	case u.windowed:
		return u.window.wait(s, request, u.pollInterval(s), grace)
	case u.episodes > 0:
		return u.steady.wait(s.now)
	}
	return 0
}

func (u *unseen) send(s *scene, request *tally) {
	u.steady.send(s.now)
	if u.windowed {
		u.window.send(s, request)
	}
}

// refuse takes the first refusal of an episode, or that of a probe. The blockage has lasted,
// or is announced to last, for blocked seconds.
func (u *unseen) refuse(s *scene, request *tally, fresh bool, blocked, statedRPM float64) {
	if u.lastRefusal = s.now; u.episodes == 0 {
		u.firstRefusal, fresh = s.now, true
	}
	u.window.ofPacks = s.profile.embed && !u.packs.onRequests
	if fresh {
		u.episodes++
		u.shortEpisodes++
		u.steady.measure(s, u.windowed)
		if u.episodes <= suspectEpisodes {
			u.steady.suspect(statedRPM / minute)
		}
	} else {
		u.steady.confirm()
	}
	if hasRoom := u.window.opening(s, request) == 0; fresh || hasRoom {
		u.window.misjudged = hasRoom && u.windowed
		u.window.shut(s)
	}
	u.steady.empty(s.now)
	u.window.asked, u.window.beyond = s.now, false

	if u.windowed {
		blocked = max(blocked, u.window.opening(s, request)-s.now)
	}
	switch {
	case blocked > 2*minute: // no limit on a minute does that, so nothing that was measured need hold afterwards
		u.windowed, u.steady = false, steadyLimit{}
	case blocked > 1.5 && blocked*u.window.requests > 6*minute: // a bucket would have refilled by several requests
		u.windowed, u.shortEpisodes = true, 0
	case u.shortEpisodes > steadyEpisodes:
		u.windowed = false
	}
}

// pause returns the seconds until the next probe, which is after backoff if nothing better is known.
func (u *unseen) pause(s *scene, request *tally, backoff float64) float64 {
	pause := backoff
	if recent := s.ledger.lastMinute.requests; recent >= 1 {
		if pause = max(pause, min(s.now-s.firstSend, minute)/recent/2); u.windowed {
			pause = longestPause
		}
		opening := u.window.opening(s, request) - s.now
		if opening <= 0 {
			opening = backoff
		}
		pause = min(pause, u.pollInterval(s), opening)
	}
	if !u.windowed && u.steady.rate > 0 {
		pause = max(pause, min(1/u.steady.rate, longestPause))
	}
	return max(pause, shortestPause)
}

// echo takes a later refusal of the same episode, whose request had been counted as accepted.
func (u *unseen) echo(s *scene, request *tally) {
	if u.steady.sent == 0 && u.episodes > 0 {
		u.window.unsend(s, request)
		u.steady.before--
		u.steady.confirm()
	}
}

// pollInterval weighs the 429s that asking costs against the time lost by noticing late.
func (u *unseen) pollInterval(s *scene) float64 {
	return min(minute/(pollShare*u.window.requests), 3+(s.now-u.firstRefusal)/6)
}

// perMinute returns the requests a minute that the limit was found to allow, or 0. If there
// has been no refusal for a minute, that is at least what the minute took.
func (u *unseen) perMinute(s *scene) float64 {
	found := u.steady.rate * minute
	switch {
	case u.windowed:
		found = u.window.requests
	case u.steady.evidence < rateMemory:
		return 0
	}
	if s.now > u.lastRefusal+minute {
		return max(found, s.ledger.lastMinute.requests)
	}
	return found
}
