package models

import "github.com/batchllm/batchllm/planner"

// PricesAsOf is the day on which the table was last checked against published list prices.
const PricesAsOf = "2027-01-02"

// An entry holds dollars per million tokens. Where sources differ it has the
// higher price, so that a cap on cost still holds.
type entry struct {
	name                              string
	input, cached, cacheWrite, output float64
	maxInput, maxOutput               int
	long                              *planner.Surcharge
}

func (e *entry) info() Info {
	price := planner.Price{Input: e.input, Output: e.output, Cached: e.cached, CacheWrite: e.cacheWrite}
	if e.long != nil {
		price.Long = *e.long
	}
	return Info{Price: price, Priced: true, MaxInputTokens: e.maxInput, MaxOutputTokens: e.maxOutput}
}

var (
	longGPT6  = planner.Surcharge{Above: 272_000, Input: 2, Output: 1.5}
	longHaiku = planner.Surcharge{Above: 100_000, Input: 5, Output: 5}
)

var table = [...]entry{
	// name, input, cached, cache write, output, most input, most output, long prompts
	{"gpt-6.2-astra", 8, 0.40, 10, 40, 922_000, 128_000, &longGPT6},
	{"gpt-6.2-sol", 2, 0.10, 2.50, 10, 922_000, 128_000, &longGPT6},
	{"gpt-6.1-sol", 2, 0.10, 2.50, 10, 922_000, 128_000, &longGPT6},
	{"gpt-6.1-terra", 1, 0.05, 1.25, 5, 922_000, 128_000, &longGPT6},
	{"gpt-6-luna", 0.10, 0.01, 0.125, 0.50, 922_000, 128_000, &longGPT6},
	{"gpt-5", 1.25, 0.125, 0, 10, 272_000, 128_000, nil},
	{"gpt-5-mini", 0.25, 0.025, 0, 2, 272_000, 128_000, nil},
	{"gpt-5-nano", 0.05, 0.005, 0, 0.40, 272_000, 128_000, nil},
	{"gpt-4.1", 2, 0.50, 0, 8, 1_047_576, 32_768, nil},
	{"gpt-4.1-mini", 0.40, 0.10, 0, 1.60, 1_047_576, 32_768, nil},
	{"gpt-4.1-nano", 0.10, 0.025, 0, 0.40, 1_047_576, 32_768, nil},
	{"gpt-4o", 2.50, 1.25, 0, 10, 128_000, 16_384, nil},
	{"gpt-4o-2024-05-13", 5, 0, 0, 15, 128_000, 4_096, nil},
	{"gpt-4o-mini", 0.15, 0.075, 0, 0.60, 128_000, 16_384, nil},
	{"text-embedding-3-small", 0.02, 0, 0, 0, 8_192, 0, nil},
	{"text-embedding-3-large", 0.13, 0, 0, 0, 8_192, 0, nil},
	{"text-embedding-ada-002", 0.10, 0, 0, 0, 8_192, 0, nil},

	{"claude-fable-5-1", 10, 0.25, 12.50, 50, 1_000_000, 128_000, nil},
	{"claude-opus-5-5", 4, 0.20, 5, 20, 1_000_000, 128_000, nil},
	{"claude-opus-5", 5, 0.50, 6.25, 25, 1_000_000, 128_000, nil},
	{"claude-sonnet-5-5", 2, 0.20, 2.50, 10, 1_000_000, 128_000, nil},
	{"claude-sonnet-5", 2, 0.20, 2.50, 10, 1_000_000, 128_000, nil},
	{"claude-haiku-5-5", 0.10, 0.01, 0.125, 0.50, 1_000_000, 128_000, &longHaiku},
	{"claude-haiku-4-5", 1, 0.10, 1.25, 5, 200_000, 64_000, nil},

	// Argon's input and output share one limit.
	{"gemini-4-argon", 4, 0.20, 0, 20, 1_048_576, 1_048_576, nil},
	{"gemini-3.8-flash", 1.50, 0.15, 0, 7.50, 1_048_576, 65_536, nil},
	{"gemini-3.5-flash-lite", 0.30, 0.03, 0, 2.50, 1_048_576, 65_536, nil},
	{"gemini-embedding-001", 0.15, 0, 0, 0, 2_048, 0, nil},
	{"gemini-embedding-2", 0.20, 0, 0, 0, 8_192, 0, nil},

	// The demo provider bills nothing. Its figures are made up, so that costs and caps can be tried.
	{"demo-chat", 0.10, 0.01, 0, 0.50, 128_000, 4_096, nil},
	{"demo-embed", 0.02, 0, 0, 0, 8_192, 0, nil},
}
