package throttle

import (
	"cmp"
	"math"
	"time"

	"github.com/batchllm/batchllm/planner"
)

const (
	// A lesson spans at least lessonEntries entries or lessonSeconds, so that the order of arrival matters little.
	lessonEntries = 4
	lessonSeconds = 1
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
	g := &gauge{name: reading.Name, outline: outline{dimension: reading.Dimension, window: window, period: window}}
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
	switch gain := news.entry - g.anchor.entry; {
	case first:
	case gain <= 0:
		g.readOvertaken(news)
		return
	case !r.refused && gain*replayRatio < s.ledger.end()-news.entry:
		return
	}

	resized := g.measure(r) || first
	g.time(s, r, &news)
	if resized {
		g.refit(first)
		g.mark = news
	} else if news.entry-g.mark.entry >= lessonEntries || news.at-g.mark.at >= lessonSeconds {
		g.learn(s, &news)
		g.mark = news
	}
	if g.refusals++; !r.refused {
		g.refusals = 0
	}
	g.anchor, g.outdated = news, true
}

// readOvertaken takes an older request's reading, which is the better one if that request reached the provider later.
func (g *gauge) readOvertaken(news anchor) {
	drop := g.anchor.remaining - news.remaining
	if g.shape == fixed && g.anchor.at-news.at < guard && drop > 0 && drop < g.capacity()/10 {
		g.anchor.remaining, g.outdated = news.remaining, true
	}
}

// measure takes the sizes in a report, and tells whether the limit has changed.
func (g *gauge) measure(r report) (resized bool) {
	g.rounding = max(1, r.Rounding)
	if resized = r.Limit > 0 && math.Abs(r.Limit-g.limit) > 0.01*r.Limit; resized {
		g.limit, g.seen, g.resets = r.Limit, 0, false
	}
	held := r.Remaining
	if !r.refused {
		held += min(chargeLarger.charge(g.dimension, &r.permit.tally, 1), chargeActual.charge(g.dimension, &r.permit.tally, 1))
	}
	g.seen = max(g.seen, held)
	if g.limit > 0 && r.Remaining > g.limit || g.limit == 0 && r.Remaining > g.flag {
		g.limit, g.flag = 0, 0
	}
	return resized
}

// time works out the limit's shape, and the end of its window, from a report's reset or wait.
func (g *gauge) time(s *scene, r report, news *anchor) {
	if g.shape == fixed && !math.IsInf(g.anchor.boundary, 1) {
		passed := max(0, math.Ceil((news.at-g.anchor.boundary)/g.period))
		news.boundary = g.anchor.boundary + passed*g.period
	}
	switch {
	case r.Reset > 0:
		end, blur := news.at+r.Reset.Seconds(), 0.1
		if r.ResetFromReply {
			end = s.now + r.Reset.Seconds()
		}
		if r.ResetFromReply || r.Reset%time.Second == 0 {
			blur = 1.2
		}
		isBucket := g.isBucket(r.Remaining, end-news.at, blur)
		if g.resets = g.limit > 0 || g.shape != bucket; g.shape == bucket && !isBucket {
			g.reshape(fixed)
		}
		if g.shape != bucket {
			g.setBoundary(news, end, blur)
		}
	case r.refused && !g.resets && r.Remaining < chargeSum.charge(g.dimension, &r.permit.tally, 1):
		g.timeRefusal(s, r, news)
	}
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
	case g.shape != bucket:
		g.probes++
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
	if g.shape == sliding && g.resets {
		g.period, g.periodKnown = math.Ceil(g.longestReset-0.1), true
	}
}

func (g *gauge) reshape(to shape) {
	from := g.shape
	if g.shape = to; (from == bucket) != (to == bucket) {
		g.refit(false)
	}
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

// forecast returns what a theory makes of the counter at the time of some news, starting from the mark.
func (g *gauge) forecast(t theory, s *scene, from anchor, news *anchor) shadow {
	forecast := newShadow(t, from, s.ledger)
	forecast.play(s.ledger, news.entry+1)
	return forecast
}

// learn holds every rule's forecast against the news, and goes on with the best.
func (g *gauge) learn(s *scene, news *anchor) {
	if g.mark.entry < s.ledger.first || g.shape != bucket && g.windowTurned(s, news) {
		return
	}
	seconds := news.at - g.mark.at
	for r := range ruleCount {
		forecast := g.forecast(g.theory(r, s.profile), s, g.mark, news)
		surprise := news.remaining - forecast.level()
		if news.remaining < g.rounding && surprise > 0 { // an overdrawn counter shows 0
			surprise = 0
		}
		disorder := forecast.unconfirmed * min(0.5, 0.02+jitter/max(seconds, jitter))
		f := &g.fits[r]
		f.drift(seconds, g.rate())
		f.update(surprise, forecast.seconds, forecast.charged, g.rounding*g.rounding/4+disorder*disorder+forecast.failed*forecast.failed)
		if g.limit > 0 || g.flag > 0 {
			f.flow = min(f.flow, g.rate())
		}
	}
	g.lessons++
	best := g.fits[g.rule].cost(g.plainFlow(), g.rate()) - 1
	for r := range ruleCount {
		if cost := g.fits[r].cost(g.plainFlow(), g.rate()); cost < best {
			g.rule, best = r, cost
		}
	}
	if f := &g.fits[g.rule]; g.shape != bucket && f.flow-3*math.Sqrt(f.flowVariance) > g.rate()/3 {
		g.reshape(bucket)
		g.resets, g.periodKnown, g.period = false, false, g.window
	}
}

// windowTurned tells fixed from sliding windows when they differ on the news, and reports whether
// a fixed one may have begun anew since the mark, which teaches nothing about charges.
func (g *gauge) windowTurned(s *scene, news *anchor) bool {
	t, from := g.theory(g.rule, s.profile), g.mark
	t.flow = 0
	unforeseen := news.remaining > from.remaining && !g.resets && news.at < from.boundary
	if unforeseen {
		from.boundary = news.at - guard/10
	}
	t.shape = fixed
	asFixed := g.forecast(t, s, from, news)
	t.shape = sliding
	asSliding := g.forecast(t, s, from, news)
	missFixed, missSliding := math.Abs(news.remaining-asFixed.level()), math.Abs(news.remaining-asSliding.level())
	clear := max(t.capacity/10, g.rounding)
	switch {
	case missSliding+clear < missFixed && t.period <= minute && !math.IsInf(from.boundary, 1):
		g.shape = sliding
	case missFixed+clear < missSliding:
		if g.shape = fixed; unforeseen {
			g.renew(g.mark.boundary-g.period, news.at)
			news.boundary, g.probes = news.at+g.period, 0
		}
	}
	if g.shape == fixed && asFixed.renewed && g.limit == 0 && missFixed > clear {
		g.seen = max(news.remaining+t.scale*asFixed.charged, g.seen/2)
	}
	return g.shape == fixed && (asFixed.renewed || news.remaining > g.mark.remaining+clear)
}
