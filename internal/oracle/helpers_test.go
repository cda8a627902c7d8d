package oracle

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/batchllm/batchllm/runner/provider"
)

const key = "sk-oracle"

func openAIClient(transport http.RoundTripper) *openai.Client {
	client := openai.NewClient(openaioption.WithAPIKey(key), openaioption.WithBaseURL("https://api.openai.com/v1"),
		openaioption.WithMaxRetries(0), openaioption.WithHTTPClient(&http.Client{Transport: transport}))
	return &client
}

func anthropicClient(transport http.RoundTripper) *anthropic.Client {
	client := anthropic.NewClient(anthropicoption.WithAPIKey(key), anthropicoption.WithBaseURL("https://api.anthropic.com"),
		anthropicoption.WithMaxRetries(0), anthropicoption.WithHTTPClient(&http.Client{Transport: transport}))
	return &client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A recorder keeps a request, which goes nowhere.
type recorder struct {
	request *http.Request
	body    jsontext.Value
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.request, r.body = request, must(io.ReadAll(request.Body))
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader("{}")), Request: request}, nil
}

// sendsTheSame checks that a call makes the request that an SDK made.
func (r *recorder) sendsTheSame(t *testing.T, config provider.Config, call provider.Call) {
	t.Helper()
	var ours recorder
	config.Key, config.Transport = key, &ours
	must(provider.New(config)).Do(t.Context(), call)
	r.matches(t, &ours)
}

func (r *recorder) matches(t *testing.T, ours *recorder) {
	t.Helper()
	if ours.body.Canonicalize() != nil || r.body.Canonicalize() != nil || string(ours.body) != string(r.body) {
		t.Errorf("\nours %s\n SDK %s", ours.body, r.body)
	}
	if ours.request.Method != r.request.Method || ours.request.URL.String() != r.request.URL.String() {
		t.Errorf("ours goes to %s, the SDK's to %s", ours.request.URL, r.request.URL)
	}
	if keyOf(ours.request) != keyOf(r.request) || ours.request.Header.Get("Content-Type") != r.request.Header.Get("Content-Type") {
		t.Error("the key or the content type differs from the SDK's")
	}
}

// keyOf allows for Anthropic, which takes a key in either header.
func keyOf(request *http.Request) string {
	if key := request.Header.Get("X-Api-Key"); key != "" && request.URL.Host == "api.anthropic.com" {
		return "Bearer " + key
	}
	return request.Header.Get("Authorization")
}
