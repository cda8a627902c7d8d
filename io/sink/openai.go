package sink

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// An openAIEncoder writes the lines that OpenAI's Batch API returns.
type openAIEncoder struct {
	kind   record.Kind
	fields splitter
}

func (e *openAIEncoder) appendLine(dst []byte, result *record.Result) ([]byte, error) {
	start, part := len(dst), partSuffix(result)
	place := fmt.Sprintf("row-%d", result.Row)
	dst = appendString(dst, `{"id":`, "batch_req_"+place+part)
	dst = appendString(dst, `,"custom_id":`, cmp.Or(plainText(result.ID), "batchllm-"+place)+part)

	dst, err := e.appendResponse(append(dst, `,"response":`...), result, "chatcmpl-"+place+part)
	if err != nil {
		return nil, fmt.Errorf("row %d cannot be put in OpenAI's format, so use --output-format jsonl: %w", result.Row, err)
	}
	// Some parsers look only here for a failure, and some only at the status code, so both tell of it.
	if failure := result.Error; failure != nil {
		dst = appendString(dst, `,"error":{"code":`, string(failure.Kind))
		dst = append(appendString(dst, `,"message":`, failure.Message), "}}"...)
	} else {
		dst = append(dst, `,"error":null}`...)
	}
	return endLine(dst, start), nil
}

func partSuffix(result *record.Result) string {
	switch {
	case result.Chunk != nil:
		return fmt.Sprintf("-chunk-%d", result.Chunk.Number)
	case result.Sample > 0:
		return fmt.Sprintf("-sample-%d", result.Sample)
	default:
		return ""
	}
}

func (e *openAIEncoder) appendResponse(dst []byte, result *record.Result, completionID string) ([]byte, error) {
	failure := result.Error
	switch {
	case failure != nil && failure.HTTPStatus >= 300:
		return appendHTTPError(dst, failure), nil
	case failure != nil && !result.Billed && result.Text == "":
		return append(dst, "null"...), nil
	}
	dst = append(appendString(dst, `{"status_code":200,"request_id":`, result.RequestID), `,"body":`...)
	switch {
	case e.kind == record.Embed:
		dst = appendEmbeddingList(dst, result)
	case e.inOpenAIForm(result.Body):
		dst = appendCompact(dst, "", result.Body)
	default:
		body, err := json.Marshal(newCompletion(completionID, result), lenient)
		if err != nil {
			return nil, err
		}
		dst = append(dst, body...)
	}
	return append(dst, '}'), nil
}

// inOpenAIForm tells a chat completion or a Responses body from another vendor's.
func (e *openAIEncoder) inOpenAIForm(body jsontext.Value) bool {
	for m := range e.fields.each(body) {
		if string(m.name) == "choices" || string(m.name) == "output" {
			return true
		}
	}
	return false
}

func appendHTTPError(dst []byte, failure *record.Failure) []byte {
	errorType := "invalid_request_error"
	if failure.HTTPStatus >= 500 {
		errorType = "server_error"
	}
	dst = appendInt(dst, `{"status_code":`, failure.HTTPStatus)
	dst = appendString(dst, `,"request_id":`, failure.RequestID)
	dst = appendString(dst, `,"body":{"error":{"message":`, failure.Message)
	dst = appendString(dst, `,"type":`, errorType)
	return append(appendString(dst, `,"param":null,"code":`, string(failure.Kind)), "}}}"...)
}

func appendEmbeddingList(dst []byte, result *record.Result) []byte {
	dst = append(dst, `{"object":"list","data":[`...)
	if len(result.Embedding) > 0 {
		dst = append(appendVector(append(dst, `{"object":"embedding","index":0,"embedding":`...), result.Embedding), '}')
	}
	tokens := ownUsage(result).InputTokens
	dst = appendString(dst, `],"model":`, result.Model)
	dst = appendInt(dst, `,"usage":{"prompt_tokens":`, tokens)
	return append(appendInt(dst, `,"total_tokens":`, tokens), "}}"...)
}

// ownUsage is zero for a copy. Parsers of this format expect a usage on every answer.
func ownUsage(result *record.Result) record.Usage {
	if result.Copy {
		return record.Usage{}
	}
	return result.Usage
}
