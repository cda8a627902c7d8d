package sink

import (
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A jsonlEncoder writes batchllm's own lines.
type jsonlEncoder struct {
	keep   []string
	fields splitter
}

func (e *jsonlEncoder) appendLine(dst []byte, result *record.Result) ([]byte, error) {
	start := len(dst)
	dst = appendOutput(appendHead(dst, result), result)
	return endLine(e.appendTail(dst, result), start), nil
}

// appendHead opens a line with what it is and how it ended.
func appendHead(dst []byte, result *record.Result) []byte {
	dst = appendInt(dst, `{"row":`, result.Row)
	dst = appendVerbatim(dst, `,"id":`, result.ID)
	if result.Sample > 0 {
		dst = appendInt(dst, `,"sample":`, result.Sample)
	}
	if chunk := result.Chunk; chunk != nil {
		dst = appendInt(dst, `,"chunk":`, chunk.Number)
		dst = appendInt(dst, `,"start":`, chunk.Start)
		dst = appendInt(dst, `,"end":`, chunk.End)
	}
	dst = appendString(dst, `,"status":`, string(result.Status))
	if failure := result.Error; failure != nil {
		dst = appendString(dst, `,"error":{"kind":`, string(failure.Kind))
		if failure.HTTPStatus != 0 {
			dst = appendInt(dst, `,"http_status":`, failure.HTTPStatus)
		}
		dst = appendString(dst, `,"message":`, failure.Message)
		dst = append(appendStringIfAny(dst, `,"request_id":`, failure.RequestID), '}')
	}
	return dst
}

func appendOutput(dst []byte, result *record.Result) []byte {
	switch {
	case len(result.Embedding) > 0:
		return appendVector(append(dst, `,"embedding":`...), result.Embedding)
	case len(result.Value) > 0:
		return appendCompact(dst, `,"output":`, result.Value)
	case result.Text != "" || result.Status != record.Error:
		return appendString(dst, `,"output":`, result.Text)
	default:
		return dst
	}
}

// appendTail appends all that follows the output, and closes the line's object.
func (e *jsonlEncoder) appendTail(dst []byte, result *record.Result) []byte {
	dst = appendStringIfAny(dst, `,"reasoning":`, result.Reasoning)
	dst = appendExtras(dst, result)
	dst = appendStringIfAny(dst, `,"finish_reason":`, result.FinishReason)
	dst = appendStringIfAny(dst, `,"model":`, result.Model)
	if !result.Copy {
		dst = appendBill(dst, &result.Answer)
	}
	dst = appendInt(dst, `,"attempts":`, result.Attempts)
	answered := !result.AnsweredAt.IsZero()
	if result.Latency > 0 || answered && result.Route == record.Live {
		dst = appendInt(dst, `,"latency_ms":`, int(result.Latency.Milliseconds()))
	}
	if answered {
		dst = append(result.AnsweredAt.UTC().AppendFormat(append(dst, `,"answered_at":"`...), time.RFC3339), '"')
	}
	dst = appendStringIfAny(dst, `,"route":`, string(result.Route))
	if result.Chunk != nil {
		dst = appendString(dst, `,"text":`, result.Chunk.Text)
	}
	return append(e.appendInput(dst, result.Input), '}')
}

// appendExtras appends the parts of a reply that only a request's own parameters bring about.
func appendExtras(dst []byte, result *record.Result) []byte {
	dst = appendCompact(dst, `,"tool_calls":`, result.ToolCalls)
	dst = appendCompact(dst, `,"logprobs":`, result.Logprobs)
	return appendCompact(dst, `,"choices":`, result.Choices)
}

func appendBill(dst []byte, answer *record.Answer) []byte {
	if usage := answer.Usage; answer.Billed || usage != (record.Usage{}) {
		dst = appendInt(dst, `,"usage":{"input_tokens":`, usage.InputTokens)
		dst = appendInt(dst, `,"cached_tokens":`, usage.CachedTokens)
		if usage.CacheWriteTokens > 0 {
			dst = appendInt(dst, `,"cache_write_tokens":`, usage.CacheWriteTokens)
		}
		if usage.HourWriteTokens > 0 {
			dst = appendInt(dst, `,"cache_write_1h_tokens":`, usage.HourWriteTokens)
		}
		dst = appendInt(dst, `,"output_tokens":`, usage.OutputTokens)
		if usage.ReasoningTokens > 0 {
			dst = appendInt(dst, `,"reasoning_tokens":`, usage.ReasoningTokens)
		}
		dst = append(dst, '}')
	}
	if answer.Priced {
		dst = appendDollars(append(dst, `,"cost_usd":`...), answer.CostUSD)
	}
	return dst
}

// appendDollars keeps twelve significant digits, which is more than any price has and fewer than rounding spoils.
func appendDollars(dst []byte, amount float64) []byte {
	var scratch [24]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(scratch[:0], amount, 'e', 11, 64)), 64)
	return strconv.AppendFloat(dst, rounded, 'f', -1, 64)
}

func (e *jsonlEncoder) appendInput(dst []byte, input jsontext.Value) []byte {
	switch {
	case e.keep == nil:
		return appendVerbatim(dst, `,"input":`, input)
	case len(e.keep) == 0:
		return dst
	case input.Kind() == '"' && keeps(e.keep, promptField, func(string) bool { return false }):
		return appendVerbatim(dst, `,"input":`, input)
	}
	members := e.fields.split(input)
	isField := func(name string) bool {
		return slices.ContainsFunc(members, func(m member) bool { return string(m.name) == name })
	}
	dst = append(dst, `,"input":{`...)
	comma := ""
	for _, m := range members {
		if keeps(e.keep, string(m.name), isField) {
			dst = appendVerbatim(appendVerbatim(dst, comma, m.quotedName), ":", m.value)
			comma = ","
		}
	}
	return append(dst, '}')
}
