package sink

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what servers send: a paid answer is not lost to one bad byte.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// The append functions take the text that leads up to their value, such as `,"name":`.

func appendInt(dst []byte, lead string, n int) []byte {
	return strconv.AppendInt(append(dst, lead...), int64(n), 10)
}

func appendString(dst []byte, lead, text string) []byte {
	dst, _ = jsontext.AppendQuote(append(dst, lead...), text) // invalid bytes become U+FFFD
	return dst
}

func appendStringIfAny(dst []byte, lead, text string) []byte {
	if text == "" {
		return dst
	}
	return appendString(dst, lead, text)
}

// appendCompact appends a value that may be indented. One that is not JSON is kept as a string.
func appendCompact(dst []byte, lead string, value jsontext.Value) []byte {
	if len(value) == 0 {
		return dst
	}
	compact, err := jsontext.AppendFormat(append(dst, lead...), value, lenient)
	if err != nil {
		return appendString(dst, lead, string(value))
	}
	return compact
}

// appendVerbatim appends a checked value in its own bytes, unless they span lines.
func appendVerbatim(dst []byte, lead string, value jsontext.Value) []byte {
	if len(value) == 0 || bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		return appendCompact(dst, lead, value)
	}
	return append(append(dst, lead...), value...)
}

// unicodeBreaks may stand raw in a JSON string, yet some readers end a line at them.
var unicodeBreaks = [...]struct{ raw, escaped []byte }{
	{[]byte("\u0085"), []byte(`\u0085`)},
	{[]byte("\u2028"), []byte(`\u2028`)},
	{[]byte("\u2029"), []byte(`\u2029`)},
}

// endLine makes the JSON from start onwards one line for every reader, and ends it.
func endLine(dst []byte, start int) []byte {
	for _, br := range unicodeBreaks {
		if bytes.Contains(dst[start:], br.raw) {
			dst = append(dst[:start], bytes.ReplaceAll(dst[start:], br.raw, br.escaped)...)
		}
	}
	return append(dst, '\n')
}

// plainText is a string's contents, nothing for null, and any other value's JSON.
func plainText(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // invalid bytes become U+FFFD
		return string(text)
	case 'n':
		return ""
	default:
		return string(value)
	}
}

// A member is one name and value of an object, as slices of that object.
type member struct {
	quotedName, value jsontext.Value
	name              []byte
	end               int // the value's end within the object
}

// A splitter takes objects apart, reusing its memory.
type splitter struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	members []member
}

// split returns an object's members as far as they can be read, valid until the next call.
func (s *splitter) split(object jsontext.Value) []member {
	s.members = s.members[:0]
	for m := range s.each(object) {
		s.members = append(s.members, m)
	}
	return s.members
}

// each reads no further than its caller does. It yields nothing for a value that is not an object.
func (s *splitter) each(object jsontext.Value) func(yield func(member) bool) {
	return func(yield func(member) bool) {
		s.source = *bytes.NewBuffer(object)
		s.decoder.Reset(&s.source, lenient)
		if opening, err := s.decoder.ReadToken(); err != nil || opening.Kind() != '{' {
			return
		}
		for s.decoder.PeekKind() == '"' {
			name, value := s.next(object), s.next(object)
			if name == nil || value == nil || !yield(member{name, value, unquote(name), int(s.decoder.InputOffset())}) {
				return
			}
		}
	}
}

func (s *splitter) next(object jsontext.Value) jsontext.Value {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return nil
	}
	end := int(s.decoder.InputOffset())
	return object[end-len(value) : end]
}

func unquote(name jsontext.Value) []byte {
	if bytes.IndexByte(name, '\\') < 0 {
		return name[1 : len(name)-1]
	}
	return []byte(plainText(name))
}

// promptField is the name under which a row that is a plain string counts as a field.
const promptField = "prompt"

// keeps reports whether name is wanted: exactly, or in another case where no field is an exact match.
func keeps(wanted []string, name string, isField func(name string) bool) bool {
	return slices.ContainsFunc(wanted, func(want string) bool {
		return want == name || strings.EqualFold(want, name) && !isField(want)
	})
}
