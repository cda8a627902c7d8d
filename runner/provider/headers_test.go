package provider

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestLimitHeaders(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	tests := []struct{ name, provider, headers, want string }{
		{"OpenAI", "", "x-ratelimit-limit-requests: 60|x-ratelimit-remaining-requests: 59|x-ratelimit-reset-requests: 1s|x-ratelimit-remaining-tokens: 7|x-ratelimit-reset-tokens: 6m0s",
			"requests 59/60 per 1m0s in 1s; tokens 7/-1 per 1m0s in 6m0s"},
		{"a project's", "", "x-ratelimit-limit-tokens: 9|x-ratelimit-limit-project-tokens: 5", "tokens -1/9 per 1m0s; project tokens -1/5 per 1m0s"},
		{"Azure unknown", "", "x-ratelimit-limit-tokens: -1|x-ratelimit-remaining-tokens: -1|x-ratelimit-reset-tokens: 0", ""},
		{"Groq's requests are per day", "groq", "x-ratelimit-limit-requests: 1000|x-ratelimit-reset-requests: 2m59.56s|x-ratelimit-limit-tokens: 6000",
			"requests -1/1000 per 24h0m0s in 2m59.56s; tokens -1/6000 per 1m0s"},
		{"Anthropic", "", "anthropic-ratelimit-input-tokens-remaining: 2000|anthropic-ratelimit-input-tokens-reset: 2030-01-01T00:00:09Z|anthropic-ratelimit-output-tokens-limit: 8|anthropic-ratelimit-tokens-limit: 99",
			"input_tokens 2000/-1 per 1m0s in 9s from the reply ±1000; output_tokens -1/8 per 1m0s ±1000"},
		{"a server's own clock", "", "Date: Tue, 01 Jan 2030 01:00:00 GMT|anthropic-ratelimit-requests-limit: 5|anthropic-ratelimit-requests-reset: 2030-01-01T01:00:09Z",
			"requests -1/5 per 1m0s in 9s from the reply"},
		{"Cerebras", "", "x-ratelimit-remaining-requests-day: 5|x-ratelimit-reset-requests-day: 1.5", "day requests 5/-1 per 24h0m0s in 1.5s"},
		{"Mistral", "", "x-ratelimit-limit-req-minute: 6|x-ratelimit-tokens-query-cost: 3", "minute requests -1/6 per 1m0s"},
		{"epoch milliseconds", "", "X-RateLimit-Limit: 20|X-RateLimit-Remaining: 3|X-RateLimit-Reset: 1893456030000", "general requests 3/20 in 30s from the reply"},
		{"epoch seconds", "", "X-RateLimit-Remaining: 3|X-RateLimit-Reset: 1893456030", "general requests 3/-1 in 30s from the reply"},
		{"words in another order", "", "X-RateLimit-Requests-Remaining: 4|X-RateLimit-Tokens-Limit: 9", "requests 4/-1 per 1m0s; tokens -1/9 per 1m0s"},
		{"a bare reset", "", "X-RateLimit-Requests-Remaining: 4|X-RateLimit-Reset: 12", "requests 4/-1 per 1m0s in 12s"},
		{"IETF", "", `RateLimit: "burst";r=50;t=30, "tokens";r=7|RateLimit-Policy: "burst";q=100;w=60, "size";q=9;qu="content-bytes"`,
			"burst requests 50/100 per 1m0s in 30s; tokens tokens 7/-1"},
		{"IETF, earlier", "", "RateLimit: limit=100, remaining=50, reset=5|RateLimit-Policy: 100;w=10", "general requests 50/100 per 10s in 5s"},
		{"IETF, earliest", "", "RateLimit-Limit: 100, 100;w=3600|RateLimit-Remaining: 1|RateLimit-Reset: 5", "general requests 1/100 per 1h0m0s in 5s"},
		{"other things", "", "x-ratelimit-limit-images: 5|x-ratelimit-limit-tokens: NaN|x-ratelimit-remaining-tokens: lots", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, r := range newClient(t, Config{Provider: tt.provider}).readLimits(headerOf(strings.Split(tt.headers, "|")...), now) {
				text := fmt.Sprintf("%s %s %v/%v per %v in %v", r.Name, r.Dimension, r.Remaining, r.Limit, r.Window, r.Reset)
				if r.ResetFromReply {
					text += " from the reply"
				}
				got = append(got, strings.NewReplacer(" per 0s", "", " in -1ns", "", " ±0", "").Replace(strings.TrimSpace(fmt.Sprint(text, " ±", r.Rounding))))
			}
			if got := strings.Join(got, "; "); got != tt.want {
				t.Errorf("\n got %s\nwant %s", got, tt.want)
			}
		})
	}
}
