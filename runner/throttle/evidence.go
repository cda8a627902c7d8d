package throttle

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Demand is what a request is expected to take, as far as is known before it is sent.
type Demand struct {
	// InputTokens is the rough estimate of the whole prompt, which the throttle corrects by reported usage.
	InputTokens int
	// CachedTokens is the part of InputTokens that a warm prompt cache should hold.
	CachedTokens int
	// MaxTokens is the output cap that is sent, or 0.
	MaxTokens int
	// Embed marks a request that has no output.
	Embed bool
}

// A Backlog is the work that has yet to be admitted, the request at hand included.
type Backlog struct {
	Requests    int
	InputTokens int
}

// Unknown stands for a figure that a Reading lacks.
const Unknown = -1

// A Reading is what a reply said of one of the provider's limits, as of the moment its request was admitted.
type Reading struct {
	// Name tells apart two limits on one dimension, such as a project's and an organisation's.
	Name      string
	Dimension planner.Dimension
	// Window is the time that Limit covers, or 0 where the provider does not say.
	Window time.Duration
	// Limit and Remaining may be Unknown.
	Limit, Remaining float64
	// Rounding is the step to which Remaining is rounded, or 0.
	Rounding float64
	// Reset is the time until the limit is whole again, or Unknown. It counts from the
	// reply's arrival if ResetFromReply, as for a date, and otherwise from admission.
	Reset          time.Duration
	ResetFromReply bool
}

// An Ending is how an admitted request ended.
type Ending uint8

// The endings.
const (
	Answered   Ending = iota
	Throttled         // a 429
	Overloaded        // a 503 or 529: a full queue, or an outage
	TimedOut
	Failed    // any other error
	Abandoned // never sent, or cancelled: it teaches nothing
)

// An Outcome is what the throttle learns from a request.
type Outcome struct {
	Ending Ending
	// Usage is zero when the reply had none.
	Usage    record.Usage
	Readings []Reading
	// RetryAfter is the provider's own floor on the next attempt, or 0.
	RetryAfter time.Duration
}
