package provider

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

const goodChat = `{"model":"m","choices":[{"message":{"content":"hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":3,"completion_tokens":1}}`

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// headerOf reads lines of "Name: value".
func headerOf(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		if name, value, found := strings.Cut(line, ": "); found {
			header.Add(name, value)
		}
	}
	return header
}

func replying(status int, body string, header ...string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: headerOf(header...), Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

// newClient never lets a request reach the network unless the test brings a transport for it.
func newClient(t testing.TB, config Config) *Client {
	t.Helper()
	if config.Transport == nil {
		config.Transport = replying(http.StatusOK, goodChat)
	}
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func prompt(model, text string) *record.Request {
	return &record.Request{Model: model, Messages: []record.Message{{Role: "user", Text: text}}}
}

func callOf(requests ...*record.Request) Call { return Call{Requests: requests} }

func packOf(texts ...string) Call {
	var call Call
	for _, text := range texts {
		call.Requests = append(call.Requests, &record.Request{Kind: record.Embed, Model: "e", Text: text})
	}
	return call
}

// requestOf reads a row's messages and parameters.
func requestOf(row string, writtenFor record.API) *record.Request {
	members := parseObject(jsontext.Value(row))
	request := &record.Request{
		Model: "m", WrittenFor: writtenFor, MaxTokens: int(number(members.get("cap"))), Params: members.without("messages", "cap"),
	}
	for _, raw := range parseArray(members.get("messages")) {
		fields := parseObject(raw)
		message := record.Message{Role: fields.text("role"), Text: fields.text("content"), Extra: fields.without("role", "content")}
		if fields.get("content").Kind() != '"' {
			message.Parts = object{}.with("content", jsonNull).copying(fields, "content")[0].Value
		}
		request.Messages = append(request.Messages, message)
	}
	return request
}

func bodyOf(t testing.TB, client *Client, call Call) jsontext.Value {
	t.Helper()
	_, body, err := client.Preview(call)
	if err != nil || !body.IsValid() {
		t.Fatalf("Preview = %s, %v", body, err)
	}
	return body
}

func sameJSON(t testing.TB, got jsontext.Value, want string) {
	t.Helper()
	a, b := got.Clone(), jsontext.Value(want)
	if a.Canonicalize() != nil || b.Canonicalize() != nil || string(a) != string(b) {
		t.Errorf("\n got %s\nwant %s", a, b)
	}
}
