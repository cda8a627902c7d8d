package sink

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestOpenAILines(t *testing.T) {
	good := answered(7, `"p"`, "hi")
	const call = `"content":null,"refusal":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"f","arguments":"{\"a\":1}"}}]},"logprobs":null,"finish_reason":"tool_calls"`
	calling := func(calls string) record.Result {
		return with(good, func(r *record.Result) { r.Text, r.ToolCalls = "", jsontext.Value(calls) })
	}
	withBody := func(body string) record.Result {
		return with(good, func(r *record.Result) { r.Body = jsontext.Value(body) })
	}
	tests := []struct {
		name   string
		kind   record.Kind
		result record.Result
		want   string
	}{
		{"built from the answer", record.Chat, good,
			`{"id":"batch_req_row-7","custom_id":"batchllm-row-7","response":{"status_code":200,"request_id":"req_1","body":{"id":"chatcmpl-row-7",` +
				`"object":"chat.completion","created":1798859045,"model":"m","choices":[{"index":0,"message":{"role":"assistant","content":"hi","refusal":null},` +
				`"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":12,"completion_tokens":40,"total_tokens":52,` +
				`"prompt_tokens_details":{"cached_tokens":0},"completion_tokens_details":{"reasoning_tokens":0}}}},"error":null}`},
		{"own id", record.Chat, with(good, func(r *record.Result) { r.ID = jsontext.Value(`"a"`) }), `"custom_id":"a",`},
		{"numeric id and sample", record.Chat, with(good, func(r *record.Result) { r.ID, r.Sample = jsontext.Value(`10`), 2 }), `"custom_id":"10-sample-2",`},
		{"server's chat body", record.Chat, withBody("{\"id\": \"x\",\n\"choices\": []}"), `"body":{"id":"x","choices":[]}},"error":null}`},
		{"server's Responses body", record.Chat, withBody(`{"output":[]}`), `"body":{"output":[]}}`},
		{"Anthropic's body", record.Chat, withBody(`{"type":"message","content":[]}`), `"content":"hi"`},
		{"truncated", record.Chat, with(good, func(r *record.Result) { r.Status = record.Truncated }), `"finish_reason":"length"`},
		{"several choices", record.Chat, with(good, func(r *record.Result) { r.Choices = jsontext.Value(`[{}, {}]`) }), `"choices":[{},{}],`},
		{"bare logprobs", record.Chat, with(good, func(r *record.Result) { r.Logprobs = jsontext.Value(`[1]`) }), `"logprobs":{"content":[1]}`},
		{"copy", record.Chat, with(good, func(r *record.Result) { r.Copy = true }), `"total_tokens":0`},
		{"chat tool call", record.Chat, calling(`[{"id":"c1","type":"function","function":{"name":"f","arguments":"{\"a\":1}"}}]`), call},
		{"Anthropic's tool call", record.Chat, calling(`[{"type":"tool_use","id":"c1","name":"f","input":{"a":1}}]`), call},
		{"Responses tool call", record.Chat, calling(`[{"type":"function_call","id":"fc","call_id":"c1","name":"f","arguments":"{\"a\":1}"}]`), call},
		{"refusal", record.Chat, with(good, func(r *record.Result) { r.Status, r.Error = record.Error, &record.Failure{Kind: record.Refusal} }), `"content":null,"refusal":"hi"`},
		{"invalid answer is an error", record.Chat, with(good, invalidAnswer), `}}}},"error":{"code":"invalid_answer","message":"no"}}`},
		{"HTTP error", record.Chat, failed(1, `"p"`, record.BadRequest, 400),
			`"response":{"status_code":400,"request_id":"","body":{"error":{"message":"no","type":"invalid_request_error","param":null,"code":"bad_request"}}},"error":{"code":"bad_request"`},
		{"error inside a 200", record.Chat, failed(1, `"p"`, record.ServerError, 200), `"response":null,"error":{"code":"server_error"`},
		{"chunk's vector", record.Embed, with(embedded(1, 0.25, -1), func(r *record.Result) { r.Chunk = &record.Chunk{Number: 3} }),
			`"custom_id":"batchllm-row-1-chunk-3","response":{"status_code":200,"request_id":"req_1","body":{"object":"list",` +
				`"data":[{"object":"embedding","index":0,"embedding":[0.25,-1]}],"model":"m","usage":{"prompt_tokens":12,"total_tokens":12}}}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := render(t, Options{Format: OpenAI, Kind: tt.kind}, tt.result)
			if !strings.Contains(got, tt.want) || !jsontext.Value(got).IsValid() {
				t.Errorf("\n got %swant JSON with %s", got, tt.want)
			}
		})
	}
}
