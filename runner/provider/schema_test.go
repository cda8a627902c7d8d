package provider

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestSchemasAreAskedForInEachProvidersWay(t *testing.T) {
	const (
		closed    = `{"type":"object","properties":{"minimum":{"type":"integer","minimum":1}},"required":["minimum"],"additionalProperties":false}`
		open      = `{"type":"object","properties":{"a":{"type":"string"}}}`
		long      = `{"$schema":"x","type":"object","properties":{"a":{"type":"string","minLength":2}},"required":["a"],"additionalProperties":false}`
		recursive = `{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"type":"array","items":{"$ref":"#/$defs/b"}},"b":{"$ref":"#/$defs/a"}}}`
		list      = `{"type":"array","items":{"type":"string"}}`
		inWords   = "must satisfy this JSON Schema"
	)
	tests := []struct {
		name         string
		config       Config
		schema, want string
	}{
		{"strict", Config{}, closed, `"schema":` + closed + `,"strict":true`},
		{"open objects are not strict", Config{}, open, `"schema":` + open + `,"strict":false`},
		{"a refused keyword becomes prose", Config{}, long, `{"type":"string","description":"{\"minLength\":2}"}},"required":["a"],"additionalProperties":false},"strict":true`},
		{"a grammar gets it all", Config{Provider: "llamacpp"}, long, `"schema":` + long},
		{"llama.cpp's Responses", Config{Provider: "llamacpp", API: record.ResponsesAPI}, open, inWords},
		{"OpenAI wants an object", Config{}, list, inWords},
		{"Responses", Config{API: record.ResponsesAPI}, closed, `"text":{"format":{"type":"json_schema","name":"answer","schema":` + closed + `,"strict":true}}`},
		{"Anthropic closes objects", Config{Provider: "anthropic"}, open, `"output_config":{"format":{"type":"json_schema","schema":` + open[:len(open)-1] + `,"additionalProperties":false}}}`},
		{"Anthropic has no bounds", Config{Provider: "anthropic"}, closed, `{"minimum":{"type":"integer","description":"{\"minimum\":1}"}}`},
		{"Anthropic has no recursion", Config{Provider: "anthropic"}, recursive, inWords},
		{"Anthropic has references", Config{Provider: "anthropic"}, strings.Replace(recursive, `"b":{"$ref":"#/$defs/a"}`, `"b":{"type":"null"}`, 1), `"output_config"`},
		{"Anthropic has no maps", Config{Provider: "anthropic"}, `{"type":"object","additionalProperties":{"type":"string"}}`, inWords},
		{"DeepSeek's mode", Config{Provider: "deepseek"}, open, `"response_format":{"type":"json_object"}`},
		{"DeepSeek's words", Config{Provider: "deepseek"}, open, inWords},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			request := prompt("m", "hi")
			request.Schema = jsontext.Value(tt.schema)
			if body := bodyOf(t, newClient(t, tt.config), callOf(request)); !strings.Contains(string(body), tt.want) {
				t.Errorf("%s\nlacks %s", body, tt.want)
			}
		})
	}
}
