// Package quota models a provider's rate limits, for the simulator and for tests of the throttle.
//
// It has no clock. Every time is a duration since the account was opened, and must not go back.
// An Account is not safe for concurrent use.
package quota

import (
	"cmp"
	"time"

	"github.com/batchllm/batchllm/planner"
)

// Day is the Per of a daily limit.
const Day = 24 * time.Hour

// An Algorithm is a way to enforce a limit.
type Algorithm uint8

// The algorithms.
const (
	Bucket  Algorithm = iota // refills continuously
	Fixed                    // becomes whole at the end of each window
	Sliding                  // gives back each charge one window after it was made
)

func (a Algorithm) String() string { return [...]string{"bucket", "fixed", "sliding"}[a] }

// A Limit caps one dimension.
type Limit struct {
	Dimension planner.Dimension
	// Amount is the stated limit for each Per, which is a minute if zero.
	Amount    float64
	Per       time.Duration
	Algorithm Algorithm
	// Window is the time over which the limit is enforced, or Per if zero: 600 a minute
	// with a Window of one second lets through ten at once.
	Window time.Duration
	// Phase is the share of the first Fixed window that has passed at time zero.
	Phase float64
	// Spent is the share that is already used at time zero.
	Spent float64
	// Hidden limits are enforced but never reported.
	Hidden bool
	// Changes replace Amount, in order of time.
	Changes []Change
}

// A Change gives a Limit a new Amount.
type Change struct {
	At     time.Duration
	Amount float64
}

// A Neighbour is another program on the same key, which spends a share of every limit for a while.
type Neighbour struct {
	Share       float64
	From, Until time.Duration
}

// A Charge is a rule for the tokens that a request takes.
type Charge uint8

// The rules.
const (
	// Larger takes the larger of the estimate and the output cap, at admission.
	Larger Charge = iota
	// Sum takes the estimate and the output cap, at admission.
	Sum
	// Actual takes the true input at admission and the true output at the end. Until then
	// the output counts against later requests, though no Status shows it.
	Actual
)

func (c Charge) String() string { return [...]string{"larger", "sum", "actual"}[c] }

// Config describes an account. The zero value has no limits.
type Config struct {
	Limits    []Limit
	Charge    Charge
	Neighbour Neighbour
	// CacheReadsFree exempts cached input from the limits.
	CacheReadsFree bool
}

// A Request holds the token counts by which one request is charged.
type Request struct {
	// Estimate is the provider's guess at the input from its length. Zero means InputTokens.
	Estimate int
	// InputTokens is the whole prompt, CachedTokens included.
	InputTokens, CachedTokens int
	OutputTokens              int
	// MaxTokens is the output cap, or 0.
	MaxTokens int
}

// A Refusal says which limit holds a request back the longest.
type Refusal struct {
	// Limit has the Amount now in force, and Per and Window filled in.
	Limit Limit
	// Requested is what the request needs of that limit, and Capacity the most that it ever holds.
	Requested, Capacity float64
	// Wait is the time until the request fits, if nobody else spends.
	Wait time.Duration
}

// TooLarge reports whether the request would not fit even if nothing were spent.
func (r *Refusal) TooLarge() bool { return r.Requested > r.Capacity+tolerance }

// A Status is what the headers say of one limit.
type Status struct {
	Dimension planner.Dimension
	// Limit is the stated amount for each Per.
	Limit     float64
	Per       time.Duration
	Remaining float64
	// Reset is the time until nothing is spent.
	Reset time.Duration
}

// An Account enforces a Config.
type Account struct {
	config Config
	meters []*meter
}

// New opens an account at time zero.
func New(config Config) *Account {
	account := &Account{config: config}
	for _, limit := range config.Limits {
		account.meters = append(account.meters, newMeter(limit, config.Neighbour))
	}
	return account
}

// Admit charges a request and returns nil, or refuses it. A refused request still
// counts as a request where there is room. Each admitted request needs one call of Finish.
func (a *Account) Admit(now time.Duration, request Request) *Refusal {
	refusal := a.check(now, request)
	if refusal == nil {
		a.take(request)
	} else {
		a.Reject(now)
	}
	return refusal
}

// Reject counts a request that failed before any work was done, such as an invalid one.
func (a *Account) Reject(now time.Duration) {
	for _, m := range a.meters {
		if m.advance(now); m.Dimension == planner.Requests && m.wait(1) > 0 {
			return
		}
	}
	for _, m := range a.meters {
		if m.Dimension == planner.Requests {
			m.spend(1)
		}
	}
}

// Finish ends an admitted request, however it went, and charges its output if that is due now.
func (a *Account) Finish(now time.Duration, request Request) {
	for _, m := range a.meters {
		m.advance(now)
		_, later := a.charge(m.Dimension, request)
		m.writing -= later
		m.spend(later)
	}
}

// Status reports the limits that are not hidden. Providers report the moment just after Admit.
func (a *Account) Status(now time.Duration) []Status {
	statuses := make([]Status, 0, len(a.meters))
	for _, m := range a.meters {
		if m.advance(now); !m.Hidden {
			statuses = append(statuses, Status{m.Dimension, m.Amount, m.Per, max(0, m.capacity()-m.used), m.untilFreed(m.used)})
		}
	}
	return statuses
}

func (a *Account) check(now time.Duration, request Request) *Refusal {
	var longest *Refusal
	for _, m := range a.meters {
		m.advance(now)
		first, _ := a.charge(m.Dimension, request)
		wait := m.wait(first)
		if wait == 0 {
			continue
		}
		refusal := &Refusal{Limit: m.Limit, Requested: first, Capacity: m.capacity(), Wait: wait}
		if longest == nil || !longest.TooLarge() && (wait > longest.Wait || refusal.TooLarge()) {
			longest = refusal
		}
	}
	return longest
}

func (a *Account) take(request Request) {
	for _, m := range a.meters {
		first, later := a.charge(m.Dimension, request)
		m.spend(first)
		m.writing += later
	}
}

// charge returns what a request takes from a dimension at its admission and at its end.
func (a *Account) charge(dimension planner.Dimension, request Request) (first, later float64) {
	input, output := cmp.Or(request.Estimate, request.InputTokens), request.MaxTokens
	if a.config.Charge == Actual {
		input, output, later = request.InputTokens, 0, float64(request.OutputTokens)
	}
	if a.config.CacheReadsFree {
		input = max(0, input-request.CachedTokens)
	}
	switch {
	case dimension == planner.Requests:
		return 1, 0
	case dimension == planner.InputTokens:
		return float64(input), 0
	case dimension == planner.OutputTokens:
		return float64(output), later
	case a.config.Charge == Larger:
		return float64(max(input, output)), 0
	}
	return float64(input + output), later
}
