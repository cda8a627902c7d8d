package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

// An outline is a limit's size and shape, as far as the headers give them away.
type outline struct {
	dimension planner.Dimension
	// limit is stated for each window of seconds, or 0. flag is the user's figure for a minute, if it is credible.
	limit, window, flag float64
	rounding            float64
	// seen is the most that the limit was seen to hold. Until an answer shows that, it is what was let in before a refusal.
	seen       float64
	seenAnswer bool
	refill     float64 // the flow that was found, for a bucket of no stated size

	shape       shape
	period      float64 // of a fixed or sliding window
	periodKnown bool
	probes      int // refusals so far, after which it is asked less often

	// A bucket holds what remains and what refills until its reset. That sum lay between lowest and highest.
	resets          bool
	lowest, highest float64
	longestReset    float64
	// A window's reset was lastReset at lastResetAt. It slides, whatever its resets suggest, once the counter has shown so.
	lastReset, lastResetAt float64
	slides                 bool
}

// rate returns the limit for each second.
func (o *outline) rate() float64 {
	switch {
	case o.limit > 0:
		return o.limit / o.window
	case o.flag > 0:
		return o.flag / minute
	}
	return max(max(o.seen, 1)/o.period, o.refill)
}

// capacity returns the most that the limit holds at once.
func (o *outline) capacity() float64 {
	held := max(o.seen, 1)
	switch {
	case o.limit == 0:
		return held
	case o.shape == bucket && o.resets:
		held = (o.lowest + o.highest) / 2
	case o.shape != bucket && o.periodKnown:
		held = o.rate() * o.period
	case !o.seenAnswer || o.shape != bucket && o.longestReset > o.window/2:
		held = o.limit
	}
	if held > 0.95*o.limit {
		return o.limit
	}
	return held
}

// certain reports whether the time at which the limit gives back is known, and need not be probed for.
func (o *outline) certain() bool { return o.resets || o.periodKnown }

// isBucket takes a reading's reset, known to within blur seconds, and reports whether the limit may still be a bucket.
func (o *outline) isBucket(remaining, reset, blur float64) bool {
	held := remaining + reset*o.rate()
	tolerance := 2*blur*o.rate() + o.rounding + 0.02*held
	// An overdrawn bucket shows 0, and a reset that is too long for it.
	if o.limit == 0 || remaining < o.rounding && (held > o.limit+tolerance || o.resets && held > o.highest) {
		return true
	}
	if !o.resets {
		o.resets, o.lowest, o.highest = true, held, held
	}
	o.lowest, o.highest = min(o.lowest, held), max(o.highest, held)
	return o.highest-o.lowest <= tolerance && o.highest <= o.limit+tolerance
}

// testWindow compares a reset with an earlier one: a fixed window's counts down, and a sliding one's stays.
func (o *outline) testWindow(at, reset, blur float64) {
	gap := at - o.lastResetAt
	if gap < 2*blur && o.lastReset > 0 {
		return
	}
	switch {
	case gap > o.lastReset-blur: // another window
	case math.Abs(reset+gap-o.lastReset) <= blur && !o.slides:
		o.shape = fixed
	case math.Abs(reset-o.lastReset) <= blur && reset <= minute+blur:
		o.shape = sliding
		o.period, o.periodKnown = math.Ceil(max(reset, o.lastReset)-blur/4), true
	}
	o.lastReset, o.lastResetAt = reset, at
}

// renew learns the period from two boundaries, which may have others between them.
func (o *outline) renew(previous, next float64) {
	gap := math.Round(next - previous)
	if math.Abs(gap-minute) <= 2 {
		gap = minute
	}
	if gap >= 1 && (gap <= o.period || o.longestReset > o.period) {
		o.period, o.periodKnown = gap, true
	}
}
