package sink

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestJSONLLines(t *testing.T) {
	const (
		usage = `"usage":{"input_tokens":12,"cached_tokens":0,"output_tokens":40},`
		trip  = `"attempts":1,"latency_ms":812,"answered_at":"2027-01-02T03:04:05Z","route":"live",`
		model = `"finish_reason":"stop","model":"m",`
		rest  = model + usage + trip + `"input":"p"}`
	)
	good := answered(1, `"p"`, "hi")
	tests := []struct {
		name   string
		result record.Result
		want   string
	}{
		{"unknown price", good, `{"row":1,"status":"ok","output":"hi",` + rest},
		{"own JSON and a cost", with(good, func(r *record.Result) {
			r.ID, r.Input = jsontext.Value(`12345678901234567890`), jsontext.Value(`{"n": 1.50,"e":"\u00e9"}`)
			r.Priced, r.CostUSD = true, 3.0000000000000004e-07
		}), `{"row":1,"id":12345678901234567890,"status":"ok","output":"hi",` + model + usage + `"cost_usd":0.0000003,` + trip + `"input":{"n": 1.50,"e":"\u00e9"}}`},
		{"copy", with(good, func(r *record.Result) { r.Copy, r.Priced, r.CostUSD = true, true, 1 }),
			`{"row":1,"status":"ok","output":"hi",` + model + trip + `"input":"p"}`},
		{"sample under a schema", with(good, func(r *record.Result) { r.Sample, r.Value = 2, jsontext.Value("{\r\n \"a\": [1.0, \"b c\"]\n}") }),
			`{"row":1,"sample":2,"status":"ok","output":{"a":[1.0,"b c"]},` + rest},
		{"tool call", with(good, func(r *record.Result) {
			r.Text, r.Reasoning = "", "hm"
			r.ToolCalls, r.Logprobs, r.Choices = jsontext.Value("[\n{}\n]"), jsontext.Value("{\"t\":\"\xff\"}"), jsontext.Value("[1,\n")
		}), `{"row":1,"status":"ok","output":"","reasoning":"hm","tool_calls":[{}],"logprobs":{"t":"` + "\ufffd" + `"},"choices":"[1,\n",` + rest},
		{"error that was paid for", with(good, invalidAnswer),
			`{"row":1,"status":"error","error":{"kind":"invalid_answer","message":"no"},"output":"hi",` + rest},
		{"error from the server", with(failed(2, `"p"`, record.BadRequest, 400), func(r *record.Result) {
			r.Error.RequestID, r.Attempts, r.Route = "r", 1, record.Live
		}), `{"row":2,"status":"error","error":{"kind":"bad_request","http_status":400,"message":"no","request_id":"r"},"attempts":1,"route":"live","input":"p"}`},
		{"never sent", failed(3, `""`, record.EmptyInput, 0),
			`{"row":3,"status":"error","error":{"kind":"empty_input","message":"no"},"attempts":0,"input":""}`},
		{"chunk from a batch", with(embedded(4, 0.1, -1), func(r *record.Result) {
			r.Chunk, r.Input = &record.Chunk{Number: 2, Start: 5, End: 7, Text: "né"}, jsontext.Value(`{}`)
			r.Route, r.Latency, r.Usage = record.Batch, 0, record.Usage{InputTokens: 9, CachedTokens: 1, CacheWriteTokens: 2, HourWriteTokens: 1, OutputTokens: 4, ReasoningTokens: 3}
		}), `{"row":4,"chunk":2,"start":5,"end":7,"status":"ok","embedding":[0.1,-1],"model":"m",` +
			`"usage":{"input_tokens":9,"cached_tokens":1,"cache_write_tokens":2,"cache_write_1h_tokens":1,"output_tokens":4,"reasoning_tokens":3},` +
			`"attempts":1,"answered_at":"2027-01-02T03:04:05Z","route":"batch","text":"né","input":{}}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := render(t, Options{}, tt.result); got != tt.want+"\n" {
				t.Errorf("\n got %swant %s", got, tt.want)
			}
		})
	}
}

func TestKeepFields(t *testing.T) {
	const row = `{"Name":1.0,"name":{"a": 2},"T\u0065xt":"x"}`
	tests := []struct {
		name, input string
		keep        []string
		want        string
	}{
		{"none", row, []string{}, `"attempts":0}`},
		{"an exact match shuts out loose ones", row, []string{"name"}, `"input":{"name":{"a": 2}}}`},
		{"loose match, in the row's order, once", row, []string{"text", "Name", "TEXT"}, `"input":{"Name":1.0,"T\u0065xt":"x"}}`},
		{"only the top level", row, []string{"a"}, `"input":{}}`},
		{"a string is the prompt", `"p"`, []string{"prompt"}, `"input":"p"}`},
		{"a string is no other field", `"p"`, []string{"id"}, `"input":{}}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := render(t, Options{KeepFields: tt.keep}, failed(1, tt.input, record.EmptyInput, 0))
			if !strings.HasSuffix(got, tt.want+"\n") {
				t.Errorf("got %swant it to end in %s", got, tt.want)
			}
		})
	}
}

func FuzzEveryReaderSeesOneLine(f *testing.F) {
	f.Add("a\u0085b\u2028c\u2029\\\u2028\r\n\x00\v\x1c\"")
	f.Add("\xc2 \xe2\x80")
	f.Fuzz(func(t *testing.T, text string) {
		quoted := jsontext.Value(appendString(nil, "", text))
		result := answered(1, string(quoted), text)
		result.ID, result.ToolCalls = quoted, jsontext.Value("[\n"+string(quoted)+"]")
		result.Error = &record.Failure{Message: text}
		for _, format := range []string{OpenAI, JSONL} {
			line := strings.TrimSuffix(render(t, Options{Format: format}, result), "\n")
			if strings.ContainsAny(line, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029") || !jsontext.Value(line).IsValid() {
				t.Fatalf("%s: %q is not one line of JSON", format, line)
			}
		}
		var back struct {
			Input string `json:"input"`
		}
		must(t, json.Unmarshal([]byte(render(t, Options{}, result)), &back))
		if want := string([]rune(text)); back.Input != want {
			t.Errorf("the input reads as %q, want %q", back.Input, want)
		}
	})
}
