package simulator

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// dialects say the same thing in three ways. Each body takes the cap.
var dialects = []struct {
	path, body, text, finish, whole, cut, output string
}{
	{
		chatPath, `{"model":"m","max_completion_tokens":%d,"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Why?"}]}`,
		"choices/0/message/content", "choices/0/finish_reason", "stop", "length", "usage/completion_tokens",
	},
	{
		"/responses", `{"model":"m","max_output_tokens":%d,"instructions":"Be brief.","input":"Why?"}`,
		"output/0/content/0/text", "status", "completed", "incomplete", "usage/output_tokens",
	},
	{
		"/messages", `{"model":"m","max_tokens":%d,"system":"Be brief.","messages":[{"role":"user","content":[{"type":"text","text":"Wh"},{"type":"text","text":"y?"}]}]}`,
		"content/0/text", "stop_reason", "end_turn", "max_tokens", "usage/output_tokens",
	},
}

func TestEveryDialectGivesTheSameAnswerAndHonoursTheCap(t *testing.T) {
	server := New(Config{OutputTokens: Range{40, 40}})
	c := clientOf(server)
	want := at(c.post(chatPath, fmt.Sprintf(dialects[0].body, 100)).body, dialects[0].text)
	if !strings.HasPrefix(want, Mark("Why?")) || !strings.Contains(want, "simulated") || Mark("Why?") == Mark("Why!") {
		t.Fatalf("answer %q does not identify its prompt", want)
	}
	for _, d := range dialects {
		c.post(d.path, fmt.Sprintf(d.body, 100)).expect(t, 200, d.text, want, d.finish, d.whole, d.output, "40")
		c.post(d.path, fmt.Sprintf(d.body, 20)).expect(t, 200, d.text, want[:len(want)-80], d.finish, d.cut, d.output, "20")
	}
	if got := server.Ledger(); got.Billed["Why?"] != (Bills{Live: 7}) || got.Live != (Usage{InputTokens: 7 * 4, OutputTokens: 220}) || got.Repaid() != 6 {
		t.Errorf("ledger = %+v", got)
	}
}

func TestAnswersDependOnTheSettings(t *testing.T) {
	c, seen := clientOf(New(Config{})), map[string]string{}
	for _, more := range []string{"", `,"temperature":0`, `,"temperature":1`, `,"top_p":1`, `,"seed":7`} {
		text := at(c.post(chatPath, chatBody("Why?", more)).body, dialects[0].text)
		if other, repeated := seen[text]; repeated {
			t.Errorf("%q and %q both give %q", more, other, text)
		}
		seen[text] = more
	}
}

func TestRefusedRequests(t *testing.T) {
	server := New(Config{
		Key: "right", Models: []string{"m"}, OnlyListed: true, ContextTokens: 10,
		Pack: PackLimit{Inputs: 2, Tokens: 5, TokensPerInput: 4, Bytes: 100},
	})
	c := clientOf(server).with("Authorization", "Bearer right")
	embed := func(input string) exchange { return c.post("/embeddings", `{"model":"m","input":`+input+`}`) }
	tests := []struct {
		name   string
		got    exchange
		status int
		says   string
	}{
		{"wrong key", c.with("Authorization", "Bearer wrong").chat("a"), 401, "provided: wrong"},
		{"unlisted model", c.post("/responses", `{"model":"other","input":"a"}`), 404, "model_not_found"},
		{"no model", c.post("/responses", `{"input":"a"}`), 400, "model parameter"},
		{"unknown path", c.get("/nothing"), 404, "unknown_url"},
		{"not JSON", c.post(chatPath, `{`), 400, "cannot be read"},
		{"long prompt", c.chat(strings.Repeat("a", 41)), 400, "context_length_exceeded"},
		{"no cap at Anthropic", c.post("/messages", chatBody("a", "")), 400, "max_tokens"},
		{"system turn at Anthropic", c.post("/messages", strings.Replace(chatBody("a", `,"max_tokens":9`), "user", "system", 1)), 400, "role"},
		{"no version at Anthropic", c.with("Anthropic-Version", "").post("/messages", "{}"), 400, "anthropic-version"},
		{"many inputs", embed(`["a","b","c"]`), 400, "2 or less"},
		{"many tokens", embed(`["twelve bytes","twelve bytes"]`), 400, "max_tokens_per_request"},
		{"many bytes", embed(`"a"` + strings.Repeat(" ", 100)), 413, "too large"},
		{"long input", embed(`"seventeen bytes.."`), 400, "context_length_exceeded"},
		{"empty input", embed(`["a",""]`), 400, "input[1]"},
	}
	for _, tt := range tests {
		if tt.got.status != tt.status || !strings.Contains(tt.got.body, tt.says) {
			t.Errorf("%s: got %d %s, want %d and %q", tt.name, tt.got.status, tt.got.body, tt.status, tt.says)
		}
	}
	if billed := server.Ledger().Billed; len(billed) != 0 {
		t.Errorf("billed %v", billed)
	}
	clientOf(server).with("X-Api-Key", "right").get("/models").expect(t, 200, "data/0/id", "m")
}

