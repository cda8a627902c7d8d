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
	seen                float64 // the most that the limit was seen to hold

	shape       shape
	period      float64 // of a fixed or sliding window
	periodKnown bool
	probes      int // sent in vain while the period was not known

	// A bucket holds what remains and what refills until its reset. That sum lay between lowest and highest.
	resets          bool
	lowest, highest float64
	longestReset    float64
}

// rate returns the limit for each second.
func (o *outline) rate() float64 {
	switch {
	case o.limit > 0:
		return o.limit / o.window
	case o.flag > 0:
		return o.flag / minute
	}
	return max(o.seen, 1) / o.period
}

// capacity returns the most that the limit holds at once.
func (o *outline) capacity() float64 {
	held := max(o.seen, 1)
	switch {
	case o.limit == 0:
		return held
	case o.shape == bucket && o.resets:
		held = max(held, (o.lowest+o.highest)/2)
	case o.shape != bucket && o.periodKnown:
		held = max(held, o.rate()*o.period)
	case o.shape != bucket && o.longestReset > o.window/2:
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
	o.longestReset = max(o.longestReset, reset)
	if o.limit == 0 {
		return o.shape == bucket
	}
	held := remaining + reset*o.rate()
	if !o.resets {
		o.lowest, o.highest = held, held
	}
	if o.lowest = min(o.lowest, held); remaining >= o.rounding { // an overdrawn bucket shows 0
		o.highest = max(o.highest, held)
	}
	tolerance := 2*blur*o.rate() + o.rounding + 0.02*o.lowest
	return o.highest-o.lowest <= tolerance && (o.highest <= o.limit+tolerance || remaining < o.rounding)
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
