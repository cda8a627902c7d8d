package planner_test

import (
	"math"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

func TestSustain(t *testing.T) {
	split := planner.Load{InputTokens: 1000, OutputTokens: 500, Latency: 6 * time.Second}
	tests := []struct {
		name        string
		limits      planner.Limits
		load        planner.Load
		binding     planner.Dimension
		perMinute   float64
		concurrency int
	}{
		{"long prompts are token-bound", planner.Limits{RPM: 10_000, TPM: 2e6}, planner.Load{Tokens: 2000, Latency: 20 * time.Second}, planner.Tokens, 1000, 333},
		{"short prompts are request-bound", planner.Limits{RPM: 10_000, TPM: 2e6}, planner.Load{Tokens: 100, Latency: 3 * time.Second}, planner.Requests, 10_000, 500},
		{"a tie goes to requests", planner.Limits{RPM: 10_000, TPM: 2e6}, planner.Load{Tokens: 200, Latency: time.Second}, planner.Requests, 10_000, 167},
		{"tokens default to input plus output", planner.Limits{TPM: 150_000}, split, planner.Tokens, 100, 10},
		{"input binds", planner.Limits{RPM: 1000, ITPM: 200_000, OTPM: 400_000}, split, planner.InputTokens, 200, 20},
		{"output binds", planner.Limits{RPM: 1000, ITPM: 2e6, OTPM: 400_000}, split, planner.OutputTokens, 800, 80},
		{"a trickle still needs one in flight", planner.Limits{RPM: 3}, split, planner.Requests, 3, 1},
		{"a limit on what is not used never binds", planner.Limits{RPM: 60, OTPM: 1}, planner.Load{InputTokens: 10, Latency: time.Second}, planner.Requests, 60, 1},
		{"no limit, no plan", planner.Limits{}, split, "", 0, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := planner.Sustain(tt.limits, tt.load)
			if got.Binding != tt.binding || got.RequestsPerMinute != tt.perMinute || got.Concurrency != tt.concurrency {
				t.Errorf("Sustain(%+v, %+v) = %+v, want %q, %v a minute, %d in flight", tt.limits, tt.load, got, tt.binding, tt.perMinute, tt.concurrency)
			}
		})
	}
}

func TestCost(t *testing.T) {
	price := planner.Price{Input: 2, Output: 8, Cached: 0.2, CacheWrite: 2.5, Long: planner.Surcharge{Above: 1_000_000, Input: 2, Output: 1.5}}
	tests := []struct {
		name  string
		price planner.Price
		usage record.Usage
		route record.Route
		want  float64
	}{
		{"ten million output tokens at $8", price, record.Usage{OutputTokens: 10e6}, record.Live, 80},
		{"the Batch API costs half", price, record.Usage{OutputTokens: 10e6}, record.Batch, 40},
		{"reasoning is part of the output", price, record.Usage{OutputTokens: 1e6, ReasoningTokens: 5e5}, record.Live, 8},
		{"reads and writes are parts of the input", price, record.Usage{InputTokens: 1e6, CachedTokens: 5e5, CacheWriteTokens: 2e5}, record.Live, 0.6 + 0.1 + 0.5},
		{"an hour's cache costs twice the input", price, record.Usage{InputTokens: 1e6, CacheWriteTokens: 1e6, HourWriteTokens: 6e5}, record.Live, 1 + 2.4},
		{"with no cache prices, all input costs the same", planner.Price{Input: 2}, record.Usage{InputTokens: 1e6, CachedTokens: 5e5, CacheWriteTokens: 2e5}, record.Live, 2},
		{"a long prompt raises both prices", price, record.Usage{InputTokens: 2e6, OutputTokens: 1e6}, record.Live, 8 + 12},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.price.Cost(tt.usage, tt.route); math.Abs(got-tt.want) > 1e-9 {
				t.Errorf("Cost(%+v, %s) = %v, want %v", tt.usage, tt.route, got, tt.want)
			}
		})
	}
	if got := price.WorstCost(1e6, 1e6, record.Live); got != 2.5+8 {
		t.Errorf("WorstCost = %v, want all the input written to the cache: 10.5", got)
	}
}
