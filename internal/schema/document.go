package schema

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type object map[string]jsontext.Value

// members returns nil for anything but an object.
func members(document jsontext.Value) object {
	var members object
	if json.Unmarshal(document, &members) != nil {
		return nil
	}
	return members
}

func (o object) hasOnly(names ...string) bool {
	for name := range o {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// Unwrap returns the schema inside OpenAI's {"name", "schema"} or a whole response_format,
// and any other document as it is. Neither wrapper could be meant as a schema itself.
func Unwrap(document jsontext.Value) jsontext.Value {
	outer := members(document)
	if kind, typed := outer["type"]; typed && string(kind) != `"json_schema"` {
		return document
	}
	switch {
	case outer["json_schema"].Kind() == '{' && outer.hasOnly("type", "json_schema"):
		return Unwrap(outer["json_schema"])
	case outer["schema"].Kind() == '{' && outer.hasOnly("type", "name", "description", "strict", "schema"):
		return outer["schema"]
	}
	return document
}

// constrains tells a schema from an example of an answer, which as a schema would accept anything.
func constrains(document jsontext.Value) bool {
	names := slices.Collect(maps.Keys(members(document)))
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "$") || slices.Contains([]string{
			"type", "properties", "patternProperties", "additionalProperties", "required", "items", "prefixItems",
			"enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "pattern", "minimum", "maximum",
			"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
		}, name)
	})
}

// Properties returns the names of a schema's top-level properties, in order.
func Properties(document jsontext.Value) []string {
	root := members(Unwrap(document))
	properties := root["properties"]
	if properties == nil {
		properties = root.referenced()["properties"]
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(properties))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var names []string
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken() // members has validated it
		names = append(names, name.String())
		_ = decoder.SkipValue()
	}
	return names
}

// referenced follows a root that only points into its own definitions, as generated schemas do.
func (o object) referenced() object {
	var reference string
	if json.Unmarshal(o["$ref"], &reference) != nil || !strings.HasPrefix(reference, "#/") {
		return nil
	}
	for name := range jsontext.Pointer(reference[1:]).Tokens() {
		o = members(o[name])
	}
	return o
}
