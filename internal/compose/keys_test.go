package compose

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

type asking struct {
	row     string
	options Options
}

func (a asking) identify(t *testing.T) (record.Key, identity.Fingerprint) {
	t.Helper()
	c := newComposer(t, a.options)
	row := c.Read(jsontext.Value(a.row))
	if row.Failure != nil {
		t.Fatalf("%s: %v", a.row, row.Failure)
	}
	return c.Identify(&row, "")
}

func TestOneRequestHasOneKeyHoweverItIsAskedFor(t *testing.T) {
	flags := record.Settings{Model: "m", System: "s", MaxTokens: 5, Temperature: new(0.0)}
	const turns = `[{"content":"s","role":"system"},{"role":"user","content":"Hi \u00e9"}]`
	want, _ := asking{`"Hi é"`, Options{Overrides: flags}}.identify(t)
	for _, a := range []asking{
		{`{"id":9,"prompt":"Hi é","gold":1}`, Options{Defaults: flags}},
		{`{"temperature":0.0,"max_tokens":5,"prompt":"Hi é","system":"s","model":"m"}`, Options{}},
		{`{"messages":` + turns + `,"model":"m"}`, Options{Defaults: record.Settings{Params: params("max_tokens", "5", "temperature", "0e0")}}},
		{`{"body":{"messages":` + turns + `,"model":"m","max_completion_tokens":5,"temperature":0,"stream":false}}`, Options{}},
		{`{"params":{"system":"s","messages":[{"role":"user","content":"Hi é"}]}}`, Options{Defaults: flags}},
		{`{"who":"é"}`, Options{Overrides: flags, Template: "Hi {{who}}"}},
		{`{"Prompt":"Hi é","Model":"m","System":"s","Max Tokens":"5","Temperature":"0"}`, Options{Table: true}},
	} {
		if got, _ := a.identify(t); got != want {
			t.Errorf("%s has another key", a.row)
		}
	}
}

func TestOverlookingNeverPairsAnotherRowsText(t *testing.T) {
	template := func(text string) Options { return Options{Template: text} }
	system := func(text string) Options { return Options{Overrides: record.Settings{System: text}} }
	const optional = "{{#a}}A {{a}}{{/a}}{{#b}}B {{b}}{{/b}}"
	for _, tt := range []struct {
		name          string
		before, after asking
		kept          bool
	}{
		{"reworded", asking{`{"a":1,"b":2}`, template("{{a}} {{b}}")}, asking{`{"b":2,"a":1,"c":3}`, template("{{b}}, {{a}}?")}, true},
		{"template added", asking{`{"prompt":"p"}`, Options{}}, asking{`{"prompt":"p"}`, template("Say {{prompt}}")}, true},
		{"values swapped", asking{`{"a":1,"b":2}`, template("{{a}} {{b}}")}, asking{`{"a":2,"b":1}`, template("{{a}}, {{b}}")}, false},
		{"field added", asking{`{"a":"x","b":"y"}`, template("{{a}}")}, asking{`{"a":"x","b":"y"}`, template("{{a}} {{b}}")}, false},
		{"other optional field", asking{`{"a":"x"}`, template(optional)}, asking{`{"b":"x"}`, template(optional + ".")}, false},
		{"list edited", asking{`{"l":[1]}`, template("{{#l}}{{.}}{{/l}}")}, asking{`{"l":[2]}`, template("{{#l}}-{{.}}{{/l}}")}, false},
		{"system reworded", asking{`{"prompt":"p","d":1}`, system("A {{d}}")}, asking{`{"prompt":"p","d":1}`, system("B {{d}}")}, true},
		{"system's field", asking{`{"prompt":"p","d":1}`, system("A {{d}}")}, asking{`{"prompt":"p","d":2}`, system("B {{d}}")}, false},
		{"system added", asking{`"p"`, Options{}}, asking{`"p"`, system("s")}, true},
		{"row's own system", asking{`{"prompt":"p","system":"1"}`, Options{}}, asking{`{"prompt":"p","system":"2"}`, Options{}}, false},
		{"Responses input", asking{`{"body":{"input":"1"}}`, Options{}}, asking{`{"body":{"input":"2"}}`, Options{}}, false},
	} {
		keyBefore, before := tt.before.identify(t)
		keyAfter, after := tt.after.identify(t)
		if keyBefore == keyAfter || before.Overlooking(nil, 0) == after.Overlooking(nil, 0) {
			t.Errorf("%s: the change goes unnoticed", tt.name)
		}
		all := identity.Facets[:]
		if kept := before.Overlooking(all, 0) == after.Overlooking(all, 0); kept != tt.kept {
			t.Errorf("%s: kept = %v", tt.name, kept)
		}
	}
}

func TestAResponsesBodysInstructionsAreItsSystemPrompt(t *testing.T) {
	const row = `{"body":{"input":"q"}}`
	_, before := asking{row, Options{Overrides: record.Settings{System: "1"}}}.identify(t)
	_, after := asking{row, Options{Overrides: record.Settings{System: "2"}}}.identify(t)
	system, param := []record.Setting{record.SettingSystem}, []record.Setting{record.SettingParams}
	if before.Overlooking(system, 0) != after.Overlooking(system, 0) || before.Overlooking(param, 0) == after.Overlooking(param, 0) {
		t.Errorf("before %x, after %x", before.Settings, after.Settings)
	}
}

func TestAChunkIsIdentifiedByItsOwnText(t *testing.T) {
	c := newComposer(t, Options{Kind: record.Embed, Chunk: 6, Template: "{{title}}\n\n{{text}}"})
	row := c.Read(jsontext.Value(`{"title":"One two three four.","text":"Five six seven eight."}`))
	chunks := c.Split(&row)
	if len(chunks) != 2 {
		t.Fatalf("chunks: %+v", chunks)
	}
	_, first := c.Identify(&row, chunks[0].Text)
	key, second := c.Identify(&row, chunks[1].Text)
	if first.Text == second.Text {
		t.Error("two chunks of a row share a text hash")
	}
	if alone, _ := (asking{`"Five six seven eight."`, Options{Kind: record.Embed}}).identify(t); key != alone {
		t.Error("a chunk and a row of the same text have different keys")
	}
}
