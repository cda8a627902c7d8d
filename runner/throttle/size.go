package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

const (
	// Before the first answer, one request may be in flight for each blindSeconds of the time-out, up to blindPool.
	// A hosted model may just be slow, so that number doubles every blindDoubling seconds, up to blindGrowth times.
	blindSeconds  = 3
	blindPool     = 100
	blindDoubling = 5
	blindGrowth   = 128
	// modestPool is the start where even that is too bold: a small server, a shared quota, or packs of embeddings.
	modestPool = 4

	// No client handles more than fastestClient requests a second, so beyond busyPool
	// and the pool that sustains that rate, requests would only wait for the CPU.
	fastestClient = 20_000
	busyPool      = 96
	instant       = 0.25 // seconds; with slower answers the CPU is not what binds

	// poolSlack covers the swings of latency around its mean.
	poolSlack = 1.5
)

// openingSize returns the pool for a server that is not known at all.
func (c Config) openingSize(embed bool) float64 {
	if c.SelfHosted || embed || c.Share < 1 && c.Ceilings == (planner.Limits{}) {
		return modestPool
	}
	return clamp(c.Timeout.Seconds()/blindSeconds, modestPool, blindPool)
}

// poolSize returns the most requests in flight, and whether it is the search for the server's size that says so.
func (t *Throttle) poolSize() (size int, searched bool) {
	most := t.crowd.size
	switch {
	case t.profile.answers == 0:
		most = t.blindSize()
	case t.trusted():
		most = math.Inf(1)
	case t.crowd.untroubled() && t.crowd.slowdown < 1.2:
		most = max(most, t.blindSize())
	}
	other := float64(largestPool)
	if t.profile.answers > 0 && t.course.stated && t.course.plan.Binding != "" {
		latency := duration(t.profile.expectedLatency())
		steady := float64(planner.Concurrency(t.course.plan.RequestsPerMinute, latency))
		burst := float64(planner.Concurrency(t.burstPace()*minute, latency))
		other = poolSlack*steady + min(t.course.burst, burst) + 2
	} else if t.profile.embed {
		other = max(2, tokensInFlight/max(1, t.profile.estimate.mean))
	}
	if t.profile.answers > 0 && t.crowd.latency.mean < instant {
		other = min(other, max(busyPool, fastestClient*min(t.crowd.calmest, t.crowd.latency.mean)))
	}
	if t.config.MaxConcurrency > 0 {
		other = min(other, float64(t.config.MaxConcurrency))
	}
	return int(clamp(min(most, other), 1, largestPool)), most <= other
}

// trusted reports whether a stated quota is all that bounds the pool, the server having shown no sign of being full.
func (t *Throttle) trusted() bool {
	return t.course.stated && !t.config.SelfHosted && t.crowd.untroubled()
}

// blindSize returns the pool until the first answer.
func (t *Throttle) blindSize() float64 {
	switch {
	case t.config.SelfHosted || t.profile.embed || t.crowd.cutAt > 0:
		return t.crowd.size
	case t.trusted():
		return largestPool
	}
	return t.config.openingSize(false) * min(blindGrowth, math.Exp2((t.now-t.profile.busySince)/blindDoubling))
}
