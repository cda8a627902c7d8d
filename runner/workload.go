package runner

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/planner"
)

// A Workload is what a job has yet to send, found with no key and no network.
type Workload struct {
	Opening Opening `json:"opening"`
	// Notices are those that a run would give before sending.
	Notices []Notice `json:"notices,omitempty"`
	// Models breaks the items to send down by model, the commonest first.
	Models []ModelWork `json:"models"`
	// FirstURL and FirstBody are the first request as it would be sent, less its secrets.
	FirstURL  string         `json:"first_url,omitzero"`
	FirstBody jsontext.Value `json:"first_body,omitzero"`
	// TooLong counts the items past their model's limit, and TooLongRows lists the first few.
	TooLong     int   `json:"too_long"`
	TooLongRows []int `json:"too_long_rows,omitempty"`
}

// ModelWork is the items that one model has yet to answer.
type ModelWork struct {
	Model string `json:"model"`
	Items int    `json:"items"`
	// Requests is fewer than Items where texts are packed.
	Requests int `json:"requests"`
	// EstimatedTokens is the rough estimate of all the input, and BoundTokens the most it can be billed as.
	EstimatedTokens int `json:"estimated_tokens"`
	BoundTokens     int `json:"bound_tokens"`
	// InputTokens is by the real tokenizer, scaled up from Counted of the items. It is
	// Exact where the tokenizer is the model's own. Only Survey counts; a run leaves these zero.
	InputTokens int  `json:"input_tokens"`
	Counted     int  `json:"counted"`
	Exact       bool `json:"exact"`
	// SharedTokens is the part of EstimatedTokens in prefixes that a prompt cache will hold.
	SharedTokens int `json:"shared_tokens,omitzero"`
	// LongItems, of LongTokens by the estimate, pay the price's surcharge on long prompts. LargestBound is the most for any one item.
	LongItems    int `json:"long_items,omitzero"`
	LongTokens   int `json:"long_tokens,omitzero"`
	LargestBound int `json:"largest_bound,omitzero"`
	// CapTokens is the sum of the output caps that will be sent. Uncapped items have none.
	CapTokens int `json:"cap_tokens"`
	Uncapped  int `json:"uncapped"`
	// MaxOutputTokens is the model's own bound on an answer, if it is known.
	MaxOutputTokens int `json:"max_output_tokens,omitzero"`

	// Price is nil when unknown. PriceGiven says that it is the job's own, not the built-in table's.
	Price      *planner.Price `json:"price,omitzero"`
	PriceGiven bool           `json:"price_given,omitzero"`
	// Provider is that of the first endpoint. HasBatchAPI says that the job could go that way.
	Provider    string `json:"provider"`
	HasBatchAPI bool   `json:"has_batch_api"`
	// Earlier holds what the job's earlier runs measured of this model, one Lane for each run
	// and endpoint, the newest last.
	Earlier []Lane `json:"earlier,omitempty"`
}
