// Package identity names requests, so that a stored answer is found again.
//
// Everything it computes is part of the stored format: if a release computed
// another key for the same request, every user would pay again. The golden
// keys in testdata guard that.
package identity

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A Hasher makes the keys of one job's requests. It is safe for concurrent use.
// It only saves work: every Hasher, the zero one too, gives a request the same key.
type Hasher struct {
	texts  []knownText
	values []knownValue
}

type knownText struct {
	text   string
	digest digest
}

type knownValue struct {
	record.Param
	digest digest
}

// NewHasher hashes once what a job's requests will share. None of it may change afterwards.
func NewHasher(systemPrompts []string, params []record.Param, schema jsontext.Value) *Hasher {
	var h Hasher
	for _, text := range systemPrompts {
		h.texts = append(h.texts, knownText{text, digestText(text)})
	}
	for _, param := range params {
		h.values = append(h.values, knownValue{param, digestValue(param)})
	}
	if schema != nil {
		h.values = append(h.values, knownValue{schemaParam(schema), digestValue(schemaParam(schema))})
	}
	return &h
}

// Wording is the job's own text in a request, before a row's fields were filled in.
type Wording struct{ system, template uint32 }

// NewWording describes a system prompt and a template. Either may be empty.
func NewWording(system, template string) Wording {
	return Wording{system: short(system), template: short(template)}
}

// Identify returns the key of a request, and its fingerprint given the hash of the row's own text.
// Which API the row was written for, and its name for the output cap, play no part.
func (h *Hasher) Identify(request *record.Request, text record.Key, wording Wording) (record.Key, Fingerprint) {
	e := newEncoder(domainKey)
	e.number(int(request.Kind))
	e.text(request.Model)
	e.text(request.Text)
	e.number(len(request.Messages))
	for i := range request.Messages {
		h.message(e, &request.Messages[i])
	}
	e.number(request.MaxTokens)
	e.number(request.Dimensions)

	var temperature, params, schema uint32
	e.number(len(request.Params))
	for _, param := range request.Params {
		value := h.value(param)
		e.digest(value)
		switch param.Name {
		case "temperature":
			temperature = fold(0, value)
		case "instructions": // a Responses body's system prompt, which the text or the wording covers
		default:
			params = fold(params, value)
		}
	}
	if request.Schema != nil {
		value := h.value(schemaParam(request.Schema))
		e.digest(value)
		schema = fold(0, value)
	}
	return e.sum().key(), Fingerprint{Text: text, Settings: [...]uint32{
		short(request.Model), wording.system, wording.template, uint32(request.MaxTokens),
		temperature, params, schema, uint32(request.Dimensions),
	}}
}

func (h *Hasher) message(e *encoder, message *record.Message) {
	e.text(message.Role)
	switch {
	case message.Parts != nil:
		e.number(contentParts)
		e.digest(digestValue(record.Param{Name: "content", Value: message.Parts}))
	case message.Role == "system":
		e.number(contentDigest)
		e.digest(h.text(message.Text))
	default:
		e.number(contentText)
		e.text(message.Text)
	}
	e.number(len(message.Extra))
	for _, member := range message.Extra {
		e.digest(digestValue(member))
	}
}

// The forms in which a message's content is encoded.
const (
	contentText = iota
	contentDigest
	contentParts
)

func (h *Hasher) text(text string) digest {
	for i := range h.texts {
		if h.texts[i].text == text { // a shared string compares by its address
			return h.texts[i].digest
		}
	}
	return digestText(text)
}

func (h *Hasher) value(param record.Param) digest {
	for i := range h.values {
		if known := &h.values[i]; known.Name == param.Name && bytes.Equal(known.Value, param.Value) {
			return known.digest
		}
	}
	return digestValue(param)
}

func schemaParam(schema jsontext.Value) record.Param {
	return record.Param{Name: "schema", Value: schema}
}

// Copy returns the key of the Nth copy of a request. Copy 0 is the key itself.
func Copy(key record.Key, n int) record.Key {
	if n == 0 {
		return key
	}
	e := newEncoder(domainCopy)
	e.bytes(key[:])
	e.number(n)
	return e.sum().key()
}

// A Source is what a row itself puts into a request, as opposed to the job's settings and wording.
type Source struct {
	Kind record.Kind
	// Text is a plain prompt or a text to embed.
	Text     string
	Messages []record.Message
	// Values are the fields that were filled in, the pictures, or a Responses body's input.
	Values []Value
}

// A Value is a named piece of a row.
type Value struct {
	Name string
	Kind jsontext.Kind
	Text string
}

// Compare orders values by name.
func (v Value) Compare(other Value) int { return strings.Compare(v.Name, other.Name) }

// Hash returns the Text of a Fingerprint.
func (s *Source) Hash() record.Key {
	e := newEncoder(domainSource)
	e.number(int(s.Kind))
	e.text(s.Text)
	e.number(len(s.Messages))
	for i := range s.Messages {
		new(Hasher).message(e, &s.Messages[i])
	}
	for _, value := range s.Values {
		e.text(value.Name)
		e.number(int(value.Kind))
		e.text(value.Text)
	}
	return e.sum().key()
}
