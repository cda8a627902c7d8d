package throttle

import "math"

const (
	// The pool grows until requests take queued times as long as they did, and then keeps headroom times the server's slots.
	// Up to calm times as long, there is no sign of a queue at all.
	calm     = 1.2
	queued   = 1.7
	headroom = 2
	// growth is the slots added for each answer while the search goes on.
	growth = 3
	// Work is counted in output tokens. An input token is worth inputWork of one, and a request requestWork.
	inputWork   = 0.02
	requestWork = 10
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

	overflow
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
			c.wake(effort)
		}
	}
}

// wake ends a rest with a new search.
func (c *crowd) wake(effort float64) {
	if c.cutAt > 0 && c.slots == 0 && c.slowdown > 1.4 {
		// The server that turned requests away has since shown a queue, so a search would find only more refusals.
		c.slots, c.failures = max(1, c.company.mean/c.slowdown), 3
		c.from, c.size = c.size, math.Ceil(0.9*c.size)
		c.pause(c.size)
		return
	}
	if c.failures++; c.size > 1.15*c.from {
		c.failures = 0
	}
	c.searching, c.from, c.baseline = true, c.size, effort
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
