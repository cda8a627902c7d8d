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
	// The cost of a million tokens is their price. The surcharge is spread over all of them.
	price, long := *f.Price, f.Price.Long
	price.Long = planner.Surcharge{}
	onInput, onOutput := 1+(long.Input-1)*each.long.Input, 1+(long.Output-1)*each.long.Items
	charge := func(tokens, surcharge float64, usage record.Usage) Charge {
		return Charge{tokens * float64(f.Items), surcharge * price.Cost(usage, route)}
	}
	return Bill{
		Input:      charge(max(0, each.input-each.cached-each.written), onInput, record.Usage{InputTokens: million}),
		Cached:     charge(each.cached, onInput, record.Usage{CachedTokens: million}),
		CacheWrite: charge(each.written, onInput, record.Usage{CacheWriteTokens: million}),
		Output:     charge(each.output, onOutput, record.Usage{OutputTokens: million}),
	}
}
