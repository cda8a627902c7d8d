package provider

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

func openAIError(code, message string) string {
	return fmt.Sprintf(`{"error":{"message":%q,"type":"error","param":null,"code":%q}}`, message, code)
}

func anthropicError(kind, message string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q},"request_id":"req_1"}`, kind, message)
}

func geminiQuota(id, message string) string {
	return fmt.Sprintf(`[{"error":{"code":429,"message":%q,"status":"RESOURCE_EXHAUSTED","details":[
		{"violations":[{"quotaId":%q}]},{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"17s"}]}}]`, message, id)
}

// judgement is the part of a Reply that the table compares.
type judgement struct {
	verdict   Verdict
	kind      record.FailureKind
	wait      time.Duration
	trouble   Trouble
	oversized bool
	maxInputs int
	billed    bool
}

var (
	noCredit     = judgement{verdict: Stop, kind: record.NoCredit}
	unauthorized = judgement{verdict: Stop, kind: record.Unauthorized}
	unknownModel = judgement{verdict: Stop, kind: record.UnknownModel}
	daily        = judgement{verdict: Stop, kind: record.DailyQuota}
	throttled    = judgement{verdict: Throttled, kind: record.RateLimited}
	tooLong      = judgement{verdict: FailRow, kind: record.TooLong}
	oversized    = judgement{verdict: FailRow, kind: record.TooLong, oversized: true}
	badRequest   = judgement{verdict: FailRow, kind: record.BadRequest}
	blocked      = judgement{verdict: FailRow, kind: record.ContentFilter}
	serverError  = judgement{verdict: Retry, kind: record.ServerError}
	unavailable  = judgement{verdict: Retry, kind: record.ServerError, trouble: Unavailable}
	garbled      = judgement{verdict: Retry, kind: record.BadReply, billed: true}
)

func (j judgement) after(wait time.Duration) judgement { j.wait = wait; return j }
func (j judgement) atMost(inputs int) judgement        { j.oversized, j.maxInputs = true, inputs; return j }

var errorCases = []struct {
	name         string
	status       int
	body, header string
	want         judgement
}{
	{"OpenAI quota as a type", 429, `{"error":{"message":"You exceeded your current quota","type":"insufficient_quota","code":null}}`, "", noCredit},
	{"OpenAI balance", 429, openAIError("credit_balance_exhausted", "x"), "", noCredit},
	{"OpenAI organisation spend", 429, openAIError("organization_spend_limit_exceeded", "x"), "", noCredit},
	{"OpenAI project spend", 429, openAIError("project_spend_limit_exceeded", "x"), "", noCredit},
	{"OpenAI usage", 429, openAIError("organization_usage_limit_exceeded", "x"), "", noCredit},
	{"Anthropic monthly cap", 429, `{"type":"error","error":{"type":"rate_limit_error","message":"x","details":{"error_code":"enforced_spend_limit_reached"}}}`, "", noCredit},
	{"Anthropic usage limits", 400, anthropicError("invalid_request_error", "You have reached your specified workspace API usage limits."), "", noCredit},
	{"Anthropic balance", 400, anthropicError("invalid_request_error", "Your credit balance is too low"), "", noCredit},
	{"Anthropic billing", 402, anthropicError("billing_error", "x"), "", noCredit},
	{"Gemini key", 400, `[{"error":{"code":400,"message":"x","status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}]`, "", unauthorized},
	{"Gemini day, whose wait misleads", 429, geminiQuota("RequestsPerDayPerProject", "Please retry in 45.57s"), "Retry-After: 17", daily},
	{"Gemini no quota", 429, geminiQuota("RequestsPerMinute", "metric: x, limit: 0, model: y"), "", noCredit.after(17 * time.Second)},
	{"Gemini minute", 429, geminiQuota("RequestsPerMinute", "You exceeded your current quota, check your billing. limit: 10"), "", throttled.after(17 * time.Second)},
	{"tokens per day", 429, openAIError("rate_limit_exceeded", "on tokens per day (TPD): Limit 100, Used 99, Requested 5. Please try again in 9m38.016s."), "", daily.after(578016 * time.Millisecond)},
	{"OpenRouter free models", 429, `{"error":{"code":429,"message":"Rate limit exceeded: free-models-per-day","metadata":{"headers":{"X-RateLimit-Remaining":"0","X-RateLimit-Reset":"3600"}}}}`, "", daily.after(time.Hour)},
	{"a spent day in the headers", 429, "", "X-Ratelimit-Remaining-Requests-Day: 0", daily},
	{"Groq minute", 429, openAIError("rate_limit_exceeded", "per minute: try again in 250ms. Upgrade at /settings/billing"), "", throttled.after(250 * time.Millisecond)},
	{"Azure's prose", 429, openAIError("429", "Please retry after 7 seconds."), "", throttled.after(7 * time.Second)},
	{"a header beats prose", 429, openAIError("", "try again in 9s"), "Retry-After-Ms: 1500", throttled.after(1500 * time.Millisecond)},
	{"never fits, 429", 429, openAIError("rate_limit_exceeded", "Request too large for m on tokens per min (TPM): Limit 30000, Requested 30001."), "", oversized},
	{"fits, with commas", 429, openAIError("rate_limit_exceeded", "Limit 30,000, Used 29,900, Requested 500."), "", throttled},
	{"never fits, with commas", 429, openAIError("rate_limit_exceeded", "Limit 30,000, Requested 30,001."), "", oversized},
	{"never fits, 413", 413, openAIError("rate_limit_exceeded", "Request too large: Limit 6000, Requested 9000"), "", oversized},
	{"Mistral not in the plan", 429, `{"object":"error","message":"Rate limit exceeded"}`, "X-Ratelimit-Limit-Req-Minute: 0", noCredit},
	{"LiteLLM budget, 422", 422, `{"error":{"message":"x","type":"budget_exceeded","code":"422"}}`, "", noCredit},
	{"LiteLLM budget, 429", 429, `{"error":{"message":"x","type":"budget_exceeded"}}`, "", noCredit},
	{"LiteLLM key", 400, `{"error":{"message":"x","type":"auth_error"}}`, "", unauthorized},
	{"OpenRouter in flight", 402, `{"error":{"code":402,"message":"x","metadata":{"limit_source":"openrouter_in_flight_budget"}}}`, "Retry-After: 2", throttled.after(2 * time.Second)},
	{"OpenRouter weight", 402, `{"error":{"code":402,"message":"x","metadata":{"limit_source":"openrouter_in_flight_budget","reason":"weight_exceeds_budget"}}}`, "", oversized},
	{"any other 402", 402, "", "", noCredit},
	{"OpenRouter budget", 403, `{"error":{"code":403,"message":"Key limit exceeded"}}`, "", noCredit},
	{"OpenRouter moderation", 403, `{"error":{"code":403,"message":"x","metadata":{"reasons":["violence"]}}}`, "", blocked},
	{"an error behind a relay", 429, fmt.Sprintf(`{"error":{"message":"Provider returned error","metadata":{"raw":%q}}}`, openAIError("insufficient_quota", "x")), "", noCredit},
	{"Azure filter", 400, openAIError("content_filter", "x"), "", blocked},
	{"llama.cpp long text", 500, `{"error":{"code":500,"message":"input (900 tokens) is too large to process. increase the physical batch size (current batch size: 512)"}}`, "", tooLong},
	{"llama.cpp context", 400, `{"error":{"code":400,"message":"x","type":"exceed_context_size_error"}}`, "", tooLong},
	{"llama.cpp loading", 503, `{"error":{"message":"Loading model","type":"unavailable_error"}}`, "", judgement{verdict: Retry, kind: record.ServerError, trouble: Loading}},
	{"not implemented", 501, "", "", badRequest},
	{"401", 401, "", "", unauthorized},
	{"403", 403, "<html><h1>Forbidden</h1></html>", "", unauthorized},
	{"404", 404, `{"error":"model 'x' not found"}`, "", unknownModel},
	{"unknown model as a 400", 400, `{"object":"error","message":"Invalid model: x","type":"invalid_model"}`, "", unknownModel},
	{"OpenAI context", 400, openAIError("context_length_exceeded", "x"), "", tooLong},
	{"Anthropic context", 400, anthropicError("invalid_request_error", "prompt is too long: 9 > 8"), "", tooLong},
	{"any other 400", 400, openAIError("", "no quota field; see billing"), "", badRequest},
	{"529", 529, anthropicError("overloaded_error", "Overloaded"), "", unavailable},
	{"503", 503, openAIError("server_is_overloaded", "x"), "", unavailable},
	{"500", 500, "", "", serverError},
	{"502 page", 502, "<html>Bad Gateway</html>", "", serverError},
	{"504", 504, "", "", judgement{verdict: Retry, kind: record.Timeout, billed: true}},
	{"408", 408, "", "", judgement{verdict: Retry, kind: record.Timeout}},
	{"409", 409, "", "", serverError},
	{"told to retry", 400, "", "X-Should-Retry: true", judgement{verdict: Retry, kind: record.BadRequest}},
	{"told not to", 500, "", "X-Should-Retry: false", judgement{verdict: FailRow, kind: record.ServerError}},
	{"nginx 413", 413, "<html>413 Request Entity Too Large</html>", "", oversized},
	{"TEI pack", 422, `{"message":"batch size 40 > maximum allowed batch size 32","code":422,"type":"Validation"}`, "", badRequest.atMost(32)},
	{"TEI one text", 413, `{"error":"inputs must have less than 512 tokens"}`, "", tooLong},
	{"Gemini pack", 400, openAIError("", "at most 100 requests can be in one batch"), "", badRequest.atMost(100)},
	{"OpenAI pack tokens", 400, openAIError("max_tokens_per_request", "x"), "", oversized},
	{"Mistral pack", 400, `{"object":"error","message":"x","code":"3210"}`, "", badRequest.atMost(0)},
	{"200 with an error", 200, openAIError("server_error", "x"), "", serverError},
	{"200 with a 429", 200, `{"error":{"code":429,"message":"x"}}`, "", throttled},
	{"200 with a 400", 200, anthropicError("invalid_request_error", "x"), "", badRequest},
	{"200 with no credit", 200, "[" + openAIError("insufficient_quota", "x") + "]", "", noCredit},
	{"200 of white space", 200, "\n\n \n", "", garbled},
	{"200 page", 200, "<html>Sign in</html>", "", garbled},
	{"200 cut short", 200, goodChat[:50], "", garbled},
	{"200 of something else", 200, `{"ok":true}`, "", garbled},
}

func TestErrorsGetTheSameVerdictInEveryDialectAndAtAnyAddress(t *testing.T) {
	routes := []struct {
		config Config
		call   Call
	}{
		{Config{}, callOf(prompt("m", "hi"))},
		{Config{BaseURL: "http://relay.test/v1", API: record.ResponsesAPI}, callOf(prompt("m", "hi"))},
		{Config{Provider: "anthropic"}, callOf(prompt("m", "hi"))},
		{Config{Provider: "gemini"}, packOf("a", "b")},
	}
	for _, tt := range errorCases {
		t.Run(tt.name, func(t *testing.T) {
			for _, route := range routes {
				route.config.Transport = replying(tt.status, tt.body, tt.header)
				r := newClient(t, route.config).Do(t.Context(), route.call)
				if r.Failure == nil || r.Failure.Message == "" || r.Failure.HTTPStatus != tt.status {
					t.Fatalf("%+v: failure = %+v", route.config, r.Failure)
				}
				if got := (judgement{r.Verdict, r.Failure.Kind, r.RetryAfter, r.Trouble, r.Oversized, r.MaxInputs, r.MaybeBilled}); got != tt.want {
					t.Errorf("%+v:\n got %+v\nwant %+v", route.config, got, tt.want)
				}
			}
		})
	}
}

func TestErrorMessages(t *testing.T) {
	for body, want := range map[string]string{
		openAIError("c", "plain"): "plain",
		`{"error":"native"}`:      "native",
		`{"message":{"detail":[{"loc":["body","x"],"msg":"Extra inputs"}]}}`:                `Extra inputs ["body","x"]`,
		"<html><head><title>t</title></head>\n<body><h1>A &amp; B</h1> nginx</body></html>": "A & B nginx",
		"": "HTTP 400 Bad Request",
	} {
		if got := parseRefusal(400, []byte(body)).message; got != want {
			t.Errorf("message of %q = %q, want %q", body, got, want)
		}
	}
}

func TestAnErrorNestedPastReasonIsStillJudged(t *testing.T) {
	body := strings.Repeat(`{"error":`, 5000) + `"x"` + strings.Repeat("}", 5000)
	if got := parseRefusal(429, []byte(body)).judge().Verdict; got != Throttled {
		t.Errorf("verdict = %v", got)
	}
}
