package throttle

import "math"

const (
	// The pool grows until requests take queued times as long as they did, and then keeps headroom times the server's slots.
	queued   = 1.7
	headroom = 2
	// growth is the slots added for each answer while the search goes on.
	growth = 3
	// Work is counted in output tokens. An input token is worth inputWork of one, and a request requestWork.
	inputWork   = 0.02
	requestWork = 10
	// troubled is the share of recent requests that must be turned away before it means a full server, and not a flaky one.
	troubled      = 0.45
	troubleMemory = 10
)

// A crowd searches for the concurrency that fills a server. It grows until latency for each unit of work
// rises or the server turns requests away, steps back, and tries again at ever longer intervals.
type crowd struct {
	timeout float64
	size    float64
	slots   float64 // what the server was found to work on at once, or 0

	latency, work, company average // of recent answers; company is the requests in flight when they were sent
	baseline               float64 // the least latency for each unit of work since the search began
	slowdown               float64 // the latency for each unit of work, over the baseline
	calmest                float64 // the least mean latency ever

	searching bool
	from      float64 // the size at which a repeated search began, or 0
	rest      float64 // answers until the next search
	failures  float64 // searches in a row that found nothing

	trouble     float64
	lastTrouble int
	uncut       float64 // the size before the present trouble, or 0
	cutAt       float64

	peak         float64 // the most in flight with a request that was answered
	refusedAt    float64 // the others in flight at recent 429s
	peakRefusals int
}

func newCrowd(size, timeout float64) crowd {
	return crowd{size: size, timeout: timeout, searching: true, baseline: math.Inf(1), calmest: math.Inf(1)}
}

// answer takes an answered request. Pressed says that the pool is what holds requests back,
// and tolerated is the latency below which a queue is no reason to stop.
func (c *crowd) answer(permit *Permit, latency, work float64, pressed bool, tolerated float64) {
	if permit.sent > c.cutAt {
		c.uncut = 0
	}
	c.peak = max(c.peak, permit.company+1)
	memory := clamp(c.size/4, 6, 200)
	if c.work.count == 0 && c.untroubled() { // even a single slot would work off so many in a small part of the time-out
		c.size = max(c.size, min(c.timeout/20/latency, blindPool))
	}
	if c.work.count > 0 {
		latency = min(latency, outlier*max(1e-3, c.latency.mean, work*c.latency.mean/c.work.mean))
	}
	c.latency.add(latency, memory)
	c.work.add(work, memory)
	c.company.add(permit.company+1, memory)
	effort := max(c.latency.mean, 1e-6) / c.work.mean
	if c.work.count >= min(4, c.size/2) {
		c.baseline, c.calmest = min(c.baseline, effort), min(c.calmest, c.latency.mean)
	}

	switch c.slowdown = effort / c.baseline; {
	case c.searching && c.slowdown > queued && c.latency.mean > tolerated:
		c.settle(c.company.mean / c.slowdown)
	case c.searching && pressed:
		c.grow(c.slowdown)
	case !c.searching && pressed && c.latency.mean < c.timeout/4:
		if c.rest--; c.rest <= 0 {
			if c.failures++; c.size > 1.15*c.from {
				c.failures = 0
			}
			c.searching, c.from, c.baseline = true, c.size, effort
		}
	}
}

// untroubled reports whether the server has yet to show any sign of being full.
func (c *crowd) untroubled() bool { return c.searching && c.from == 0 && c.cutAt == 0 }

// grow runs at most a step ahead of the concurrency that answers have vouched for.
func (c *crowd) grow(slowdown float64) {
	step := 1.0 + growth
	if c.from > 0 {
		step = 2.2
	}
	step = clamp(c.timeout/2*max(1, slowdown)/c.latency.mean, 1.3, step)
	c.size = max(c.size, min(c.size+growth, step*c.company.mean/max(1, slowdown)+1))
}

// settle ends a search at a queue.
func (c *crowd) settle(slots float64) {
	if c.from > 0 && slots < 1.15*c.from {
		c.size = c.from
	} else {
		c.slots, c.size = max(1, slots), max(2, math.Ceil(headroom*slots))
	}
	c.pause(2*c.company.mean + 20)
}

func (c *crowd) pause(answers float64) {
	c.searching, c.rest = false, answers*math.Pow(3, min(c.failures+min(1, c.from), 5))
}

// turnAway takes a request that the server had no room or no time for, with inFlight others still out.
func (c *crowd) turnAway(now float64, permit *Permit, inFlight float64, timedOut bool) {
	// Failures come back long before answers, so their share is taken among the requests in order of sending.
	c.trouble = c.trouble*math.Pow(1-1.0/troubleMemory, float64(max(1, permit.number-c.lastTrouble))) + 1.0/troubleMemory
	c.lastTrouble = max(c.lastTrouble, permit.number)
	switch {
	case c.trouble < troubled:
	case !timedOut && permit.company < max(1, c.company.mean/3):
		// Turned away with few others in flight: that is an outage, and no reason to come back slowly.
		if c.uncut > 0 {
			c.size, c.uncut, c.cutAt, c.searching = c.uncut, 0, 0, true
		}
	case permit.sent > c.cutAt && timedOut:
		c.cutAt, c.size, c.rest = now, max(1, min(c.size, permit.company)/2), 0
	case permit.sent > c.cutAt:
		c.fill(now, inFlight)
	}
}

// refusesAtPeak takes a 429 that no header explains, and reports whether it is a limit on concurrency: whether
// such refusals, of which fresh begins an episode, keep coming when more are in flight than were ever answered.
func (c *crowd) refusesAtPeak(now float64, permit *Permit, fresh bool) bool {
	if permit.company < 0.95*c.peak-1 || c.peak == 0 || math.Abs(permit.company-c.refusedAt) > 1+c.refusedAt/50 {
		c.refusedAt, c.peakRefusals = permit.company, 0
	} else if fresh {
		c.peakRefusals++
	}
	if c.peakRefusals < 2 {
		return false
	}
	c.fill(now, min(c.peak, permit.company))
	return true
}

// fill notes that the server holds no more than so many requests.
func (c *crowd) fill(now, held float64) {
	if c.uncut == 0 {
		c.uncut = c.size
	}
	c.cutAt, c.size = now, max(1, min(c.size, held))
	c.pause(2*held + 100)
}
