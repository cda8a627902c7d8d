package throttle

import "math"

const (
	// A lesson spans at least lessonEntries entries or lessonSeconds, so that the order of arrival matters little.
	lessonEntries = 4
	lessonSeconds = 1
	// Playing the shadow again costs one step for each entry since the anchor. A new anchor must save its share of them.
	replayRatio = 64
)

// A report is one Reading with what is known of its request.
type report struct {
	*Reading
	permit  *Permit
	refused bool
	// retryAt is when a refused request is to come again, or 0.
	retryAt float64
}

// read takes in what a reply said of this limit.
func (g *gauge) read(s *scene, r report) {
	news := anchor{at: r.permit.sent, remaining: r.Remaining, entry: r.permit.entry, boundary: math.Inf(1)}
	first := g.anchor.entry < 0
	g.see(s, r)
	switch gain := news.entry - g.anchor.entry; {
	case first:
	case gain <= 0:
		g.readOvertaken(s, r, news)
		return
	case !r.refused && gain*replayRatio < s.ledger.end()-news.entry:
		return
	}

	resized := g.measure(r) || first
	span := news.at - g.mark.at
	lesson := span >= lessonSeconds || span >= 4*jitter && (r.refused || news.entry-g.mark.entry >= lessonEntries)
	if lesson && !resized {
		g.learn(s, &news)
	}
	g.time(s, r, &news)
	if resized {
		g.refit(first)
	}
	if lesson || resized {
		g.mark = news
	}
	if r.refused {
		g.refusals++
	} else {
		g.refusals = 0
	}
	g.anchor, g.outdated = news, true
}

// readOvertaken takes an older request's reading, which is the better one if that request reached the provider later.
func (g *gauge) readOvertaken(s *scene, r report, news anchor) {
	if g.shape == bucket && r.Reset > 0 && r.Limit == g.limit {
		reset, blur := r.reset(s.now)
		g.testBucket(r.Remaining, reset, blur)
		g.outdated = g.outdated || g.shape != bucket
	}
	drop := g.anchor.remaining - news.remaining
	if g.shape == fixed && g.anchor.at-news.at < guard && drop > 0 && drop < g.capacity()/10 {
		g.anchor.remaining, g.outdated = news.remaining, true
	}
}

// see notes how much the limit held before a report's request.
func (g *gauge) see(s *scene, r report) {
	least := func(t *tally) float64 {
		return min(chargeLarger.charge(g.dimension, t, 1), chargeActual.charge(g.dimension, t, s.profile.tokenizer()))
	}
	switch {
	case !g.seenAnswer && r.refused:
		g.seen = r.Remaining + least(&s.ledger.lastMinute)
	case r.refused:
		g.seen = max(g.seen, r.Remaining)
	case !g.seenAnswer:
		g.seen, g.seenAnswer = r.Remaining+least(&r.permit.tally), true
	case r.Limit < 0 || r.Limit == g.limit:
		g.seen = max(g.seen, r.Remaining+least(&r.permit.tally))
	}
}

// measure takes the sizes in a report, and tells whether the limit has changed.
func (g *gauge) measure(r report) (resized bool) {
	g.rounding = max(1, r.Rounding)
	limit := max(0, r.Limit)
	if r.Remaining > limit+g.rounding { // then it covers some other span, or nothing
		limit = 0
	}
	if resized = limit > 0 && math.Abs(limit-g.limit) > 0.01*limit; resized {
		if g.limit > 0 {
			g.seen *= limit / g.limit
		}
		g.limit, g.resets = limit, false
	}
	if r.Remaining > g.flag {
		g.flag = 0
	}
	return resized
}
