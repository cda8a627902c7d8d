package forecast

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Job is the work that one model has yet to do. A figure that is not known is zero.
type Job struct {
	Kind record.Kind
	// Requests is fewer than Items where texts are packed.
	Items, Requests int
	// Each is the mean item.
	Each Item
	// Long is the part that pays Price's surcharge. Where it is zero, the mean item decides for all.
	Long Long
	// LargestBound is the most that any one item's input can be billed as.
	LargestBound int
	// MaxOutputTokens is the model's own bound on an answer.
	MaxOutputTokens int

	Price *planner.Price
	Route record.Route
	// Provider decides what is assumed of limits that were neither given nor measured.
	Provider string

	// Ceilings and Concurrency are those of each of the Endpoints.
	Ceilings    planner.Limits
	Concurrency int
	Endpoints   int
	// Share is the part of the provider's quota to use. Zero means all of it.
	Share float64

	Stated Stated
	// Earlier holds what the job's earlier runs measured, the newest last.
	Earlier []Lane
}

// An Item holds the tokens of the mean item, as far as they can be told without sending it.
type Item struct {
	// Estimated is the rough estimate of the input, and Shared the part of it that a prompt cache will hold.
	Estimated, Shared float64
	// Counted is the input by a real tokenizer, which is the model's own if Exact.
	Counted float64
	Exact   bool
	// Bound is the most that the input can be billed as.
	Bound float64
	// Cap is the mean output cap of the items that have one. Uncapped is the share, up to 1, that have none.
	Cap, Uncapped float64
}

// MeanCap spreads the caps over all the items, capped or not.
func (i Item) MeanCap() float64 { return i.Cap * (1 - i.Uncapped) }

// Long holds the shares, up to 1, of the items and of their input that are long prompts.
type Long struct{ Items, Input float64 }

// Stated holds figures that the user gave, which beat all others.
type Stated struct {
	// Tokens is all the tokens of one item, of which OutputTokens are output.
	Tokens, OutputTokens float64
	Latency              time.Duration
	RequestsPerDay       float64
}

// A Lane is what one run measured of one model at one endpoint.
type Lane struct {
	Endpoint string
	// Items got a billed answer, by either route, and Usage is theirs.
	Items int
	Usage record.Usage
	// Answers counts the live requests that were answered. EstimatedTokens is the sum of theirs.
	Answers, EstimatedTokens int

	// Learned are the provider's own limits, of which Burst can be spent at once. If they are Windowed, it comes back at once too.
	Learned  planner.Limits
	Burst    time.Duration
	Windowed bool
	// Cap is the token limit's rule, and ChargeFactor what it really took for each token due by that rule.
	ChargeFactor float64
	Cap          CapRule
	// Capped says that the requests had output caps.
	Capped bool
	// PeakPerMinute is the pace of answers at its best. Full says that the server could go no faster.
	PeakPerMinute    float64
	Full             bool
	Latency, Slowest time.Duration
	LongestOutput    int
}

// A CapRule says how a token limit counts a request's output cap.
type CapRule uint8

// The rules.
const (
	CapIgnored CapRule = iota // only real tokens count
	CapAtLeast                // a request counts as no less than its cap
	CapAdded                  // the cap counts in place of the output
)

// Charge returns what a request takes from the token limit.
func (rule CapRule) Charge(input, output, outputCap float64) float64 {
	switch rule {
	case CapAtLeast:
		return max(input+output, outputCap)
	case CapAdded:
		return input + max(output, outputCap)
	default:
		return input + output
	}
}
