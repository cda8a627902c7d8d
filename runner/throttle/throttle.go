// Package throttle decides when the next request may go to one model at one endpoint.
//
// A Throttle has no goroutine and no clock, and must be called from one goroutine.
package throttle

import (
	"cmp"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/batchllm/batchllm/planner"
)

// Config holds what is known before the first request. The zero value learns everything.
type Config struct {
	// Ceilings hold over any rolling minute, unless the provider reports a limit that is no higher.
	Ceilings planner.Limits
	// Share is the part of the provider's quota to use. Zero means all of it.
	Share float64
	// MaxConcurrency caps the requests in flight. Zero means no cap.
	MaxConcurrency int
	// Timeout is the deadline of one attempt, which a server's queue must stay well within.
	Timeout time.Duration
	// CacheReadsFree says that the provider does not count cached input against its limits.
	CacheReadsFree bool
	// SelfHosted says that the server probably has few slots.
	SelfHosted bool
}

// A Wait says why Admit refused, and when to ask again.
type Wait struct {
	// For is 0 when only a Settle can help.
	For time.Duration
	// Reason is a few words for a progress bar.
	Reason string
}

// State is what a Throttle knows, for telling the user.
type State struct {
	// Limits are in force, after Share and Ceilings. Learned are as the provider reports them or was found to enforce them.
	Limits, Learned planner.Limits
	// Load is the mean request as it is charged.
	Load planner.Load
	Plan planner.Plan
	// Concurrency is the size of the pool. Slots is what the server was found to work on at once, or 0.
	Concurrency, InFlight, Slots int
	// Used is the share of the binding limit that was taken since the start, at most 1.
	Used float64
	// BurstSeconds is how many seconds' worth of the binding limit may be sent at once.
	BurstSeconds float64
	// CapCharged says that the output cap is charged in full, and CapAdded that it comes on top of the input.
	CapCharged, CapAdded bool
	PausedUntil          time.Time
}

// A Permit lets one request go. It must be settled exactly once.
type Permit struct{ sent time.Time }

// A Throttle paces the requests to one model at one endpoint.
type Throttle struct {
	size, inFlight int
	slots          *semaphore.Weighted
	pausedUntil    time.Time
}

// New returns a Throttle that has sent nothing.
func New(config Config) *Throttle {
	size := cmp.Or(config.MaxConcurrency, 64)
	return &Throttle{size: size, slots: semaphore.NewWeighted(int64(size))}
}

// Admit returns a permit, or nil and the reason to wait. It takes nothing when it refuses.
func (t *Throttle) Admit(now time.Time, _ Demand, _ Backlog) (*Permit, Wait) {
	if now.Before(t.pausedUntil) {
		return nil, Wait{t.pausedUntil.Sub(now), "pause after a 429"}
	}
	if !t.slots.TryAcquire(1) {
		return nil, Wait{Reason: "replies"}
	}
	t.inFlight++
	return &Permit{now}, Wait{}
}

// Settle ends a permit and learns from its outcome.
func (t *Throttle) Settle(now time.Time, permit *Permit, outcome Outcome) {
	t.slots.Release(1)
	t.inFlight--
	if outcome.Ending == Throttled && !permit.sent.Before(t.pausedUntil) {
		t.pausedUntil = now.Add(cmp.Or(outcome.RetryAfter, time.Second))
	}
}

// PackTokens returns the most estimated tokens that the next embedding pack should hold, or 0 for any number.
func (t *Throttle) PackTokens(time.Time, Backlog) int { return 0 }

// State reports what is known at this moment.
func (t *Throttle) State(time.Time) State {
	return State{Concurrency: t.size, InFlight: t.inFlight, PausedUntil: t.pausedUntil}
}
