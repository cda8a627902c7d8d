package provider

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

func TestAddressesAndKeys(t *testing.T) {
	const deployment = "https://r.openai.azure.com/openai/deployments/d"
	chat, responses := callOf(prompt("m", "hi")), callOf(requestOf(`{"input":"hi"}`, record.ResponsesAPI))
	tests := []struct {
		provider, base string
		call           Call
		url, header    string
		official       bool
	}{
		{"", "", chat, "https://api.openai.com/v1/chat/completions", "Authorization: Bearer k", true},
		{"", "https://API.openai.com:443/v1/", responses, "https://api.openai.com/v1/responses", "Authorization: Bearer k", true},
		{"", "http://h/v1/chat/completions?a=b", packOf("a"), "http://h/v1/embeddings?a=b", "Authorization: Bearer k", false},
		{"anthropic", "", chat, "https://api.anthropic.com/v1/messages", "X-Api-Key: k", true},
		{"anthropic", "http://h/proxy/v1", chat, "http://h/proxy/v1/messages", "Anthropic-Version: 2023-06-01", false},
		{"anthropic", "http://u:p@h", chat, "http://h/v1/messages", "Authorization: Basic dTpw", false},
		{"azure", "https://r.openai.azure.com/", chat, "https://r.openai.azure.com/openai/v1/chat/completions", "Api-Key: k", false},
		{"azure", deployment + "/chat/completions?api-version=1", chat, deployment + "/chat/completions?api-version=1", "Api-Key: k", false},
		{"azure", deployment + "?api-version=1", responses, "https://r.openai.azure.com/openai/responses?api-version=1", "Api-Key: k", false},
		{"ollama", "http://h:11434", packOf("a"), "http://h:11434/api/embed", "Authorization: Bearer k", false},
	}
	for _, tt := range tests {
		var sent *http.Request
		client := newClient(t, Config{Provider: tt.provider, BaseURL: tt.base, Key: "k\n", Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			sent = r
			return replying(200, goodChat)(r)
		})})
		client.Do(t.Context(), tt.call)
		name, value, _ := strings.Cut(tt.header, ": ")
		if sent.URL.String() != tt.url || sent.Header.Get(name) != value || client.Official() != tt.official || strings.ContainsAny(client.Address(), "?@") {
			t.Errorf("%s %s: sent %s with %v from %s", tt.provider, tt.base, sent.URL, sent.Header, client.Address())
		}
	}
}

func TestNewRefusesBadConfigsWithoutQuotingSecrets(t *testing.T) {
	for want, config := range map[string]Config{
		"no provider called":    {Provider: "opnai"},
		`no "responses" API`:    {Provider: "anthropic", API: record.ResponsesAPI},
		"AZURE_OPENAI_ENDPOINT": {Provider: "azure"},
		"should look like":      {BaseURL: "user:SECRET@host"},
		"port":                  {BaseURL: "http://h:99999?k=SECRET"},
		"line break":            {Key: "SECRET\nSECRET"},
		"name is not valid":     {Header: http.Header{"Bearer SECRET": {""}}},
		"header X-A":            {Header: http.Header{"X-A": {"SECRET\r\n"}}},
		"same for every row":    {Header: http.Header{"idempotency-key": {"SECRET"}}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("New = %v, want %q", err, want)
		}
	}
}

func TestForModel(t *testing.T) {
	for model, want := range map[string]string{
		"gpt-6-luna": "openai", "ft:gpt-5:me": "openai", "Claude-Haiku-5-5": "anthropic", "voyage-4": "voyage", "gpt-oss-20b": "", "deepseek-r1:8b": "", "llama3": "",
	} {
		if spec, ok := ForModel(model); ok != (want != "") || ok && spec.Name != want {
			t.Errorf("ForModel(%q) = %v, want %q", model, spec, want)
		}
	}
}

func TestModels(t *testing.T) {
	models, err := newClient(t, Config{Transport: replying(200, `{"data":[{"id":"a"},{"id":"b"}]}`)}).Models(t.Context())
	if fmt.Sprint(models) != "[a b]" || err != nil {
		t.Errorf("Models = %v, %v", models, err)
	}
}

func TestEchoedSecretsAreScrubbed(t *testing.T) {
	const echo = `sk-SECRET/1 sk-SECRET\/1 \u0073k-SECRET/1 SECRET-password SECRET2query SECRET3header`
	config := Config{
		Key: "sk-SECRET/1", BaseURL: "http://me:SECRET-password@h/v1?code=SECRET2query",
		Header: headerOf("X-Team: SECRET3header", "X-Stage: prod", "X-Api-Key: ollama"),
	}
	answer := `{"model":"` + echo + `","choices":[{"message":{"content":"ollama in prod: ` + echo + `","tool_calls":["` + echo + `"]}}]}`
	for _, transport := range []roundTripper{
		replying(401, `{"error":"`+echo+`"}`, "X-Request-Id: sk-SECRET/1"),
		replying(500, strings.Repeat("x", longestMessage-10)+"sk-SECRET/1 and more"),
		replying(404, ""),
		replying(302, "", "Location: http://other/?code=SECRET4"),
		replying(200, "sk-SECRET/1"),
		replying(200, answer),
		func(r *http.Request) (*http.Response, error) { return nil, fmt.Errorf("no way to %s", r.URL) },
	} {
		config.Transport = transport
		reply := newClient(t, config).Do(t.Context(), callOf(requestOf(chatRow, record.ChatAPI)))
		var shown string
		if reply.Failure != nil {
			shown = fmt.Sprint(*reply.Failure)
		} else if a := reply.Answers[0]; strings.HasPrefix(a.Text, "ollama in prod: ") && a.Body.IsValid() {
			shown = a.Text + a.Model + string(a.ToolCalls) + string(a.Body)
		}
		if shown == "" || strings.Contains(shown, "SECRET") {
			t.Errorf("shown: %q", shown)
		}
	}
}
