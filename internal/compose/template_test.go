package compose

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestTemplates(t *testing.T) {
	const row = `{"q":"<a> & {{n}}","n":1.50,"big":12345678901234567890,"o":{ "k" : ["\u00e9", 2.0] },"l":["x","y"],"none":null,` +
		`"a.b":"dotted","Title":"T","people":[{"name":"A"},{"name":"B"}],"no":false,"String":"s","model":"data"}`
	for template, want := range map[string]string{
		"{{q}}|{{{q}}}|{{& q }}":                           "<a> & {{n}}|<a> & {{n}}|<a> & {{n}}",
		"{{n}} {{ big }} {{no}}[{{none}}]":                 "1.50 12345678901234567890 false[]",
		"{{o}} {{l}}":                                      `{"k":["é",2.0]} ["x","y"]`,
		"{{o.k.0}} {{l[1]}} {{people[1].name}} {{a.b}}":    "é y B dotted",
		"{{title}} {{String}} {{model}}":                   "T s data",
		"{{#l}}({{.}}){{/l}} {{l.0}} {{#l}}{{n}}{{/l}}":    "(x)(y) x 1.501.50",
		"List:\n{{#people}}\n- {{name}}\n{{/people}}\nEnd": "List:\n- A\n- B\nEnd",
		"{{n}}{{#no}}a{{/no}}{{^no}}b{{/no}}{{^l}}c{{/l}}": "1.50b",
		"{{#absent}}a{{/absent}}{{^none}}{{n}}{{/none}}":   "1.50",
		"\n{{! a remark }}{{n}}\n":                         "\n1.50\n",
		`{"a": {"b": {{n}}}} {{"c": 1}} {{}} {{ '`:         `{"a": {"b": 1.50}} {{"c": 1}} {{}} {{ '`,
		`{{{n}}, 2} \frac{{\pi}}{2}`:                       `{1.50, 2} \frac{{\pi}}{2}`,
		`{{"{{"}}name}} {{n}}`:                             "{{name}} 1.50",
	} {
		checkReadings(t, Options{Template: template}, []reading{{row, "user=" + want}})
	}
}

func TestRowsOfATemplate(t *testing.T) {
	c := checkReadings(t, Options{Template: "Q: {{text}}"}, []reading{
		{`"a line"`, "user=Q: a line"},
		{`{"text":"t","system":"data","temperature":"hot"}`, "user=Q: t"},
		{`{"text":null}`, "empty_input…"},
		{`{"text":" "}`, "empty_input…"},
		{`{"body":"b"}`, `missing_field: no "text" field for --template (found "body")`},
	})
	if err := c.Audit(); err != nil {
		t.Errorf("some rows have the field, yet: %v", err)
	}
	checkReadings(t, Options{Field: "turns.0", IDField: "meta.n", Overrides: record.Settings{System: "Speak {{lang}}."}}, []reading{
		{`{"turns":["a","b"],"meta":{"n":7},"lang":"Ido","id":1,"model":"x"}`, "id=7 | system=Speak Ido. | user=a"},
		{`{"turns":[],"meta":{"n":7},"lang":"Ido"}`, "missing_field…turns.0"},
		{`{"turns":["a"],"meta":{"n":7}}`, "missing_field…lang…--system"},
		{`{"turns":["a"],"lang":"Ido"}`, "missing_field…--id-field"},
	})
}

func TestAudit(t *testing.T) {
	for _, tt := range []struct {
		options    Options
		rows, want string
	}{
		{Options{Template: "{{a}} {{typo}}"}, `{"b":1} {"a":1,"c":1}`, `no row has the field "typo" that --template names (found "b", "a", "c")…`},
		{Options{Template: "{{a}}{{#typo}}x{{/typo}}"}, `{"a":1}`, `no row has the field "typo"…`},
		{Options{Field: "input.qestion"}, `{"input":{"question":1}}`, `no row…found "input.question", "input"`},
		{Options{IDField: "key"}, `{"prompt":"p"}`, "no row…--id-field"},
		{Options{Overrides: record.Settings{System: "Reply as {{score: 1}}"}}, `"p"`, "no row…--system…braces as text"},
		{Options{Field: "output"}, `{"row":1,"status":"error","attempts":1}`, ""},
		{Options{Template: "{{a}}{{#l}}{{b}}{{/l}}"}, `{"a":1,"l":[]}`, ""},
	} {
		c := newComposer(t, tt.options)
		for row := range strings.FieldsSeq(tt.rows) {
			c.Read(jsontext.Value(row))
		}
		got := ""
		if err := c.Audit(); err != nil {
			got = err.Error()
		}
		if !matches(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.rows, got, tt.want)
		}
	}
}

func TestNestedSectionsCannotExhaustMemory(t *testing.T) {
	row := `{"t":"` + strings.Repeat("x", 1<<20) + `","l":[` + strings.Repeat("1,", 999) + `1]}`
	checkReadings(t, Options{Template: "{{#l}}{{#l}}{{t}}{{/l}}{{/l}}"}, []reading{{row, "too_long…"}})
}
