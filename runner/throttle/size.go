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

	// With a stated quota, a queue matters only when requests take toleratedShare of the time-out.
	toleratedShare = 0.25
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
	room, need := t.serverRoom(), t.usefulSize()
	if t.config.MaxConcurrency > 0 {
		need = min(need, float64(t.config.MaxConcurrency))
	}
	return int(clamp(min(room, need), 1, largestPool)), room <= need
}

// serverRoom returns how many requests the server is trusted with at once.
func (t *Throttle) serverRoom() float64 {
	switch {
	case t.profile.answers == 0:
		return t.blindSize()
	case t.trusted():
		return math.Inf(1)
	case t.crowd.untroubled() && t.crowd.slowdown < calm:
		return max(t.crowd.size, t.blindSize())
	}
	return t.crowd.size
}

// usefulSize returns the pool beyond which the job would go no faster: by Little's law, the
// requests in flight at the steady rate, and on top of those the opening burst.
func (t *Throttle) usefulSize() float64 {
	size := float64(largestPool)
	if t.profile.answers > 0 && t.course.stated && t.course.plan.Binding != "" {
		latency := duration(t.profile.expectedLatency())
		steady := float64(planner.Concurrency(t.course.plan.RequestsPerMinute, latency))
		burst := float64(planner.Concurrency(t.burstPace()*minute, latency))
		size = poolSlack*steady + min(t.course.burst, burst) + 2
	} else if t.profile.embed {
		size = max(2, tokensInFlight/max(1, t.profile.estimate.mean))
	}
	if t.profile.answers > 0 && t.crowd.latency.mean < instant {
		size = min(size, max(busyPool, fastestClient*min(t.crowd.calmest, t.crowd.latency.mean)))
	}
	return size
}

// tellCrowd passes an answer, which is still counted as in flight, to the search for the server's size.
func (t *Throttle) tellCrowd(permit *Permit, latency, output float64) {
	size, searched := t.poolSize()
	tolerated := 0.0
	if t.trusted() {
		tolerated = toleratedShare * t.config.Timeout.Seconds()
	}
	if t.profile.answers == 0 || t.trusted() { // the search goes on from wherever the pool has got to without it
		t.crowd.size = max(t.crowd.size, t.profile.inFlight)
	}
	pressed := searched && t.profile.inFlight >= float64(size)/2
	t.crowd.answer(permit, latency, requestWork+output+inputWork*permit.estimate, pressed, tolerated)
}

// trusted reports whether a stated quota is all that bounds the pool, the server having shown no sign of being full.
func (t *Throttle) trusted() bool {
	return t.course.stated && !t.config.SelfHosted && t.crowd.untroubled()
}

// blindSize returns the pool for a server whose answers have shown nothing yet.
func (t *Throttle) blindSize() float64 {
	switch {
	case t.config.SelfHosted || t.profile.embed || t.crowd.cutAt > 0:
		return t.crowd.size
	case t.trusted():
		return largestPool
	}
	return t.config.openingSize(false) * min(blindGrowth, math.Exp2((t.now-t.profile.busySince)/blindDoubling))
}
