package throttle

import (
	"cmp"
	"math"

	"github.com/batchllm/batchllm/planner"
)

const (
	// leastFlow is the share of its rate at which a bucket is taken to refill, however much others seem to take.
	leastFlow = 0.12
	// jitter is the usual spread, in seconds, of the time that a request takes to reach the provider.
	jitter = 0.015
	// A wait of more than longWait seconds is first put to the provider, whose refusal says what is wrong.
	longWait = 3 * minute
)

// A gauge follows one limit that the provider reports in its headers.
type gauge struct {
	name string
	outline

	anchor   anchor // the newest evidence
	mark     anchor // the evidence up to which the fits have learned
	fits     [ruleCount]fit
	rule     rule
	shadow   shadow
	outdated bool // the shadow must be played again from the anchor

	// caution is kept back after a refusal that the shadow did not foresee, and fades with answers.
	caution float64
	// wariness scales the margin for doubt. It settles where about one request in 200 is refused.
	wariness float64
	// refusals counts those since the last answer to a newer request.
	refusals int
	// conversions counts the refusals that were taken to show that output counts while it is written.
	conversions int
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

func (g *gauge) theory(r rule, p *profile) theory {
	return theory{
		dimension: g.dimension, shape: g.shape, rule: r, capacity: g.capacity(), period: g.period,
		flow: g.fits[r].flow, scale: g.fits[r].scale, tokenizer: p.tokenizer(),
	}
}

// charge returns what the provider's counter takes for a tally.
func (g *gauge) charge(t *tally, p *profile) float64 {
	return g.fits[g.rule].scale * g.rule.charge(g.dimension, t, p.tokenizer())
}

// cautiousTheory is the best theory, as it is used for sending.
func (g *gauge) cautiousTheory(p *profile) theory {
	t := g.theory(g.rule, p)
	t.lag = guard
	neighbour := t.flow < -g.rate()/5 && t.flow*t.flow > g.fits[g.rule].flowVariance
	switch {
	case g.shape == bucket:
		t.flow = max(t.flow, leastFlow*g.rate())
	case g.shape == sliding || !neighbour:
		t.flow = 0 // what a window does not spend is lost, so noise must not hold it back
	}
	return t
}

// current returns the shadow as it stands now.
func (g *gauge) current(s *scene) shadow {
	if g.outdated {
		g.shadow, g.outdated = newShadow(g.cautiousTheory(&s.profile), g.anchor, &s.ledger), false
	}
	// The last entry may still grow, so only a copy plays it.
	g.shadow.play(&s.ledger, s.ledger.end()-1)
	now := g.shadow
	now.play(&s.ledger, s.ledger.end())
	now.elapse(&s.ledger, s.now)
	if g.shape == sliding && g.dimension == planner.Requests && g.period == minute && g.limit > 0 {
		// A request that expired just as the anchor was read may have been given back twice.
		now.base -= max(0, now.level()-(g.limit-s.ledger.lastMinute.requests))
	}
	return now
}

// wait returns the seconds until a request fits.
func (g *gauge) wait(s *scene, request *tally) float64 {
	now := g.current(s)
	short := g.shortfall(s, &now, request)
	if short <= 1e-9*now.capacity {
		return 0
	}
	wait := short / now.flow
	if g.shape != bucket {
		wait = max(now.renewal(&s.ledger, short)-s.now, guard/10)
	}
	return min(wait, g.nextProbe(s, request, wait)-s.now)
}

// nextProbe returns the time at which a request should go anyway, because the wait may be a wrong guess.
func (g *gauge) nextProbe(s *scene, request *tally, wait float64) float64 {
	at := math.Inf(1)
	if s.profile.inFlight == 0 {
		if g.period > minute && wait > longWait && g.refusals == 0 {
			return s.now
		}
		at = s.lastSend + minute + clamp(g.period, minute, 24*60*minute)
	}
	if g.limit == 0 && !g.seenAnswer && !g.resets { // nothing is known but that it was empty
		return s.lastSend + math.Pow(1.4, float64(g.refusals))
	}
	interval := max(1, 2*g.charge(request, &s.profile)/g.rate())
	switch stalled := g.fits[g.rule].flow < g.rate()/3; {
	case !g.certain() && (g.shape != bucket || stalled):
		return min(at, s.lastSend+interval*math.Pow(1.4, float64(g.probes)))
	case g.shape == bucket && stalled && s.profile.inFlight == 0: // only a request can show that the neighbour has left
		return min(at, s.lastSend+2*interval*math.Pow(2, float64(g.refusals)))
	}
	return at
}

// perMinute returns the limit, or 0 if it covers too long a time to set a pace.
func (g *gauge) perMinute() float64 {
	if g.window > 2*minute {
		return 0
	}
	// A stated figure comes back exactly, since it is compared with the user's.
	return cmp.Or(g.limit*(minute/g.window), g.flag, g.rate()*minute)
}

func (g *gauge) reason() string {
	if g.window > 60*minute {
		return "daily quota"
	}
	return limitName(g.dimension)
}

func limitName(dimension planner.Dimension) string {
	switch dimension {
	case planner.Tokens:
		return "token limit"
	case planner.InputTokens:
		return "input token limit"
	case planner.OutputTokens:
		return "output token limit"
	}
	return "request limit"
}
