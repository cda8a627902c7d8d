package provider

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A count is a figure in a reply. One that makes no sense is 0, and costs no answer.
type count int

func (c *count) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if n := number(value); n > 0 && n < 1<<30 {
		*c = count(n)
	}
	return err
}

// wireUsage has the usage fields of every dialect, since relays mix them.
type wireUsage struct {
	Prompt            count        `json:"prompt_tokens"`
	Completion        count        `json:"completion_tokens"`
	PromptDetails     usageDetails `json:"prompt_tokens_details"`
	CompletionDetails usageDetails `json:"completion_tokens_details"`

	Input         count        `json:"input_tokens"`
	Output        count        `json:"output_tokens"`
	InputDetails  usageDetails `json:"input_tokens_details"`
	OutputDetails usageDetails `json:"output_tokens_details"`

	Total     count `json:"total_tokens"`
	Cached    count `json:"cached_tokens"`           // Together
	CacheHits count `json:"prompt_cache_hit_tokens"` // DeepSeek
	// Anthropic's are in addition to input_tokens.
	CacheRead       count        `json:"cache_read_input_tokens"`
	CacheCreation   count        `json:"cache_creation_input_tokens"`
	CreationDetails usageDetails `json:"cache_creation"`
}

type usageDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
	HourWrite  count `json:"ephemeral_1h_input_tokens"`
	Reasoning  count `json:"reasoning_tokens"`
	Thinking   count `json:"thinking_tokens"`
}

func (w *wireUsage) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type members wireUsage
	return decodeIfObject(decoder, (*members)(w))
}

func (d *usageDetails) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type members usageDetails
	return decodeIfObject(decoder, (*members)(d))
}

// decodeIfObject passes over what some servers write for "none", such as [], which must cost no answer.
func decodeIfObject[T any](decoder *jsontext.Decoder, members *T) error {
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	return json.UnmarshalDecode(decoder, members)
}

func (w *wireUsage) usage() record.Usage {
	input := w.Prompt
	if input == 0 {
		input = w.Input + w.CacheRead + w.CacheCreation
	}
	output := max(w.Completion, w.Output)
	reasoning := max(w.CompletionDetails.Reasoning, w.OutputDetails.Reasoning, w.OutputDetails.Thinking)
	// Gemini bills thinking as output, but shows it only in the total.
	if hidden := w.Total - input - output; input > 0 && hidden > 0 {
		output, reasoning = output+hidden, max(reasoning, hidden)
	}
	cached := min(input, max(w.PromptDetails.Cached, w.InputDetails.Cached, w.Cached, w.CacheHits, w.CacheRead))
	written := min(input-cached, max(w.PromptDetails.CacheWrite, w.InputDetails.CacheWrite, w.CacheCreation))
	return record.Usage{
		InputTokens: int(input), CachedTokens: int(cached), CacheWriteTokens: int(written), HourWriteTokens: int(min(written, w.CreationDetails.HourWrite)),
		OutputTokens: int(output), ReasoningTokens: int(min(reasoning, output)),
	}
}

// shareUsage divides a pack's tokens among its answers by their texts' sizes. The shares add up to the whole.
func shareUsage(reply *Reply, shape BatchShape, size func(i int) int) {
	if shape.API != record.EmbeddingsAPI {
		return
	}
	var total, sofar, given int64
	for i := range reply.Answers {
		total += int64(max(1, size(i)))
	}
	for i := range reply.Answers {
		sofar += int64(max(1, size(i)))
		share := (int64(reply.Usage.InputTokens)*sofar+total/2)/total - given
		reply.Answers[i].Usage = record.Usage{InputTokens: int(share)}
		given += share
	}
}
