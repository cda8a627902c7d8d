package throttle

import (
	"math"
	"time"
)

// reset returns the seconds from a report's admission until its limit is whole, and how far off that may be.
func (r report) reset(now float64) (seconds, blur float64) {
	seconds, blur = r.Reset.Seconds(), 0.08
	if r.ResetFromReply {
		seconds += now - r.permit.sent
	}
	if r.ResetFromReply || r.Reset%time.Second == 0 {
		blur = 1.2
	}
	return seconds, blur
}

// time works out the limit's shape, and the end of its window, from a report's reset or wait.
func (g *gauge) time(s *scene, r report, news *anchor) {
	if last := g.anchor.boundary; g.shape == fixed && math.IsInf(news.boundary, 1) && !math.IsInf(last, 1) {
		news.boundary = last + g.period*max(0, math.Ceil((news.at-last)/g.period))
	}
	switch {
	case r.Reset > 0:
		reset, blur := r.reset(s.now)
		if g.testBucket(r.Remaining, reset, blur); g.shape != bucket {
			if !r.refused {
				g.testWindow(news.at, reset, blur)
			}
			g.setBoundary(news, news.at+reset, blur)
		}
	case r.refused && !g.resets && r.Remaining < chargeSum.charge(g.dimension, &r.permit.tally, 1):
		g.timeRefusal(s, r, news)
	}
}

// testBucket turns to a window if a reading's reset is not that of a bucket.
func (g *gauge) testBucket(remaining, reset, blur float64) {
	g.longestReset = max(g.longestReset, reset)
	if g.shape == bucket && !g.isBucket(remaining, reset, blur) {
		if math.Abs(reset-minute) <= blur {
			g.reshape(sliding) // the safer guess, until there is a second reset to compare
		} else {
			g.reshape(fixed)
		}
	}
	g.resets = g.resets || g.shape != bucket
}

// timeRefusal looks for a wait that is too long for a bucket.
func (g *gauge) timeRefusal(s *scene, r report, news *anchor) {
	writing, _ := g.unwritten(s)
	refill := 1 + 2*(chargeSum.charge(g.dimension, &r.permit.tally, 1)+writing)/g.rate()
	stalled := g.refusals > 0 && news.remaining <= g.anchor.remaining && math.Abs(g.fits[g.rule].flow) < g.rate()/3
	switch {
	case g.shape == bucket && r.retryAt-s.now > refill:
		g.reshape(fixed)
	case g.shape == bucket && stalled && news.at-g.anchor.at > refill/2:
		g.reshape(sliding)
	}
	if g.shape == fixed && r.retryAt > 0 {
		g.setBoundary(news, r.retryAt-guard, 1)
	}
}

func (g *gauge) setBoundary(news *anchor, end, blur float64) {
	previous := g.anchor.boundary
	if math.Abs(end-previous) <= blur { // the same one, perhaps rounded down
		end = max(end, previous)
	} else if g.shape == fixed && news.at >= previous-blur {
		g.renew(previous, end)
	}
	news.boundary = end
}

// reshape turns a bucket into a window, or back.
func (g *gauge) reshape(to shape) {
	g.shape, g.refill = to, 0
	g.refit(false)
}

// windowTurned tells fixed from sliding windows when they differ on the news, and reports whether
// a fixed one may have begun anew since the mark, which teaches nothing about charges.
func (g *gauge) windowTurned(s *scene, news *anchor) bool {
	t, from := g.theory(g.rule, &s.profile), g.mark
	t.flow = 0
	unforeseen := news.remaining > from.remaining && !g.resets && news.at < from.boundary
	if unforeseen {
		from.boundary = news.at - guard/10
	}
	t.shape = fixed
	asFixed := forecast(t, &s.ledger, from, news)
	t.shape = sliding
	asSliding := forecast(t, &s.ledger, from, news)

	missFixed, missSliding := math.Abs(news.remaining-asFixed.level()), math.Abs(news.remaining-asSliding.level())
	plain := max(t.capacity/10, g.rounding)
	switch {
	case g.resets:
		// Some sliding windows give the time until their oldest charge expires, which counts down like a fixed one's.
		if g.shape == fixed && missSliding+t.capacity/2 < missFixed && news.at-from.boundary < 2*guard && t.period <= minute {
			g.shape, g.slides = sliding, true
		}
	case missSliding+plain < missFixed && t.period <= minute:
		g.shape = sliding
	case missFixed+2*plain < missSliding:
		if g.shape = fixed; unforeseen {
			g.renew(g.mark.boundary-g.period, news.at)
			news.boundary = news.at + g.period
		}
	}
	return g.shape == fixed && (asFixed.renewed || news.remaining > g.mark.remaining+plain)
}
