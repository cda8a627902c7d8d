package throttle

import "math"

const (
	// insuranceSeconds of refill stay in a bucket against surprises. That loses nothing while the bucket is not full.
	insuranceSeconds = 2
	// A gauge's wariness stays between these.
	leastWariness, mostWariness = 0.3, 2
	// Refusals may overrule the counter on the charging rule mostConversions times. After that they have another cause.
	mostConversions = 3
)

// unwritten returns the output that is still to be charged, and its standard deviation.
func (g *gauge) unwritten(s *scene) (tokens, deviation float64) {
	if g.rule != chargeActual || !countsOutput(g.dimension) || s.silent() {
		return 0, 0
	}
	return s.profile.writing(s.now)
}

// mayCountWriting reports whether it is still possible that output counts while it is being written.
func (g *gauge) mayCountWriting() bool {
	return countsOutput(g.dimension) && (g.rule == chargeActual || g.conversions < mostConversions && g.cost(chargeActual) < g.cost(g.rule)+plausible)
}

// shortfall returns how much more the limit must give back before a request may go.
// One that is larger than the limit may go when nothing is spent.
func (g *gauge) shortfall(s *scene, now *shadow, request *tally) float64 {
	writing, deviation := g.unwritten(s)
	need := min(g.charge(request, &s.profile), now.capacity)
	room := now.capacity - need

	doubt := g.doubt(now, deviation)
	margin := doubt + g.caution
	if g.shape == bucket {
		margin += g.insurance(s, now, room-writing-margin)
	}
	// What is left in the end is lost, so the margin goes as the input runs out.
	typical := s.profile.typical()
	margin = min(margin, (s.backlog*g.charge(&typical, &s.profile)+doubt)/3+now.flow*jitter)
	if g.shape == bucket {
		margin += (1 - s.share) * now.capacity
	}
	return need + writing + clamp(margin, 0, room) - now.level()
}

// doubt returns how far the shadow may be wrong, given the deviation of the output being written.
func (g *gauge) doubt(now *shadow, deviation float64) float64 {
	doubt := 2*math.Sqrt(max(0, g.fits[g.rule].scaleVariance))*now.unconfirmed + 1.5*deviation
	if g.rounding > 1 {
		doubt += g.rounding / 2
	}
	return doubt * g.wariness
}

// insurance returns what to leave in a bucket that has so much room to spare.
func (g *gauge) insurance(s *scene, now *shadow, room float64) float64 {
	alone := now.flow * (insuranceSeconds + s.profile.latency.mean/4) * max(1, g.wariness)
	// Others on the key see the same room and may take it too. Whoever sends most holds back most, so none starves.
	shared := clamp(4*(0.9-now.flow/g.rate()), 0, 1) * (g.rate()*insuranceSeconds/4 + 2*now.unconfirmed)
	return clamp(min(alone, room/3)+shared, 0, room/2)
}

// blame returns how much the limit had to spare for a refused request beyond what it should
// have needed, and whether the limit can account for the refusal all the same.
func (g *gauge) blame(s *scene, request *tally) (spare float64, possible bool) {
	now := g.current(s)
	level := now.level() - g.rounding - now.flow*(s.now-g.anchor.at)
	charge := g.charge(request, &s.profile)
	worst := max(charge, chargeSum.charge(g.dimension, request, 1)) + g.caution
	if g.mayCountWriting() {
		writing, deviation := s.profile.writing(s.now)
		worst += writing*(1.2+3*s.profile.immaturity()) + 3*deviation
	}
	writing, _ := g.unwritten(s)
	return level - charge - writing, level < worst
}

// beware takes the blame for a refusal.
func (g *gauge) beware(s *scene, spare float64) {
	g.probes++
	g.wariness = min(mostWariness, 1.5*g.wariness)
	if spare > 0 && g.rule != chargeActual && g.mayCountWriting() {
		// The counter had room, so what is being written must count.
		g.conversions++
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
	g.wariness = max(leastWariness, 0.998*g.wariness)
	if g.caution > 0 {
		g.caution *= clamp(1-3*(p.estimate.mean+p.output.mean)/g.capacity(), 0.5, 0.98)
	}
}
