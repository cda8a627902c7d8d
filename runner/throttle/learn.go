package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

// A rule whose cost is within plausible of the best is not ruled out.
const plausible = 12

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
	if g.shape != bucket {
		for r := range g.fits { // a neighbour's use of one window says little of the next
			g.fits[r].flow *= math.Exp((g.mark.at - news.at) / g.period)
		}
	}
	if g.mark.entry < s.ledger.first || g.shape != bucket && g.windowTurned(s, news) {
		return
	}
	for r := range ruleCount {
		g.teach(&g.fits[r], forecast(g.theory(r, &s.profile), &s.ledger, g.mark, news), news)
	}
	g.choose()

	switch best := &g.fits[g.rule]; {
	case g.shape == bucket:
		g.refill = best.flow
	case best.flow-3*math.Sqrt(best.flowVariance) > g.rate()/2: // no window refills between its turns
		g.reshape(bucket)
		g.resets, g.periodKnown, g.period = false, false, g.window
	}
}

// teach corrects one fit by how far its forecast was from the news.
func (g *gauge) teach(f *fit, forecast shadow, news *anchor) {
	if forecast.failed > forecast.unconfirmed/10 { // nobody knows whether those were charged
		return
	}
	seconds := news.at - g.mark.at
	surprise := news.remaining - max(0, forecast.level()) // an overdrawn counter shows 0
	disorder := forecast.unconfirmed*(0.02+jitter/seconds) + g.plainFlow()*jitter
	noise := g.rounding*g.rounding/4 + disorder*disorder + forecast.failed*forecast.failed
	f.drift(seconds, g.rate())
	f.update(surprise, forecast.seconds, forecast.charged, noise)
	if g.limit == 0 && g.flag == 0 {
		return
	}
	f.flow = min(f.flow, g.rate())
	if g.shape == bucket && news.remaining > 0.9*forecast.capacity { // a full bucket shows no flow, and no neighbour
		f.flow += (g.rate() - f.flow) / 10
	}
}
