package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A Config says where requests go, and with which credentials.
type Config struct {
	// Provider is a name from the table. Empty means "openai".
	Provider string
	// BaseURL replaces the provider's own address.
	BaseURL string
	Key     string
	// Header is added to every request, and beats the client's own headers.
	Header http.Header
	// API replaces the provider's usual wire format for chat.
	API record.API
	// Transport carries the requests. Nil means a NewTransport of the client's own.
	Transport http.RoundTripper
}

// A Client speaks to one endpoint. Many goroutines may use it at once.
type Client struct {
	spec *Spec
	// server is the row that describes the server's ways. It is not spec when OpenAI's dialect
	// is spoken at another address.
	server    *Spec
	base      *url.URL // without its user and password
	official  bool
	api       record.API
	header    http.Header
	secrets   secrets
	transport http.RoundTripper

	schema    atomic.Pointer[schemaForms]
	capFields sync.Map // model → the cap field that it was seen to need
}

// compatible describes a server of which nothing is known but that it speaks OpenAI's dialect.
var compatible = &Spec{}

// New checks a configuration. It sends nothing.
func New(config Config) (*Client, error) {
	spec, ok := Lookup(cmp.Or(config.Provider, openAI))
	if !ok {
		return nil, fmt.Errorf("there is no provider called %q; choose from %s, or give --base-url for any compatible server", config.Provider, names())
	}
	if config.API != "" && !spec.serves(config.API) {
		return nil, fmt.Errorf("%s has no %q API; it has: %s", spec.Name, config.API, apiNames(spec))
	}
	base, err := parseBase(spec, config.BaseURL)
	if err != nil {
		return nil, err
	}
	config.Key = strings.TrimSpace(config.Key)
	c := &Client{spec: spec, server: spec, base: base, transport: config.Transport, secrets: findSecrets(config, base)}
	if config.API != record.EmbeddingsAPI {
		c.api = config.API
	}
	host, known := hostedAt(base)
	c.official = host == spec && spec.BaseURL != ""
	if spec.Name == openAI {
		c.server = compatible
		if known {
			c.server = host
		}
	}
	if c.header, err = c.requestHeader(config); err != nil {
		return nil, err
	}
	base.User = nil
	if c.transport == nil {
		c.transport = NewTransport()
	}
	return c, nil
}

func names() string {
	var all []string
	for _, spec := range specs {
		all = append(all, spec.Name)
	}
	return strings.Join(all, ", ")
}

func apiNames(spec *Spec) string {
	var all []string
	for _, api := range spec.APIs {
		all = append(all, string(api))
	}
	return strings.Join(all, ", ")
}

// Spec returns the provider's row in the table.
func (c *Client) Spec() *Spec { return c.spec }

// Address names the endpoint. It is safe to store and print, and New accepts it as a BaseURL, but for the demo's.
func (c *Client) Address() string {
	if c.spec.Name == demo {
		return demo
	}
	return public(c.base)
}

// Official reports whether this is a hosted provider's own address, where its list prices hold.
func (c *Client) Official() bool { return c.official }

// Models returns the names of the models that the server lists. Its error is a *record.Failure.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if reply := c.exchange(ctx, http.MethodGet, c.atResource("/models"), payload{}, decodeInto(&list)); reply.Failure != nil {
		return nil, reply.Failure
	}
	var models []string
	for _, model := range list.Data {
		models = append(models, c.secrets.fromAnswer(model.ID))
	}
	return models, nil
}

// Check says why a request can never be sent here, or returns nil.
func (c *Client) Check(request *record.Request) *record.Failure {
	if err := c.check(request); err != nil {
		return &record.Failure{Kind: record.BadRequest, Message: err.Error()}
	}
	return nil
}

func (c *Client) check(request *record.Request) error {
	api := c.apiFor(request)
	switch {
	case c.spec.serves(api):
		return checkParams(request, api)
	case api == record.EmbeddingsAPI:
		return fmt.Errorf("%s has no embeddings; choose another --provider, such as openai or voyage", c.spec.Name)
	case api == record.ResponsesAPI:
		return fmt.Errorf("the row's body is for the Responses API, which %s lacks; write it with \"messages\", or choose another --provider", c.spec.Name)
	}
	return fmt.Errorf("%s has only embeddings; use batchllm embed, or choose another --provider", c.spec.Name)
}

// Preview returns a call as Do would send it, with no secret in the URL.
func (c *Client) Preview(call Call) (string, jsontext.Value, error) {
	body, err := c.appendBody(nil, call)
	if err != nil {
		return "", nil, err
	}
	return public(c.endpoint(c.apiFor(call.Requests[0]))), body, nil
}

// Do makes one attempt at a call. The context's deadline covers it to the last byte.
func (c *Client) Do(ctx context.Context, call Call) Reply {
	body, err := c.appendBody(make([]byte, 0, bodySize(call)), call)
	if err != nil {
		return failed(FailRow, record.BadRequest, err.Error())
	}
	shape := c.BatchShape(call)
	reply := c.exchange(ctx, http.MethodPost, c.endpoint(shape.API), bytesPayload(body), func(body io.Reader) Reply {
		return c.readReply(body, shape)
	})
	shareUsage(&reply, shape, func(i int) int { return len(call.Requests[i].Text) })
	switch shape.API {
	case record.ChatAPI:
		c.learnCapField(call.Requests[0], body, &reply)
	case record.ResponsesAPI:
		c.noticeSilentCut(call.Requests[0], &reply)
	}
	return reply
}

// decodeInto reads a reply that is one JSON value.
func decodeInto[T any](value *T) func(io.Reader) Reply {
	return func(body io.Reader) Reply {
		return readWhole(body, func(text []byte) Reply {
			if reply, isError := errorInSuccess(text); isError {
				return reply
			}
			if err := json.Unmarshal(text, value, lenient); err != nil {
				return notAnAnswer(text)
			}
			return Reply{}
		})
	}
}

var errNoRequests = errors.New("the call holds no request")
