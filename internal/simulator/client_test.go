package simulator

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An exchange is what a client got back.
type exchange struct {
	status int
	header http.Header
	body   string
	err    error
}

// A client speaks to a server by hand, so that these tests need none of the product's code.
type client struct {
	transport http.RoundTripper
	base      string
	header    http.Header
}

func clientOf(server *Server) client {
	return client{server, "http://simulator.invalid/v1", http.Header{"Anthropic-Version": {"2023-06-01"}}}
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) do(ctx context.Context, method, path, body string) exchange {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return exchange{err: err}
	}
	request.Header = c.header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return exchange{err: err}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return exchange{response.StatusCode, response.Header, string(data), err}
}

func (c client) get(path string) exchange {
	return c.do(context.Background(), http.MethodGet, path, "")
}

func (c client) post(path, body string) exchange {
	return c.do(context.Background(), http.MethodPost, path, body)
}

const chatPath = "/chat/completions"

func (c client) chat(prompt string) exchange { return c.post(chatPath, chatBody(prompt, "")) }

func chatBody(prompt, more string) string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%s}]%s}`, encode(prompt), more)
}

// at returns the JSON at a path such as "choices/0/message", with a string's quotes taken off.
func at(document, path string) string {
	decoder := jsontext.NewDecoder(strings.NewReader(document))
	value, _ := decoder.ReadValue()
	for step := range strings.SplitSeq(path, "/") {
		var members map[string]jsontext.Value
		var items []jsontext.Value
		if json.Unmarshal(value, &items) == nil {
			members = map[string]jsontext.Value{}
			for i, item := range items {
				members[fmt.Sprint(i)] = item
			}
		} else {
			_ = json.Unmarshal(value, &members) // a scalar has no members
		}
		value = members[step]
	}
	text := string(value)
	if value.Kind() == '"' {
		_ = json.Unmarshal(value, &text)
	}
	return text
}

// expect checks a reply's status, and its body against pairs of path and value.
func (e exchange) expect(t testing.TB, status int, pairs ...string) exchange {
	t.Helper()
	if e.err != nil || e.status != status {
		t.Fatalf("got status %d, error %v, body %s; want status %d", e.status, e.err, e.body, status)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := at(e.body, pairs[i]); got != pairs[i+1] {
			t.Errorf("%s = %q, want %q in %s", pairs[i], got, pairs[i+1], e.body)
		}
	}
	return e
}
