package forecast

import (
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Bill is the cost of a job by kind of token. Input leaves out what is Cached or a CacheWrite.
type Bill struct {
	Input      Charge `json:"input"`
	Cached     Charge `json:"cached"`
	CacheWrite Charge `json:"cache_write"`
	Output     Charge `json:"output"`
}

// USD returns the total.
func (b Bill) USD() float64 {
	return b.Input.USD() + b.Cached.USD() + b.CacheWrite.USD() + b.Output.USD()
}

// A Charge is some tokens at one price, which includes any discount or surcharge.
type Charge struct {
	Tokens     float64 `json:"tokens"`
	PerMillion float64 `json:"usd_per_million"`
}

// USD returns the tokens' cost.
func (c Charge) USD() float64 { return c.Tokens * c.PerMillion / million }

const million = 1_000_000

// bill prices all the job's items. It is zero if the price is unknown.
func (f forecaster) bill(each item, route record.Route) Bill {
	if f.Price == nil {
		return Bill{}
	}
	// The cost of a million tokens is their price, once the mean item has decided on the surcharge.
	price := *f.Price
	if price.Long.Above > 0 && each.input > float64(price.Long.Above) {
		price.Long.Above = 1
	} else {
		price.Long = planner.Surcharge{}
	}
	charge := func(tokens float64, price planner.Price, usage record.Usage) Charge {
		usage.InputTokens = million
		return Charge{tokens * float64(f.Items), price.Cost(usage, route)}
	}
	outputOnly := planner.Price{Output: price.Output, Long: price.Long}
	return Bill{
		Input:      charge(max(0, each.input-each.cached-each.written), price, record.Usage{}),
		Cached:     charge(each.cached, price, record.Usage{CachedTokens: million}),
		CacheWrite: charge(each.written, price, record.Usage{CacheWriteTokens: million}),
		Output:     charge(each.output, outputOnly, record.Usage{OutputTokens: million}),
	}
}
