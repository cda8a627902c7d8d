package throttle

import (
	"cmp"
	"math"

	"github.com/batchllm/batchllm/planner"
)

const (
	// insuranceSeconds of refill stay in a bucket against surprises. That loses nothing while the bucket is not full.
	insuranceSeconds = 2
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
	lessons  int
	shadow   shadow
	outdated bool // the shadow must be played again from the anchor

	// caution is kept back after a refusal that the shadow did not foresee, and fades with answers.
	caution float64
	// wariness scales the margin for doubt. It settles where about one request in 200 is refused.
	wariness float64
	// refusals counts those since the last answer to a newer request.
	refusals int
}

// A scene is what a gauge needs to know of the throttle at one moment.
type scene struct {
	now                 float64
	ledger              *ledger
	profile             *profile
	firstSend, lastSend float64
	share               float64
	// backlog is the number of typical requests that are still to be sent after the one at hand.
	backlog float64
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

// current returns the shadow as it stands now.
func (g *gauge) current(s *scene) shadow {
	if g.outdated {
		t := g.theory(g.rule, s.profile)
		if t.lag = guard; g.shape == bucket {
			t.flow = max(t.flow, leastFlow*g.rate())
		} else if g.shape == sliding || t.flow > -g.rate()/5 || t.flow*t.flow < g.fits[g.rule].flowVariance {
			t.flow = 0 // no sure sign of a neighbour, and what a window does not spend is lost
		}
		g.shadow, g.outdated = newShadow(t, g.anchor, s.ledger), false
	}
	// The last entry may still grow, so only a copy plays it.
	g.shadow.play(s.ledger, s.ledger.end()-1)
	now := g.shadow
	now.play(s.ledger, s.ledger.end())
	now.elapse(s.ledger, s.now)
	if g.shape == sliding && g.dimension == planner.Requests && g.period == minute && g.limit > 0 {
		// A request that expired just as the anchor was read may have been given back twice.
		now.base -= max(0, now.level()-(g.limit-s.ledger.lastMinute.requests))
	}
	return now
}

// unwritten returns the output that is still to be charged, and its standard deviation.
func (g *gauge) unwritten(s *scene) (tokens, deviation float64) {
	if g.rule != chargeActual || !countsOutput(g.dimension) {
		return 0, 0
	}
	return s.profile.writing(s.now)
}

// shortfall returns how much more the limit must give back before a request may go.
func (g *gauge) shortfall(s *scene, now *shadow, request *tally) float64 {
	writing, deviation := g.unwritten(s)
	need := min(g.charge(request, s.profile), now.capacity)
	doubt := 2*math.Sqrt(max(0, g.fits[g.rule].scaleVariance))*now.unconfirmed + 1.5*deviation
	if g.rounding > 1 {
		doubt += g.rounding / 2
	}
	doubt *= g.wariness
	margin := doubt + g.caution
	room := now.capacity - need
	if g.shape == bucket {
		insurance := now.flow * (insuranceSeconds + s.profile.latency.mean/4) * max(1, g.wariness)
		margin += clamp(insurance, 0, (room-writing-margin)/3)
		// Others on the key see the same room and may take it too. Whoever sends most holds back most, so none starves.
		others := clamp(4*(0.9-now.flow/g.rate()), 0, 1)
		margin += clamp(others*(g.rate()*insuranceSeconds/4+2*now.unconfirmed), 0, (room-writing)/2-margin)
	}
	// What is left in the end is lost, so the margin goes as the input runs out.
	typical := s.profile.typical()
	margin = min(margin, s.backlog*g.charge(&typical, s.profile)/3+now.flow*jitter+doubt/3)
	if g.shape == bucket {
		margin += (1 - s.share) * now.capacity
	}
	return need + writing + clamp(margin, 0, room) - now.level()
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
		wait = max(now.renewal(s.ledger, short)-s.now, guard/10)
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
	if g.certain() || g.shape == bucket && g.fits[g.rule].flow > g.rate()/3 {
		return at
	}
	interval := max(1, 2*g.charge(request, s.profile)/g.rate())
	return min(at, s.lastSend+interval*math.Pow(1.4, float64(g.probes)))
}

// blame returns how much the limit had to spare for a refused request beyond what it should
// have needed, and whether the limit can account for the refusal all the same.
func (g *gauge) blame(s *scene, request *tally) (spare float64, possible bool) {
	now := g.current(s)
	level := now.level() - g.rounding - now.flow*(s.now-g.anchor.at)
	charge := g.charge(request, s.profile)
	worst := max(charge, chargeSum.charge(g.dimension, request, 1)) + g.caution
	if countsOutput(g.dimension) && g.cost(chargeActual) < g.cost(g.rule)+plausible {
		writing, deviation := s.profile.writing(s.now)
		worst += writing*(1.2+3*s.profile.immaturity()) + 3*deviation
	}
	writing, _ := g.unwritten(s)
	return level - charge - writing, level < worst
}

// beware takes the blame for a refusal.
func (g *gauge) beware(s *scene, spare float64) {
	g.probes++
	g.wariness = min(2, 1.5*g.wariness)
	if spare > 0 && g.rule != chargeActual && countsOutput(g.dimension) && g.cost(chargeActual) < g.cost(g.rule)+plausible {
		// The counter had room, so what is being written must count.
		g.fits[chargeActual].misfit -= plausible
		g.choose()
		writing, _ := g.unwritten(s)
		spare -= writing
	}
	if spare > 0 {
		g.caution = max(g.caution, spare+s.profile.expectedOutput())
	}
}

// relax takes an answer. Caution is gone by the time that the limit's worth has been answered.
func (g *gauge) relax(p *profile) {
	g.wariness = max(0.3, 0.998*g.wariness)
	if g.caution > 0 {
		g.caution *= clamp(1-3*(p.estimate.mean+p.output.mean)/g.capacity(), 0.5, 0.98)
	}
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
