package record

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A Kind is what a job asks of a model. The zero value is Chat.
type Kind uint8

// The kinds of job.
const (
	Chat Kind = iota
	Embed
)

// MarshalText makes a Kind read "chat" or "embed" in JSON.
func (k Kind) MarshalText() ([]byte, error) {
	if k == Embed {
		return []byte("embed"), nil
	}
	return []byte("chat"), nil
}

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(text []byte) error {
	switch string(text) {
	case "chat":
		*k = Chat
	case "embed":
		*k = Embed
	default:
		return fmt.Errorf("unknown kind of job %q", text)
	}
	return nil
}

// An API is a wire format. The zero value is the provider's usual one.
type API string

// The wire formats.
const (
	ChatAPI       API = "chat"
	ResponsesAPI  API = "responses"
	MessagesAPI   API = "messages"
	EmbeddingsAPI API = "embeddings"
)

// Settings are the parts of a request that both a job and a row can give.
// A zero field gives nothing.
type Settings struct {
	Model string `json:"model,omitzero"`
	// System is the system prompt. It may name a row's fields as {{field}}.
	System      string   `json:"system,omitzero"`
	MaxTokens   int      `json:"max_tokens,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"`
	// Dimensions is the length of an embedding.
	Dimensions int `json:"dimensions,omitzero"`
	// Params are further members of the request's body.
	Params map[string]jsontext.Value `json:"params,omitempty"`
}

// A Request is what the user asked for, before any dialect's translation.
// Requests share their slices, so treat them as read-only.
type Request struct {
	Kind  Kind
	Model string
	// Messages is the conversation of a Chat request, system prompt included.
	Messages []Message
	// Text is the text of an Embed request.
	Text       string
	MaxTokens  int
	Dimensions int
	// Params are the body's other members, temperature among them, sorted by name.
	Params []Param
	// Schema is a JSON Schema that the answer must satisfy, or nil.
	Schema jsontext.Value

	// WrittenFor is the API whose body the row spelled out in "body" or "params", if it did.
	// A body for the Responses API has no Messages: its input is among the Params.
	WrittenFor API
	// CapName is that body's name for MaxTokens, which is kept when it goes to the same API.
	CapName string
}

// A Param is one member of a JSON object.
type Param struct {
	Name  string
	Value jsontext.Value
}

// Param returns the value of the named parameter, or nil.
func (r *Request) Param(name string) jsontext.Value {
	for _, param := range r.Params {
		if param.Name == name {
			return param.Value
		}
	}
	return nil
}

// A Message is one turn of a conversation.
type Message struct {
	Role string
	// Text is the content when that is a plain string.
	Text string
	// Parts is any other content: a list of parts in OpenAI's or Anthropic's form, or null.
	Parts jsontext.Value
	// Extra holds the other members, such as name and tool_calls, sorted by name.
	Extra []Param
}

// A Key names one item's answer for good: equal keys share an answer.
type Key [16]byte

// A Setting is a part of a request that a rerun can be told to overlook.
type Setting string

// The settings.
const (
	SettingEndpoint    Setting = "endpoint"
	SettingModel       Setting = "model"
	SettingSystem      Setting = "system"
	SettingTemplate    Setting = "template"
	SettingMaxTokens   Setting = "max-tokens"
	SettingTemperature Setting = "temperature"
	SettingParams      Setting = "param"
	SettingSchema      Setting = "schema"
	SettingDimensions  Setting = "dimensions"
)
