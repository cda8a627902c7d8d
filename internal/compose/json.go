package compose

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// A member is a value in an object or, with no name, in a list. It aliases the row.
type member struct {
	name  []byte
	value jsontext.Value
}

type members []member

type scanner struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	// The source has already refused repeated names, and looking for them is slow.
	scanOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
)

// appendMembers takes an object or a list apart. Any other value has no members.
func appendMembers(list members, container jsontext.Value) members {
	kind := container.Kind()
	if kind != '{' && kind != '[' {
		return list
	}
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.source = *bytes.NewBuffer(container)
	s.decoder.Reset(&s.source, scanOptions...)
	_, _ = s.decoder.ReadToken() // the opening that Kind saw
	for next := s.decoder.PeekKind(); next != '}' && next != ']'; next = s.decoder.PeekKind() {
		var m member
		if kind == '{' {
			m.name = unquote(s.next(container))
		}
		if m.value = s.next(container); m.value == nil {
			break
		}
		list = append(list, m)
	}
	return list
}

// next returns the next value as a part of the container, which outlives the decoder's own view.
func (s *scanner) next(container jsontext.Value) jsontext.Value {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return nil
	}
	end := int(s.decoder.InputOffset())
	return container[end-len(value) : end : end]
}

// get returns the value of exactly that name, or nil.
func (list members) get(name string) jsontext.Value {
	for i := range list {
		if string(list[i].name) == name {
			return list[i].value
		}
	}
	return nil
}

func (list members) names() []string {
	names := make([]string, len(list))
	for i := range list {
		names[i] = string(list[i].name)
	}
	return names
}

// unquote returns the text of a valid JSON string, with no copy if it has no escapes.
func unquote(value jsontext.Value) []byte {
	if len(value) >= 2 && bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
	return text
}

// quote puts U+FFFD for any invalid byte, which only a flag can hold.
func quote(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text)
	return value
}

// textOf gives a string verbatim, null as nothing, and anything else as compact JSON.
func textOf(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		return string(unquote(value))
	case '{', '[':
		compact, _ := jsontext.AppendFormat(nil, value)
		return string(compact)
	case 'n':
		return ""
	}
	return string(value)
}

// isSet reports whether a value is present and not null.
func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// encode writes members back as an object or, given '[', as a list.
func (list members) encode(kind jsontext.Kind) jsontext.Value {
	encoded := jsontext.Value{byte(kind)}
	for i, m := range list {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		if kind == '{' {
			encoded = append(append(encoded, quote(string(m.name))...), ':')
		}
		encoded = append(encoded, m.value...)
	}
	if kind == '{' {
		return append(encoded, '}')
	}
	return append(encoded, ']')
}

func fail(kind record.FailureKind, format string, args ...any) *record.Failure {
	return &record.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *record.Failure {
	return fail(record.InvalidRow, format, args...)
}

// excerpt shows the start of a value in a message.
func excerpt(value jsontext.Value) string {
	const runes = 40
	return human.Clean(human.Clip(string(value[:min(len(value), 8*runes)]), runes))
}

const mostNames = 30

// listNames words the fields that there are.
func listNames(names []string) string {
	if len(names) == 0 {
		return "no fields"
	}
	var quoted []string
	for _, name := range names[:min(len(names), mostNames)] {
		quoted = append(quoted, strconv.Quote(human.Clip(name, 60)))
	}
	if len(names) > mostNames {
		quoted = append(quoted, "and more")
	}
	return strings.Join(quoted, ", ")
}
