package throttle

import (
	"cmp"
	"math"

	"github.com/batchllm/batchllm/planner"
)

const (
	// A lesson spans at least lessonEntries entries or lessonSeconds, so that the order of arrival matters little.
	lessonEntries = 4
	lessonSeconds = 1
	// A rule whose cost is within plausible of the best is not ruled out.
	plausible = 12
	// After trustedLessons, the best rule is believed.
	trustedLessons = 4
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

func newGauge(reading *Reading, flag float64) *gauge {
	window := cmp.Or(reading.Window.Seconds(), minute)
	g := &gauge{name: reading.Name, wariness: 1, outline: outline{dimension: reading.Dimension, window: window, period: window}}
	if window <= minute {
		g.flag = flag
	}
	g.anchor = anchor{entry: -1, boundary: math.Inf(1)}
	if g.dimension == planner.OutputTokens || g.dimension == planner.InputTokens {
		g.rule = chargeActual
	}
	return g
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
	if g.refusals++; !r.refused {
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

// plainFlow is the flow to expect when nobody else uses the key.
func (g *gauge) plainFlow() float64 {
	if g.shape == bucket {
		return g.rate()
	}
	return 0
}

// refit forgets the flow, and with everything the scale too.
func (g *gauge) refit(everything bool) {
	spread := 0.3 * g.rate()
	if g.shape == bucket && !g.resets {
		spread = g.rate()
		if g.limit == 0 && g.flag == 0 {
			spread *= 3
		}
	}
	for r := range g.fits {
		f := &g.fits[r]
		if everything {
			*f = fit{scale: 1}
			if g.dimension != planner.Requests {
				f.scaleVariance = scaleSpread * scaleSpread
			}
		}
		f.flow, f.flowVariance, f.covariance = g.plainFlow(), spread*spread, 0
	}
}

// forecast returns what a theory makes of the counter at the time of some news.
func forecast(t theory, l *ledger, from anchor, news *anchor) shadow {
	s := newShadow(t, from, l)
	s.play(l, news.entry+1)
	return s
}

func (g *gauge) cost(r rule) float64 { return g.fits[r].cost(g.plainFlow(), g.rate()) }

// choose changes the rule for one that is clearly better.
func (g *gauge) choose() {
	best := g.cost(g.rule) - 1
	for r := range ruleCount {
		if cost := g.cost(r); cost < best {
			g.rule, best, g.outdated = r, cost, true
		}
	}
}

// learn holds every rule's forecast against the news, and goes on with the best.
func (g *gauge) learn(s *scene, news *anchor) {
	seconds := news.at - g.mark.at
	if g.shape != bucket {
		for r := range g.fits { // a neighbour's use of one window says little of the next
			g.fits[r].flow *= math.Exp(-seconds / g.period)
		}
	}
	if g.mark.entry < s.ledger.first || g.shape != bucket && g.windowTurned(s, news) {
		return
	}
	for r := range ruleCount {
		forecast := forecast(g.theory(r, s.profile), s.ledger, g.mark, news)
		surprise := news.remaining - max(0, forecast.level()) // an overdrawn counter shows 0
		disorder := forecast.unconfirmed*(0.02+jitter/seconds) + g.plainFlow()*jitter
		f := &g.fits[r]
		f.drift(seconds, g.rate())
		f.update(surprise, forecast.seconds, forecast.charged, g.rounding*g.rounding/4+disorder*disorder+forecast.failed*forecast.failed)
		if g.limit > 0 || g.flag > 0 {
			f.flow = min(f.flow, g.rate())
			if g.shape == bucket && news.remaining > 0.9*forecast.capacity { // a full bucket shows no flow, and no neighbour
				f.flow += (g.rate() - f.flow) / 10
			}
		}
	}
	g.lessons++
	g.choose()
	if g.refill = 0; g.shape == bucket {
		g.refill = g.fits[g.rule].flow
	}
	if f := &g.fits[g.rule]; g.shape != bucket && f.flow-3*math.Sqrt(f.flowVariance) > g.rate()/2 {
		g.reshape(bucket)
		g.resets, g.periodKnown, g.period = false, false, g.window
	}
}
