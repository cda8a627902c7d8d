// Package schema checks a model's answers against a JSON Schema.
// A schema is used as it stands: nothing is loaded from the network or the disk.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/batchllm/batchllm/internal/human"
)

// A Schema is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
}

const location = "batchllm:///schema.json"

// Compile reads a JSON Schema, or OpenAI's wrapper around one.
func Compile(document jsontext.Value) (*Schema, error) {
	document = Unwrap(document)
	if err := json.Unmarshal(document, new(jsontext.Value)); err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON: %s", syntaxFault(err))
	}
	if document.Kind() != '{' {
		return nil, errors.New(`the schema must be a JSON object, such as {"type": "object", "properties": {…}}`)
	}
	if !constrains(document) {
		return nil, errors.New(`the schema has no keyword such as "type" or "properties", so it would accept any answer; ` +
			`give a JSON Schema, not an example of the answer`)
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // it knows no scheme, not even file
	if err := compiler.AddResource(location, parsed); err != nil {
		return nil, compileError(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, compileError(err)
	}
	return &Schema{compiled}, nil
}

func compileError(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf(`the schema refers to %s, and nothing is loaded from outside it; copy that part into its "$defs"`,
			human.Clean(strings.TrimPrefix(load.URL, "batchllm:///")))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return fmt.Errorf("the schema is not a valid JSON Schema: %s", describe(invalid.Err))
	}
	return fmt.Errorf("the schema is not a valid JSON Schema: %s", human.Clean(strings.ReplaceAll(err.Error(), location, "")))
}

// Check returns a reply as compact JSON, with numbers digit for digit. The reply may stand in
// a Markdown code fence. An error says briefly what is wrong, in words fit for the model.
func (s *Schema) Check(reply string) (jsontext.Value, error) {
	value, err := jsontext.AppendFormat(nil, unfence(reply))
	if err != nil {
		return nil, fmt.Errorf("the answer is not valid JSON: %s", syntaxFault(err))
	}
	parsed, err := parse(value)
	if err != nil {
		return nil, fmt.Errorf("the answer cannot be checked: %s", syntaxFault(err))
	}
	if err := s.compiled.Validate(parsed); err != nil {
		return nil, fmt.Errorf("the answer does not satisfy the schema: %s", describe(err))
	}
	return value, nil
}

// unfence returns the inside of a reply that is one fenced block, and any other reply as it is.
func unfence(reply string) string {
	reply = strings.TrimSpace(reply)
	inside := strings.Trim(reply, "`")
	if !strings.HasPrefix(reply, "```") || !strings.HasSuffix(reply, "```") {
		return reply
	}
	if language := "json"; len(inside) >= len(language) && strings.EqualFold(inside[:len(language)], language) {
		return inside[len(language):]
	}
	return inside
}
