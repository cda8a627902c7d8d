package sink

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A completion is OpenAI's chat completion, rebuilt from the answer of any provider.
type completion struct {
	ID      string          `json:"id"`
	Object  string          `json:"object"`
	Created int64           `json:"created"`
	Model   string          `json:"model"`
	Choices choices         `json:"choices"`
	Usage   completionUsage `json:"usage"`
}

// choices are the server's own where it gave several.
type choices struct {
	several jsontext.Value
	only    choice
}

func (c choices) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if len(c.several) > 0 {
		return encoder.WriteValue(c.several)
	}
	return json.MarshalEncode(encoder, [...]choice{c.only})
}

type choice struct {
	Index        int            `json:"index"`
	Message      message        `json:"message"`
	Logprobs     jsontext.Value `json:"logprobs"`
	FinishReason string         `json:"finish_reason"`
}

type message struct {
	Role      string           `json:"role"`
	Content   *string          `json:"content"`
	Refusal   *string          `json:"refusal"`
	Reasoning string           `json:"reasoning,omitzero"`
	ToolCalls []jsontext.Value `json:"tool_calls,omitempty"`
}

type completionUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
	Prompt           struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	Completion struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func newCompletion(id string, result *record.Result) *completion {
	body := &completion{ID: id, Object: "chat.completion", Created: max(0, result.AnsweredAt.Unix()), Model: result.Model}
	logprobs := result.Logprobs
	if logprobs.Kind() == '[' { // the Responses API gives the bare list
		logprobs = append(appendCompact(nil, `{"content":`, logprobs), '}')
	}
	body.Choices = choices{result.Choices, choice{Message: newMessage(result), Logprobs: logprobs, FinishReason: finishReason(result)}}

	usage := ownUsage(result)
	body.Usage.PromptTokens, body.Usage.Prompt.CachedTokens = usage.InputTokens, usage.CachedTokens
	body.Usage.CompletionTokens, body.Usage.Completion.ReasoningTokens = usage.OutputTokens, usage.ReasoningTokens
	body.Usage.TotalTokens = usage.InputTokens + usage.OutputTokens
	return body
}

func newMessage(result *record.Result) message {
	reply := message{Role: "assistant", Reasoning: result.Reasoning, ToolCalls: chatToolCalls(result.ToolCalls)}
	text := cmp.Or(string(result.Value), result.Text)
	switch {
	case failedAs(result, record.Refusal):
		reply.Refusal = new(cmp.Or(text, result.Error.Message))
	case text != "" || len(result.ToolCalls) == 0:
		reply.Content = &text
	}
	return reply
}

// chatToolCalls rewrites the calls of Anthropic's and the Responses API, and keeps any others as they are.
func chatToolCalls(list jsontext.Value) []jsontext.Value {
	var calls []jsontext.Value
	if len(list) > 0 && json.Unmarshal(list, &calls, lenient) != nil {
		return []jsontext.Value{list}
	}
	for i, raw := range calls {
		var call struct {
			ID        string         `json:"id"`
			CallID    string         `json:"call_id"`
			Name      string         `json:"name"`
			Arguments string         `json:"arguments"`
			Input     jsontext.Value `json:"input"`
		}
		if json.Unmarshal(raw, &call, lenient) != nil || call.Name == "" {
			continue
		}
		rewritten := appendString(nil, `{"id":`, cmp.Or(call.CallID, call.ID))
		rewritten = appendString(rewritten, `,"type":"function","function":{"name":`, call.Name)
		calls[i] = append(appendString(rewritten, `,"arguments":`, cmp.Or(call.Arguments, plainText(call.Input))), "}}"...)
	}
	return calls
}

func failedAs(result *record.Result, kind record.FailureKind) bool {
	return result.Error != nil && result.Error.Kind == kind
}

// finishReason is in OpenAI's words, whichever provider answered.
func finishReason(result *record.Result) string {
	switch reason := result.FinishReason; {
	case result.Status == record.Truncated || reason == "length" || reason == "max_tokens" || reason == "max_output_tokens":
		return "length"
	case failedAs(result, record.ContentFilter) || reason == "content_filter":
		return "content_filter"
	case len(result.ToolCalls) > 0:
		return "tool_calls"
	default:
		return "stop"
	}
}
