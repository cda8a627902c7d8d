package planner

import (
	"math"
	"time"
)

// Work is a number of like requests, and what holds them back.
type Work struct {
	Requests int
	Load     Load
	Limits   Limits
	// Burst is how much of a limit can be spent at once: a minute for a full
	// bucket, a second where the limit is enforced by the second.
	Burst time.Duration
	// Rolling says that the limit is a count over the last Burst, so that what
	// is spent at once comes back at once, where a bucket refills steadily.
	Rolling bool
	// MaxConcurrency is the most requests in flight. Zero means as many as it takes.
	MaxConcurrency int
	// Slowest is the longest latency among a few hundred answers. Zero means Load.Latency.
	Slowest time.Duration
	// RequestsPerDay is a quota that is renewed every 24 hours. Zero means none.
	RequestsPerDay float64
}

// Time returns how long the work takes: an opening burst, the rest at the steady
// rate, and the wait for the last answers. With no limit, concurrency sets the rate.
func Time(work Work) time.Duration {
	if work.Requests <= 0 {
		return 0
	}
	requests := float64(work.Requests)
	seconds := work.seconds(requests)
	if days := Days(work.Requests, work.RequestsPerDay); days > 1 {
		earlier := float64(days - 1)
		lastDay := max(1, requests-earlier*work.RequestsPerDay)
		seconds = max(seconds, earlier*(24*time.Hour).Seconds()+work.seconds(lastDay))
	}
	return Seconds(seconds)
}

func (w Work) seconds(requests float64) float64 {
	latency := w.Load.Latency.Seconds()
	sending, inFlight := 0.0, requests
	if plan := Sustain(w.Limits, w.Load); plan.Binding != "" {
		// With no burst at all, the first request still waits for nothing.
		interval := 60 / plan.RequestsPerMinute
		sending = max(0, requests*interval-max(w.Burst.Seconds(), interval))
		if window := w.Burst.Seconds(); w.Rolling && window > 0 {
			// The slack keeps a rounding error from adding a whole window.
			sending = math.Ceil(sending/window-1e-9) * window
		}
		if sending > 0 {
			inFlight = min(inFlight, float64(plan.Concurrency))
		}
	}
	if slots := float64(w.MaxConcurrency); slots > 0 {
		sending = max(sending, (requests-slots)/slots*latency)
		inFlight = min(inFlight, slots)
	}
	// The slowest of n answers grows about as log n: from the mean for one, to Slowest for a few hundred.
	const fewHundred = 300
	spread := max(0, w.Slowest.Seconds()-latency)
	return sending + latency + spread*min(1, math.Log(inFlight)/math.Log(fewHundred))
}

// Days returns the number of daily quotas that so many requests need. A quota of zero is no quota.
func Days(requests int, perDay float64) int {
	if perDay <= 0 {
		return 1
	}
	return int(min(max(1, math.Ceil(float64(requests)/perDay)), math.MaxInt32))
}

// Seconds converts seconds to a Duration, and gives the longest one rather than overflow.
func Seconds(seconds float64) time.Duration {
	if nanoseconds := math.Round(seconds * float64(time.Second)); nanoseconds < math.MaxInt64 {
		return time.Duration(nanoseconds)
	}
	return math.MaxInt64
}

// LeaveBatchAt returns the last safe moment to give up on a provider's batches and
// still finish by the deadline, given the time that the rest would take live and
// the time that a cancellation takes. It keeps a margin of a quarter of the live
// time and a minute more, for retries, collecting results and errors of forecast.
func LeaveBatchAt(deadline time.Time, live, cancel time.Duration) time.Time {
	margin := live/4 + time.Minute
	return deadline.Add(-live).Add(-cancel).Add(-margin)
}
