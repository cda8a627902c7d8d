package provider

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// schemaSupport is how a server of OpenAI's dialect can be asked for a schema.
type schemaSupport uint8

const (
	anySchema     schemaSupport = iota
	strictSchemas               // OpenAI's own rules
	jsonModeOnly
)

// schemaForms are the forms in which a schema is sent. Answers are validated against the whole
// schema afterwards, so what a provider would refuse can be left out.
type schemaForms struct {
	source jsontext.Value
	// forOpenAI and forOthers are values of response_format. Nil means that it can be asked for only in words.
	forOpenAI, forOthers jsontext.Value
	forAnthropic         jsontext.Value
	inWords              string
}

// formsOf remembers the latest schema, which is nearly always the job's only one.
func (c *Client) formsOf(schema jsontext.Value) *schemaForms {
	if forms := c.schema.Load(); forms != nil && bytes.Equal(forms.source, schema) {
		return forms
	}
	forms := &schemaForms{source: schema.Clone()}
	schema, _ = jsontext.AppendFormat(nil, schema) // a batch's line must stay one line
	forms.inWords = "Answer with one JSON value and nothing else. It must satisfy this JSON Schema:\n" + string(schema)
	isObject := parseObject(schema).text("type") == "object"

	strict := pruner{keeps: openAIKeeps, strict: true}
	pruned := strict.prune(schema)
	qualifies := isObject && !strict.unfit && !parseObject(pruned).has("anyOf")
	forms.forOthers = schemaFormat(schema, qualifies && !strict.loosened)
	if qualifies {
		forms.forOpenAI = schemaFormat(pruned, true)
	} else if isObject {
		forms.forOpenAI = schemaFormat(schema, false)
	}

	closed := pruner{keeps: anthropicKeeps}
	if pruned := closed.prune(schema); !closed.unfit && !isRecursive(parseObject(pruned)) {
		forms.forAnthropic = typed("json_schema").with("schema", pruned).json()
	}
	c.schema.Store(forms)
	return forms
}

func schemaFormat(schema jsontext.Value, strict bool) jsontext.Value {
	format := object{}.with("name", quote("answer")).with("schema", schema).with("strict", jsonFalse)
	if strict {
		format = format.with("strict", jsonTrue)
	}
	return typed("json_schema").with("json_schema", format.json()).json()
}

func (c *Client) askOpenAISchema(d draft, request *record.Request) draft {
	if request.Schema == nil {
		return d
	}
	forms := c.formsOf(request.Schema)
	format := forms.forOthers
	switch {
	case c.server.schemas == jsonModeOnly:
		if d = instruct(d, forms.inWords); forms.forOpenAI != nil {
			d.params = d.params.with("response_format", typed("json_object").json())
		}
		return d
	case c.server.SelfHosted && c.apiFor(request) == record.ResponsesAPI: // llama.cpp ignores the field there
		d = instruct(d, forms.inWords)
	case c.server.schemas == strictSchemas || !c.server.SelfHosted && gptVersion(request.Model) > 0:
		format = forms.forOpenAI
	}
	if format == nil {
		return instruct(d, forms.inWords)
	}
	d.params = d.params.with("response_format", format)
	return d
}

func (c *Client) askAnthropicSchema(d draft, schema jsontext.Value) draft {
	if schema == nil {
		return d
	}
	forms := c.formsOf(schema)
	if forms.forAnthropic == nil || c.spec.SelfHosted { // such a server ignores the field
		return instruct(d, forms.inWords)
	}
	d.params = d.params.withIn("output_config", "format", forms.forAnthropic)
	return d
}

// A pruner cuts a schema down to what one provider accepts.
type pruner struct {
	keeps func(keyword string, value jsontext.Value) bool
	// strict wants every object closed and every property required. Otherwise objects are closed for it.
	strict bool

	unfit    bool // no pruning makes it acceptable
	loosened bool // a constraint was left out
}

func bothKeep(keyword string, value jsontext.Value) bool {
	if keyword == "format" {
		return slices.Contains([]string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}, unquote(value))
	}
	return slices.Contains([]string{"type", "required", "enum", "const", "title", "description"}, keyword)
}

