// Package planner is the arithmetic of a batch job: which limit binds, the
// rate that it allows, the concurrency that sustains that rate, and the time
// and money that follow. It reads no clock, file or network.
package planner

import (
	"math"
	"time"
)

// A Dimension is something that a provider counts.
type Dimension string

// The dimensions.
const (
	Requests     Dimension = "requests"
	Tokens       Dimension = "tokens"
	InputTokens  Dimension = "input_tokens"
	OutputTokens Dimension = "output_tokens"
)

// Dimensions lists them all, in the order in which a tie is settled.
var Dimensions = [...]Dimension{Requests, Tokens, InputTokens, OutputTokens}

// Limits are amounts per minute. Zero means no limit.
type Limits struct {
	RPM  float64 `json:"rpm,omitzero"`
	TPM  float64 `json:"tpm,omitzero"`
	ITPM float64 `json:"itpm,omitzero"`
	OTPM float64 `json:"otpm,omitzero"`
}

// Of returns the limit on one dimension.
func (l Limits) Of(dimension Dimension) float64 { return *l.field(dimension) }

// Set changes the limit on one dimension.
func (l *Limits) Set(dimension Dimension, perMinute float64) { *l.field(dimension) = perMinute }

func (l *Limits) field(dimension Dimension) *float64 {
	switch dimension {
	case Tokens:
		return &l.TPM
	case InputTokens:
		return &l.ITPM
	case OutputTokens:
		return &l.OTPM
	default:
		return &l.RPM
	}
}

// A Load is the average request.
type Load struct {
	// Tokens is what a request is charged against TPM. Zero means InputTokens plus OutputTokens.
	Tokens       float64
	InputTokens  float64
	OutputTokens float64
	Latency      time.Duration
}

// Of returns what a request takes from one dimension.
func (l Load) Of(dimension Dimension) float64 {
	switch dimension {
	case Tokens:
		if l.Tokens > 0 {
			return l.Tokens
		}
		return l.InputTokens + l.OutputTokens
	case InputTokens:
		return l.InputTokens
	case OutputTokens:
		return l.OutputTokens
	default:
		return 1
	}
}

// A Rate is the requests a minute that one limit allows.
type Rate struct {
	Dimension         Dimension `json:"dimension"`
	Limit             float64   `json:"limit"`
	PerRequest        float64   `json:"per_request"`
	RequestsPerMinute float64   `json:"requests_per_minute"`
}

// A Plan is the fastest steady pace that some limits allow. It is zero when nothing limits the load.
type Plan struct {
	Binding           Dimension `json:"binding"`
	RequestsPerMinute float64   `json:"requests_per_minute"`
	Concurrency       int       `json:"concurrency"`
	Rates             []Rate    `json:"rates"`
}

// Sustain finds the limit that binds a load, and the pace and concurrency that use all of it.
func Sustain(limits Limits, load Load) Plan {
	var plan Plan
	for _, dimension := range Dimensions {
		limit, each := limits.Of(dimension), load.Of(dimension)
		if limit <= 0 || each <= 0 {
			continue
		}
		rate := Rate{dimension, limit, each, limit / each}
		plan.Rates = append(plan.Rates, rate)
		if plan.Binding == "" || rate.RequestsPerMinute < plan.RequestsPerMinute {
			plan.Binding, plan.RequestsPerMinute = dimension, rate.RequestsPerMinute
		}
	}
	if plan.Binding != "" {
		plan.Concurrency = Concurrency(plan.RequestsPerMinute, load.Latency)
	}
	return plan
}

// Concurrency is Little's law: the requests in flight at a rate and a latency,
// to the nearest whole request and at least one.
func Concurrency(requestsPerMinute float64, latency time.Duration) int {
	return int(min(max(1, math.Round(requestsPerMinute*latency.Minutes())), math.MaxInt32))
}
