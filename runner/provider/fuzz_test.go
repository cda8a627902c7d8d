package provider

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/throttle"
)

func FuzzHeaders(f *testing.F) {
	f.Add("x-ratelimit-limit-tokens: 5\nx-ratelimit-reset-tokens: 1m2s\nX-RateLimit-Reset: 1893456030000\nRateLimit-Limit: 1, 1;w=2")
	f.Add("RateLimit: \"a\";r=1;t=2\nRateLimit-Policy: \"a\";q=3;w=4\nanthropic-ratelimit-requests-reset: 2030-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, lines string) {
		for _, r := range parseLimits(headerOf(strings.Split(lines, "\n")...), time.Now()) {
			if r.Dimension == "" || !(r.Limit >= throttle.Unknown && r.Remaining >= throttle.Unknown) || r.Reset < throttle.Unknown || r.Reset > longestReset || r.Window < 0 {
				t.Errorf("%+v", r)
			}
		}
	})
}

func FuzzReplies(f *testing.F) {
	for _, tt := range errorCases {
		f.Add(tt.status, tt.body)
	}
	for _, tt := range answerCases {
		f.Add(200, tt.body)
	}
	f.Add(200, listOf(entry(1, packed(1, 2)), entry(0, "[3,4]")))
	f.Fuzz(func(t *testing.T, status int, body string) {
		for _, api := range everyAPI {
			call := callOf(requestOf(`{}`, api))
			if api == record.EmbeddingsAPI {
				call = packOf("a", "b")
			}
			reply := newClient(t, Config{Provider: "llamacpp", Transport: replying(status, body)}).Do(t.Context(), call)
			if reply.Verdict != Answered && (reply.Failure == nil || !utf8.ValidString(reply.Failure.Message)) ||
				reply.Verdict == Answered && len(reply.Answers) != len(call.Requests) || reply.RetryAfter < 0 {
				t.Fatalf("%s: %+v", api, reply)
			}
			for _, answer := range reply.Answers {
				for _, value := range []jsontext.Value{answer.ToolCalls, answer.Logprobs, answer.Choices, answer.Body} {
					if value != nil && !value.IsValid() || !utf8.ValidString(answer.Text) {
						t.Fatalf("%s: %+v", api, answer)
					}
				}
			}
		}
	})
}

func FuzzBodies(f *testing.F) {
	f.Add(chatRow, `{"type":"object","properties":{"a":{"oneOf":[{"$ref":"#"},true]}}}`)
	f.Add(messagesRow, `true`)
	f.Fuzz(func(t *testing.T, row, schema string) {
		request := requestOf(row, "")
		request.Schema, request.Params = jsontext.Value(schema), object(request.Params).without("model", "input", "system")
		if !jsontext.Value(row).IsValid() || !request.Schema.IsValid() {
			return
		}
		for _, config := range []Config{{}, {API: record.ResponsesAPI}, {Provider: "anthropic"}} {
			if client := newClient(t, config); client.Check(request) == nil {
				bodyOf(t, client, callOf(request))
			}
		}
	})
}