func TestExamplesSatisfyTheirSchemas(t *testing.T) {
	schemas := []string{
		`{"type":"object","properties":{"sentiment":{"enum":["good","bad"]},"score":{"type":"integer","minimum":1,"maximum":5}},"required":["sentiment","score","other"]}`,
		`{"properties":{"a":{"type":["null","string"],"maxLength":3},"b":{"const":7},"c":true,"d":{"type":"boolean"}},"additionalProperties":false}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.01}`,
		`{"type":"integer","maximum":-1000,"multipleOf":7}`,
		`{"type":"integer","minimum":2.5,"exclusiveMaximum":4}`,
		`{"type":"number","minimum":0,"maximum":1,"multipleOf":0.1}`,
		`{"type":"string","minLength":100}`,
		`{"type":"array","items":{"enum":[1,2,3]},"minItems":3,"uniqueItems":true}`,
		`{"type":"array","prefixItems":[{"type":"string","format":"date"},{"type":"string","format":"uuid"}],"maxItems":2}`,
		`{"$ref":"#/$defs/node","$defs":{"node":{"type":"object","required":["next","kids"],"properties":{
			"next":{"anyOf":[{"$ref":"#/$defs/node"},{"type":"null"}]},"kids":{"type":"array","items":{"$ref":"#"}}}}}}`,
		`{"allOf":[{"$ref":"#/definitions/a"},{"properties":{"b":{"type":"null"}},"required":["b"]}],"definitions":{"a":{"properties":{"a":{"type":"number"}},"required":["a"]}}}`,
	}
	c := clientOf(New(Config{}))
	for _, text := range schemas {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		if err != nil || compiler.AddResource("mem:schema", document) != nil {
			t.Fatalf("bad schema %s", text)
		}
		validator := compiler.MustCompile("mem:schema")
		for i := range 20 {
			reply := c.post(chatPath, chatBody(fmt.Sprint(i), `,"response_format":{"type":"json_schema","json_schema":{"schema":`+text+`}}`))
			answer := at(reply.body, dialects[0].text)
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(answer))
			if err == nil {
				err = validator.Validate(value)
			}
			if err != nil {
				t.Fatalf("%s is no example of %s: %v", answer, text, err)
			}
		}
	}
}

func TestEndlessSchemaStillGetsAReply(t *testing.T) {
	const endless = `{"type":"array","minItems":1000000000,"items":{"$ref":"#"}}`
	reply := clientOf(New(Config{})).post("/responses", `{"model":"m","input":"a","text":{"format":{"schema":`+endless+`}}}`)
	if reply.expect(t, 200); len(reply.body) > 1<<20 {
		t.Errorf("the reply has %d bytes", len(reply.body))
	}
}

func TestVectors(t *testing.T) {
	dot := func(a, b string) (sum float64) {
		other := Vector(b, 256)
		for i, x := range Vector(a, 256) {
			sum += float64(x * other[i])
		}
		return sum
	}
	const lease = "The tenant pays the rent monthly."
	if near, far := dot(lease, "When is the RENT paid by a tenant?"), dot(lease, "The comet passes the planet."); near < far+0.2 {
		t.Errorf("shared words give %v, and none %v", near, far)
	}
	if dot(lease, lease) < 0.9999 || math.Abs(dot("?", "?")-1) > 1e-4 || dot("a b", "b a") > 0.999 {
		t.Error("vectors must have length 1, and differ for different texts")
	}

	c := clientOf(New(Config{}))
	const body = `{"model":"m","input":["a","b c"],"dimensions":8,"encoding_format":"%s"}`
	want := Vector("b c", 8)
	c.post("/embeddings", fmt.Sprintf(body, "base64")).
		expect(t, 200, "data/1/index", "1", "data/1/embedding", base64.StdEncoding.EncodeToString(littleEndian(want)), "usage/prompt_tokens", "2")
	var floats []float32
	if err := json.Unmarshal([]byte(at(c.post("/embeddings", fmt.Sprintf(body, "float")).body, "data/1/embedding")), &floats); err != nil || !slices.Equal(floats, want) {
		t.Errorf("floats = %v, %v; want %v", floats, err, want)
	}
}

func TestPromptCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(New(Config{Latency: Latency{Base: time.Second}}))
		ask := func(prefixTokens int, read, written string) {
			system := fmt.Sprintf(`,"max_tokens":9,"system":[{"type":"text","text":"%s","cache_control":{"type":"ephemeral"}}]`, strings.Repeat("four", prefixTokens))
			c.post("/messages", chatBody("Why?", system)).expect(t, http.StatusOK, "usage/cache_read_input_tokens", read, "usage/cache_creation_input_tokens", written)
		}
		go ask(2000, "0", "2000")
		ask(2000, "0", "2000") // the first has not begun to answer
		for range 2 {
			time.Sleep(4 * time.Minute)
			ask(2000, "2000", "0")
		}
		time.Sleep(6 * time.Minute)
		ask(2000, "0", "2000")
		ask(1000, "0", "0")
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	pack := `{"model":"m","encoding_format":"base64","input":` + string(encode(slices.Repeat([]string{strings.Repeat("some words ", 50)}, 100))) + `}`
	for _, bench := range []struct{ name, path, body string }{
		{"short prompt", chatPath, chatBody("Why is the sky blue?", "")},
		{"long prompt", chatPath, chatBody(strings.Repeat("some words ", 1000), "")},
		{"pack of 100", "/embeddings", pack},
	} {
		b.Run(bench.name, func(b *testing.B) {
			c := clientOf(New(Config{Quota: perMinute(1e12)}))
			b.ReportAllocs()
			for b.Loop() {
				if reply := c.post(bench.path, bench.body); reply.status != http.StatusOK {
					b.Fatal(reply)
				}
			}
		})
	}
}
