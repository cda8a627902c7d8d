package provider

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// lenient reads what servers really send. A model cut off in mid-character writes invalid UTF-8.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var (
	jsonTrue  = jsontext.Value("true")
	jsonFalse = jsontext.Value("false")
	jsonNull  = jsontext.Value("null")
)

// An object is a JSON object that keeps its order and its members' own bytes, so that
// translating one member changes no other. Its methods never modify it.
type object []record.Param

// parseObject returns nil for any other kind of value. The result aliases its input.
func parseObject(value jsontext.Value) object {
	if value.Kind() != '{' {
		return nil
	}
	children := children(value)
	members := make(object, 0, len(children)/2)
	for i := 0; i+1 < len(children); i += 2 {
		members = append(members, record.Param{Name: unquote(children[i]), Value: children[i+1]})
	}
	return members
}

// parseArray returns nil for any other kind of value. The result aliases its input.
func parseArray(value jsontext.Value) []jsontext.Value {
	if value.Kind() != '[' {
		return nil
	}
	return children(value)
}

func children(value jsontext.Value) []jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), lenient)
	var all []jsontext.Value
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; {
		var child jsontext.Value
		if child, err = decoder.ReadValue(); err == nil {
			end := int(decoder.InputOffset())
			all = append(all, value[end-len(child):end:end])
		}
	}
	return all
}

// get returns a member's value, or nil if it is missing or null.
func (o object) get(name string) jsontext.Value {
	for _, member := range o {
		if member.Name == name && member.Value.Kind() != 'n' {
			return member.Value
		}
	}
	return nil
}

func (o object) has(name string) bool     { return o.get(name) != nil }
func (o object) text(name string) string  { return unquote(o.get(name)) }
func (o object) child(name string) object { return parseObject(o.get(name)) }
func (o object) is(name, literal string) bool {
	return string(o.get(name)) == literal
}

// with sets a member. A nil value sets nothing.
func (o object) with(name string, value jsontext.Value) object {
	if value == nil {
		return o
	}
	member := record.Param{Name: name, Value: value}
	if at := slices.IndexFunc(o, func(old record.Param) bool { return old.Name == name }); at >= 0 {
		return slices.Replace(slices.Clone(o), at, at+1, member)
	}
	return append(slices.Clip(o), member)
}

// withIn sets a member of a member, such as the effort in reasoning.
func (o object) withIn(parent, name string, value jsontext.Value) object {
	if value == nil {
		return o
	}
	return o.with(parent, o.child(parent).with(name, value).json())
}

// copying sets those of the named members that another object has.
func (o object) copying(from object, names ...string) object {
	for _, name := range names {
		o = o.with(name, from.get(name))
	}
	return o
}

func (o object) without(names ...string) object {
	named := func(member record.Param) bool { return slices.Contains(names, member.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

func (o object) renaming(old, name string) object { return o.without(old).with(name, o.get(old)) }

func (o object) json() jsontext.Value {
	if len(o) == 0 {
		return jsontext.Value("{}")
	}
	text := append(o.appendMembers(make([]byte, 0, o.size()+1)), '}')
	text[0] = '{' // in place of the first comma
	return text
}

// appendMembers continues an object that has a member already.
func (o object) appendMembers(dst []byte) []byte {
	for _, member := range o {
		dst = append(appendName(dst, member.Name), member.Value...)
	}
	return dst
}

func (o object) size() int {
	size := 0
	for _, member := range o {
		size += len(member.Name) + len(member.Value) + len(`,"":`)
	}
	return size
}

// typed starts an object whose "type" says what it is.
func typed(kind string) object { return object{{Name: "type", Value: quote(kind)}} }

func array(elements []jsontext.Value) jsontext.Value {
	text := []byte{'['}
	for i, element := range elements {
		text = append(appendComma(text, i), element...)
	}
	return append(text, ']')
}

// mapArray translates each object of an array, and keeps any other value as it is.
func mapArray(value jsontext.Value, translate func(object) object) jsontext.Value {
	elements := parseArray(value)
	if elements == nil {
		return value
	}
	for i, element := range elements {
		if members := parseObject(element); members != nil {
			elements[i] = translate(members).json()
		}
	}
	return array(elements)
}

func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	return append(appendString(append(dst, ','), name), ':')
}

// appendCount adds a member unless its value is 0.
func appendCount(dst []byte, name string, count int) []byte {
	if count == 0 {
		return dst
	}
	return strconv.AppendInt(appendName(dst, name), int64(count), 10)
}

func appendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its only error reports that it replaced invalid UTF-8
	return dst
}

func quote(text string) jsontext.Value { return appendString(make([]byte, 0, len(text)+2), text) }

// unquote returns "" for any value but a string.
func unquote(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // likewise
	return string(text)
}

// number reads a number, or a string that holds one, and returns 0 for anything else.
func number(value jsontext.Value) float64 {
	n, err := strconv.ParseFloat(string(bytes.Trim(value, `"`)), 64)
	if err != nil {
		return 0
	}
	return n
}

// present returns nil for null and for an empty list, which servers send for "none".
func present(value jsontext.Value) jsontext.Value {
	if value.Kind() == 'n' || value.Kind() == '[' && len(bytes.Trim(value, "[] \t\r\n")) == 0 {
		return nil
	}
	return value
}
