package throttle

import "math"

const (
	// troubled is the share of recent requests that must be turned away before it means a full server, and not a flaky one.
	troubled      = 0.45
	troubleMemory = 10
)

// overflow is what a crowd knows of the requests that were turned away.
type overflow struct {
	trouble     float64 // their share of recent requests
	lastTrouble int     // the number of the newest
	// The pool was cut at cutAt. Until an answer shows that this helped, uncut is its size before.
	cutAt, uncut float64

	// peak is the most in flight with a request that was answered, and lowest the fewest with one that got a 503.
	peak, lowest float64
	// The last peakRefusals episodes of 429s all began with about refusedAt in flight.
	refusedAt    float64
	peakRefusals int
}

// flaky reports whether the server has turned requests away while it plainly had room.
func (o *overflow) flaky() bool { return o.lowest > 0 && o.peak > 1.2*o.lowest+2 }

// turnAway takes a request that the server had no room or no time for, with inFlight others still out.
// Exploring says that the pool is being grown to find the server's size.
func (c *crowd) turnAway(now float64, permit *Permit, inFlight float64, timedOut, exploring bool) {
	weight := 1.0
	if !timedOut {
		c.lowest = lower(c.lowest, permit.company+1)
	}
	if exploring && !timedOut && !c.flaky() && permit.company+1 >= c.peak && c.peak > 0 {
		weight = 2 // it has never answered with more in flight
	}
	// Failures come back long before answers, so their share is taken among the requests in order of sending.
	c.trouble = c.trouble*math.Pow(1-1.0/troubleMemory, float64(max(1, permit.number-c.lastTrouble))) + weight/troubleMemory
	c.lastTrouble = max(c.lastTrouble, permit.number)
	switch {
	case c.trouble < troubled:
		if !timedOut && !c.searching && c.cutAt > 0 && !c.flaky() && permit.company+1 >= c.size {
			c.size = max(1, c.size-1) // the last cut fell just short
		}
	case timedOut:
		if permit.sent > c.cutAt {
			c.cutAt, c.size, c.rest = now, max(1, min(c.size, permit.company)/2), 0
		}
	case permit.company >= max(1, c.company.mean/3):
		c.fill(now, inFlight)
	case c.uncut > 0:
		// Turned away with few others in flight: that is an outage, and no reason to come back slowly.
		c.size, c.uncut, c.cutAt, c.searching = c.uncut, 0, 0, true
	}
}

// refusesAtPeak takes a 429 that no header explains, and reports whether it is a limit on concurrency: whether
// such refusals, of which fresh begins an episode, keep coming when more are in flight than were ever answered.
func (c *crowd) refusesAtPeak(now float64, permit *Permit, fresh bool) bool {
	// The server's count differs from ours by those that are on their way, for as long as this refusal was.
	blur := 1 + 2*math.Sqrt(permit.company*(now-permit.sent)/max(c.latency.mean, now-permit.sent, 1e-6))
	if permit.company < max(1, c.peak-blur-1) || c.peak == 0 || math.Abs(permit.company-c.refusedAt) > blur {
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
