package throttle

import (
	"time"

	"github.com/batchllm/batchllm/planner"
)

// State is what a Throttle knows, for telling the user.
type State struct {
	// Limits are in force, after Share and Ceilings. Learned are as the provider reports them or was found to enforce them.
	Limits, Learned planner.Limits
	// Load is the mean request as it is charged.
	Load planner.Load
	Plan planner.Plan
	// Concurrency is the size of the pool. Slots is what the server was found to work on at once, or 0.
	Concurrency, InFlight, Slots int
	// Lost counts the requests in flight that much later ones have overtaken, and that hold no slot.
	Lost int
	// Used is the share of the binding limit that was taken since the start, at most 1.
	Used float64
	// BurstSeconds is how many seconds' worth of the binding limit may be sent at once.
	BurstSeconds float64
	// Windowed says that the binding limit gives a burst back all at once, and not steadily like a bucket.
	Windowed bool
	// CapCharged says that the output cap is charged in full, and CapAdded that it comes on top of the input.
	CapCharged, CapAdded bool
	// PausedUntil is zero unless sending has stopped after a 429.
	PausedUntil time.Time
}

// State reports what is known at this moment.
func (t *Throttle) State(now time.Time) State {
	t.course.stale = true
	t.advance(now)
	c := &t.course
	state := State{
		Limits: c.limits, Learned: c.learned, Load: c.load, Plan: c.plan,
		InFlight: t.out(), Lost: t.flight.lost, Slots: int(t.crowd.slots + 0.5),
	}
	state.Concurrency, _ = t.poolSize()
	if rate := c.plan.RequestsPerMinute / minute; rate > 0 {
		state.Used = min(1, t.ledger.total.requests/(rate*max(t.now-t.firstSend, 1e-9)))
		if c.stated {
			state.BurstSeconds = c.burst / rate
		}
	}
	for _, g := range t.gauges {
		state.Windowed = state.Windowed || g.dimension == c.plan.Binding && g.shape != bucket && g.perMinute() > 0
		if countsOutput(g.dimension) && !g.mayCountWriting() && t.profile.cap.mean > 0 {
			state.CapCharged, state.CapAdded = true, g.rule == chargeSum
		}
	}
	if t.pause.until > t.now {
		state.PausedUntil = t.start.Add(duration(t.pause.until))
	}
	return state
}
