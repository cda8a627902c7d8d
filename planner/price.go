package planner

import "github.com/batchllm/batchllm/io/record"

// BatchDiscount is the share of the live price that providers' Batch APIs charge.
const BatchDiscount = 0.5

// hourWriteFactor times the price of input is that of writing to Anthropic's one-hour cache.
const hourWriteFactor = 2

// A Price is in dollars per million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// Cached and CacheWrite are the prices of input read from and written to a prompt cache. Zero means Input.
	Cached     float64 `json:"cached,omitzero"`
	CacheWrite float64 `json:"cache_write,omitzero"`
	// Long is the surcharge on long prompts, if there is one.
	Long Surcharge `json:"long,omitzero"`
}

// A Surcharge multiplies the prices of a request whose prompt has more than Above tokens.
type Surcharge struct {
	Above  int     `json:"above"`
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// Cost returns the dollars that one request's usage costs by a route.
func (p Price) Cost(usage record.Usage, route record.Route) float64 {
	fresh := max(0, usage.InputTokens-usage.CachedTokens-usage.CacheWriteTokens)
	input := float64(fresh)*p.Input +
		float64(usage.CachedTokens)*p.orInput(p.Cached) +
		float64(usage.CacheWriteTokens-usage.HourWriteTokens)*p.orInput(p.CacheWrite) +
		float64(usage.HourWriteTokens)*p.WithHourCache().CacheWrite
	output := float64(usage.OutputTokens) * p.Output
	if p.Long.Above > 0 && usage.InputTokens > p.Long.Above {
		input, output = input*p.Long.Input, output*p.Long.Output
	}
	cost := (input + output) / 1e6
	if route == record.Batch {
		cost *= BatchDiscount
	}
	return cost
}

// WithHourCache returns the price where every write is to the one-hour cache.
func (p Price) WithHourCache() Price {
	p.CacheWrite = max(p.CacheWrite, hourWriteFactor*p.Input)
	return p
}

// WorstCost returns the most that a request of at most so many tokens can cost, whether it reads or writes the cache.
func (p Price) WorstCost(inputTokens, outputTokens int, route record.Route) float64 {
	p.Input = max(p.Input, p.Cached, p.CacheWrite)
	return p.Cost(record.Usage{InputTokens: inputTokens, OutputTokens: outputTokens}, route)
}

func (p Price) orInput(price float64) float64 {
	if price == 0 {
		return p.Input
	}
	return price
}