func openAIKeeps(keyword string, value jsontext.Value) bool {
	return bothKeep(keyword, value) || keyword == "pattern" && !strings.Contains(string(value), "(?") ||
		slices.Contains([]string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}, keyword)
}

func anthropicKeeps(keyword string, value jsontext.Value) bool {
	return bothKeep(keyword, value) || keyword == "minItems" && number(value) <= 1
}

func (p *pruner) prune(schema jsontext.Value) jsontext.Value {
	return p.pruneObject(parseObject(schema)).json()
}

func (p *pruner) pruneObject(schema object) object {
	var kept, dropped object
	for _, member := range schema {
		switch member.Name {
		case "properties", "$defs", "definitions":
			children := parseObject(member.Value)
			for i := range children {
				children[i].Value = p.prune(children[i].Value)
			}
			member.Value = children.json()
		case "items":
			member.Value = p.prune(member.Value)
		case "anyOf", "oneOf":
			p.unfit = p.unfit || kept.has("anyOf")
			p.loosened = p.loosened || member.Name == "oneOf"
			member = record.Param{Name: "anyOf", Value: mapArray(member.Value, p.pruneObject)}
		case "$ref":
			p.unfit = p.unfit || !isDefinition(unquote(member.Value))
		case "additionalProperties":
			p.unfit = p.unfit || member.Value.Kind() != 'f'
		case "allOf", "prefixItems", "patternProperties", "if", "dependentSchemas", "$dynamicRef":
			p.unfit = true // leaving it out could forbid what it allows
		case "$schema", "$id", "$comment", "examples", "default":
			continue
		default:
			if !p.keeps(member.Name, member.Value) {
				dropped, p.loosened = append(dropped, member), true
				continue
			}
		}
		kept = append(kept, member)
	}
	if dropped != nil { // the model can still be told
		kept = kept.with("description", quote(strings.TrimSpace(kept.text("description")+" "+string(dropped.json()))))
	}
	return p.close(kept)
}

// close applies the rules that concern a schema's keywords together.
func (p *pruner) close(schema object) object {
	kind := string(schema.get("type"))
	p.unfit = p.unfit || !hasAnyParam(schema, "type", "anyOf", "$ref", "enum", "const") || strings.Contains(kind, "array") && !schema.has("items")
	if p.strict {
		p.unfit = p.unfit || schema.has("$ref") && len(schema) > 1
	}
	if !strings.Contains(kind, "object") {
		return schema
	}
	properties, required := schema.child("properties"), parseArray(schema.get("required"))
	p.unfit = p.unfit || len(properties) == 0 || slices.ContainsFunc(required, func(name jsontext.Value) bool { return !properties.has(unquote(name)) })
	if p.strict {
		p.unfit = p.unfit || !schema.has("additionalProperties") || len(required) < len(properties)
	}
	return schema.with("additionalProperties", jsonFalse)
}

func isDefinition(reference string) bool {
	return reference == "#" || hasAnyPrefix(reference, "#/$defs/", "#/definitions/") && strings.Count(reference, "/") == 2
}

// isRecursive reports whether a schema's definitions refer to the whole or to themselves, by any route.
func isRecursive(root object) bool {
	refersTo := func(schema jsontext.Value, reference string) bool {
		return bytes.Contains(schema, append([]byte(`"$ref":`), quote(reference)...))
	}
	var left object
	for _, place := range []string{"$defs", "definitions"} {
		for _, definition := range root.child(place) {
			left = append(left, record.Param{Name: "#/" + place + "/" + definition.Name, Value: definition.Value})
		}
	}
	// Take away those that no other refers to. Whatever stays is part of a cycle.
	for before := len(left) + 1; len(left) < before; {
		all := left.json()
		before = len(left)
		left = slices.DeleteFunc(left, func(definition record.Param) bool { return !refersTo(all, definition.Name) })
	}
	return len(left) > 0 || refersTo(root.json(), "#")
}
