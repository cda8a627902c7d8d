package compose

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func newComposer(t testing.TB, options Options) *Composer {
	t.Helper()
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func params(pairs ...string) map[string]jsontext.Value {
	values := map[string]jsontext.Value{}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = jsontext.Value(pair[1])
	}
	return values
}

// describe spells all that a row came to on one line, leaving out what is unset.
func describe(row Row) string {
	if row.Failure != nil {
		return fmt.Sprintf("%s: %s", row.Failure.Kind, row.Failure.Message)
	}
	var words []string
	add := func(name string, value any) {
		if text := fmt.Sprint(value); text != "" && text != "0" && text != "[]" {
			words = append(words, name+"="+text)
		}
	}
	request := row.Request
	add("id", string(row.ID))
	add("for", request.WrittenFor)
	add("model", request.Model)
	add("text", request.Text)
	for _, m := range request.Messages {
		words = append(words, m.Role+"="+m.Text+string(m.Parts))
		for _, extra := range m.Extra {
			words = append(words, "+"+extra.Name+"="+string(extra.Value))
		}
	}
	add("cap", request.MaxTokens)
	add("as", request.CapName)
	add("dimensions", request.Dimensions)
	for _, param := range request.Params {
		words = append(words, param.Name+":"+string(param.Value))
	}
	add("overridden", row.Overridden)
	add("shown", string(row.Shown))
	return strings.Join(words, " | ")
}

// A reading's want is the whole description or, if it holds "…", its pieces in order.
type reading struct{ row, want string }

func checkReadings(t *testing.T, options Options, readings []reading) *Composer {
	t.Helper()
	c := newComposer(t, options)
	for _, r := range readings {
		raw := jsontext.Value(r.row)
		if !raw.IsValid() {
			t.Fatalf("the test's row is not JSON: %s", r.row)
		}
		if got := describe(c.Read(raw)); !matches(got, r.want) {
			t.Errorf("%s\n got %s\nwant %s", r.row, got, r.want)
		}
		if string(raw) != r.row {
			t.Errorf("Read changed %s into %s", r.row, raw)
		}
	}
	return c
}

func matches(got, want string) bool {
	pieces := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, pieces[0])
	for _, piece := range pieces[1:] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && (len(pieces) > 1 || rest == "")
}

func TestChatShapes(t *testing.T) {
	checkReadings(t, Options{}, []reading{
		{`"just\na string"`, "user=just\na string"},
		{` { "id" : 12345678901234567890.0 , "pr\u006fmpt" : "\u00e9" } `, "id=12345678901234567890.0 | user=é"},
		{`{"prompt":"p","system":"s","gold":1,"metadata":{"a":1},"user":"u"}`, "system=s | user=p"},
		{`{"prompt":"p","system":null,"temperature":null,"model":null,"id":null,"messages":null}`, "user=p"},
		{`{"prompt":"p","top_p":1,"seed":9007199254740993,"max_tokens":5.0,"stream":true}`,
			"user=p | cap=5 | as=max_tokens | seed:9007199254740993 | top_p:1"},
		{`{"prompt":"p","n":57,"thinking":"step 1","body":"an email"}`, "user=p"},
		{`{"messages":[{"content":"q","role":"user","name":"n"}],"n":2,"model":"m"}`, `model=m | user=q | +name="n" | n:2`},
		{`{"messages":[{"role":"user","content":"q"},{"role":"assistant","tool_calls":[1]},{"role":"tool","content":""}]}`,
			"user=q | assistant=null | +tool_calls=[1] | tool="},
		{`{"custom_id":"c","url":"https://elsewhere.invalid/v1/chat/completions","body":{"model":"m","metadata":{"a":1},"stream":true,` +
			`"stream_options":{},"max_completion_tokens":7,"max_tokens":9,"messages":[{"role":"user","content":"q"}]}}`,
			`id="c" | for=chat | model=m | user=q | cap=7 | as=max_completion_tokens | metadata:{"a":1}`},
		{`{"params":{"system":[{"type":"text","text":"s"}],"messages":[{"role":"user","content":"q"}],"top_k":3}}`,
			`for=messages | system=[{"type":"text","text":"s"}] | user=q | top_k:3`},
		{`{"url":"/v1/responses","body":{"input":"q","instructions":"s","max_output_tokens":3}}`,
			`for=responses | cap=3 | as=max_output_tokens | input:"q" | instructions:"s"`},
		{`{"ID":1,"Prompt":"p","System":"s","Temperature":0}`, "id=1 | system=s | user=p | temperature:0"},
		{`{"prompt":"p","Prompt":"other","Temperature":21,"Model":"Golf","System":"Linux"}`, "user=p"},
	})
}

func TestRowsThatAreNotSent(t *testing.T) {
	checkReadings(t, Options{}, []reading{
		{`""`, "empty_input…"},
		{`null`, "empty_input…"},
		{`{"prompt":null}`, `empty_input: "prompt" is empty`},
		{`{"prompt":" \n\u3000"}`, "empty_input…"},
		{`{"messages":[]}`, "empty_input…"},
		{`{"messages":null}`, "empty_input…"},
		{`{"messages":[{"role":"system","content":"s"},{"role":"user","content":null}]}`, "empty_input…"},
		{`{"messages":[{"role":"user","content":[{"type":"text","text":" "}]}]}`, "empty_input…"},
		{`{"url":"/v1/responses","body":{"input":""}}`, "empty_input…"},
		{`42`, "invalid_row…object or a string"},
		{`["a"]`, "invalid_row…object or a string"},
		{`{"id":1,"question":"q"}`, `invalid_row…found "id", "question"…--field question…--template`},
		{`{"PROMPT":"a","Prompt":"b"}`, `invalid_row: no "prompt"…`},
		{`{"model":"m","input":"q"}`, "invalid_row…batchllm embed"},
		{`{"url":"/v1/embeddings","body":{"input":"q"}}`, "invalid_row…batchllm embed"},
		{`{"url":"/v1/completions","body":{"prompt":"q"}}`, `invalid_row: "body" has no "messages"…`},
		{`{"prompt":{"a":1}}`, "invalid_row…--field prompt"},
		{`{"prompt":[{"role":"user","content":"q"}]}`, `invalid_row…call the field "messages"`},
		{`{"prompt":{"0":"a","1":"b"}}`, `invalid_row…orient="records"`},
		{`{"data":[{"prompt":"a"}]}`, `invalid_row…jq -c '.["data"][]'`},
		{`{"row":1,"status":"ok","output":"a","attempts":1,"input":"q"}`, "invalid_row: this is a line of batchllm's output…--field output"},
		{`{"prompt":"p","temperature":"hot"}`, `invalid_row: "temperature" must be a number…--field`},
		{`{"prompt":"p","max_tokens":0}`, "invalid_row…above 0"},
		{`{"prompt":"p","system":3}`, "invalid_row…system prompt"},
		{`{"messages":"hi"}`, "invalid_row…must be a list"},
		{`{"messages":["hi"]}`, "invalid_row: message 1…role"},
		{`{"messages":[{"role":"user","content":4}]}`, "invalid_row: message 1…content"},
		{`{"row":1,"status":"error","attempts":1,"error":{"message":"boom"},"prompt":"p"}`, "upstream…boom"},
		{`{"row":1,"status":"truncated","attempts":1,"prompt":"p"}`, "upstream…truncated"},
		{`{"row":1,"status":"open","prompt":"p"}`, "user=p"},
	})
}

func TestPrecedence(t *testing.T) {
	job := record.Settings{Model: "job", System: "J", MaxTokens: 9, Temperature: new(0.5), Params: params("top_p", " 0.1", "seed", "1")}
	const full = `{"model":"own","system":"O","prompt":"p","max_tokens":3,"temperature":1,"top_p":1}`
	const fromJob = "model=job | system=J | user=p | cap=9…seed:1 | temperature:0.5 | top_p:0.1"
	checkReadings(t, Options{Defaults: job}, []reading{
		{`"p"`, fromJob},
		{full, "model=own | system=O | user=p | cap=3 | as=max_tokens | seed:1 | temperature:1 | top_p:1"},
		{`{"messages":[{"role":"developer","content":"O"},{"role":"user","content":"p"}]}`, "model=job | developer=O | user=p…"},
	})
	checkReadings(t, Options{Overrides: job, Defaults: record.Settings{Model: "low", System: "L", Params: params("seed", "2")}}, []reading{
		{`"p"`, fromJob},
		{full, fromJob + " | overridden=[model max-tokens temperature param system]"},
		{`{"model":"job","system":"J","prompt":"p","temperature":0.50}`,
			"model=job | system=J | user=p | cap=9 | seed:1 | temperature:0.5 | top_p:0.1"},
		{`{"body":{"messages":[{"role":"system","content":"O"},{"role":"user","content":"p"}]}}`, "for=chat | " + fromJob + " | overridden=[system]"},
		{`{"body":{"input":"q","instructions":"O"}}`, `for=responses…instructions:"J"…overridden=[system]`},
	})
	checkReadings(t, Options{Schema: jsontext.Value(`{}`)}, []reading{
		{`{"prompt":"p","response_format":{"type":"text"}}`, "user=p | overridden=[schema]"},
	})
}

func TestTables(t *testing.T) {
	checkReadings(t, Options{Table: true}, []reading{
		{`{"Custom ID":"007","PROMPT":"p","Max-Tokens":" 12 ","temperature":".5","Top P":"","logprobs":"TRUE","system":"","model":""}`,
			`id="007" | user=p | cap=12 | as=max_tokens | logprobs:true | temperature:0.5`},
		{`{"prompt":"p","seed":"12345678901234567890","stop":"[\"a\"]","body":"{}"}`, `user=p | seed:12345678901234567890 | stop:["a"]`},
		{`{"prompt":"p","stop":"42"}`, `user=p | stop:"42"`},
		{`{"prompt":"p","messages":""}`, "user=p"},
		{`{"prompt":"","messages":"[{\"role\":\"user\",\"content\":\"q\"}]"}`, "user=q"},
		{`{"prompt":"p","temperature":"0,7"}`, `invalid_row: "temperature" must be a number…"0,7"`},
		{`{"prompt":"p","temperature":"NaN"}`, "invalid_row…"},
	})
	checkReadings(t, Options{Table: true, Template: "{{review_text}} {{No. of stars}}{{#late}}!{{/late}}", IDField: "order-id"}, []reading{
		{`{"Order ID":"1","Review Text":"good","no. of stars":"05","model":"Golf","late":"FALSE"}`, `id="1" | user=good 05`},
	})
}

func TestEmbeddingRows(t *testing.T) {
	checkReadings(t, Options{Kind: record.Embed}, []reading{
		{`"t"`, "text=t"},
		{`{"id":"a","text":"t","temperature":3}`, `id="a" | text=t`},
		{`{"model":"m","input":["t"],"dimensions":8,"encoding_format":"float"}`, "model=m | text=t | dimensions=8"},
		{`{"custom_id":1,"url":"/v1/embeddings","body":{"input":"t","user":"u","encoding_format":"base64"}}`, `id=1 | for=embeddings | text=t | user:"u"`},
		{`{"input":["a","b"]}`, "invalid_row…2 texts…row of its own"},
		{`{"input":[1,2]}`, "invalid_row…token numbers"},
		{`{"row":1,"status":"ok","output":"a","model":"chat","attempts":1,"input":"q"}`, "invalid_row…--field output"},
		{`{"row":1,"status":"ok","attempts":1,"text":"a chunk","input":{}}`, "invalid_row…--field text"},
		{`{"input":[]}`, "empty_input…"},
		{`{"text":null}`, "empty_input…"},
		{`{"prompt":"p"}`, "invalid_row…--field prompt…batchllm run"},
		{`{"params":{"messages":[]}}`, "invalid_row…batchllm run"},
	})
}

func TestTextOverTheModelsLimit(t *testing.T) {
	row := func(model string, words int) string {
		return fmt.Sprintf(`{"model":%q,"input":%q}`, model, strings.Repeat(" word", words))
	}
	options := Options{Kind: record.Embed, MaxEmbedTokens: func(model string) int {
		return map[string]int{"text-embedding-3-small": 100, "other": 100}[model]
	}}
	checkReadings(t, options, []reading{
		{row("text-embedding-3-small", 100), "model=…"},
		{row("text-embedding-3-small", 101), "too_long…add --chunk 50"},
		{row("other", 120), "model=…"},
		{row("other", 200), "too_long…"},
		{row("unknown", 200), "model=…"},
	})
	options.Chunk = 100
	checkReadings(t, options, []reading{{row("other", 200), "model=…"}})
	options.Chunk = 300
	checkReadings(t, options, []reading{{row("other", 200), "too_long…lower --chunk to 100"}})
}

func TestChunkedRowsAreShownWithoutTheirText(t *testing.T) {
	options := Options{Kind: record.Embed, Chunk: 10}
	checkReadings(t, options, []reading{
		{`{"id":1.0,"Text":"t","year":2020}`, `id=1.0 | text=t | shown={"id":1.0,"year":2020}`},
		{`"t"`, "text=t | shown={}"},
		{`{"body":{"input":"t","model":"m"}}`, `for=embeddings…shown={"body":{"model":"m"}}`},
	})
	options.Template = "{{title}}: {{doc.pages.0}}"
	checkReadings(t, options, []reading{
		{`{"title":"T","doc":{"pages":["long text"]}}`, `text=T: long text | shown={"title":"T","doc":{"pages":[null]}}`},
	})
}

func TestAnEmptyDocumentIsShownLikeTheOthers(t *testing.T) {
	for _, template := range []string{"", "passage: {{text}}"} {
		row := newComposer(t, Options{Kind: record.Embed, Chunk: 10, Template: template}).Read(jsontext.Value(`{"id":1,"text":""}`))
		if row.Failure == nil || string(row.Shown) != `{"id":1}` {
			t.Errorf("template %q: failure %v, shown as %s", template, row.Failure, row.Shown)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"keep one":            {Template: "{{a}}", Field: "a"},
		"names no field":      {Template: "Answer {question}"},
		`pair up at "a.b"`:    {Template: "{{#a.b}}x"},
		"pair up":             {Overrides: record.Settings{System: "{{/a}}"}},
		"partials":            {Template: "{{a}} {{> header}}"},
		"no name":             {Template: "{{&}}"},
		"UTF-8":               {Template: "{{a}}\xfb"},
		"at least 4 tokens":   {Kind: record.Embed, Chunk: 2},
		"needs --chunk":       {Kind: record.Embed, Overlap: 1},
		"more than --overlap": {Kind: record.Embed, Chunk: 10, Overlap: 10},
		"for batchllm embed":  {Chunk: 10},
		"for batchllm run":    {Kind: record.Embed, ImageField: "a"},
		"cannot be honoured":  {Overrides: record.Settings{Params: params("stream", "true")}},
		"cannot set":          {Overrides: record.Settings{Params: params("messages", "[]")}},
		"not valid JSON":      {Overrides: record.Settings{Params: params("stop", "END")}},
		"above 0":             {Overrides: record.Settings{Params: params("max_tokens", "-1")}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want an error with %q", options, err, want)
		}
	}
}

func TestNotes(t *testing.T) {
	c := newComposer(t, Options{})
	for _, row := range []string{`{"prompt":"p","stream":true,"Temperature":1}`, `{"prompt":"p","stream":true,"params":{"top_p":1}}`} {
		c.Read(jsontext.Value(row))
	}
	if got := strings.Join(c.Notes(), "\n"); len(c.Notes()) != 3 || !matches(got, `Some rows set "stream"…"Temperature" is data…"params" is data`) {
		t.Errorf("notes:\n%s", got)
	}
}

func TestLikelyMistakesAreAnnounced(t *testing.T) {
	const conversation = `[{"role":"user","content":"q"},{"role":"assistant","content":"a"}]`
	table := Options{Table: true, Field: "output"}
	for _, tt := range []struct {
		options   Options
		row, want string
	}{
		{Options{Table: true}, `{"System Prompt":"s","prompt":"p"}`, "…--system '{{System Prompt}}'"},
		{Options{Overrides: record.Settings{System: "{{system_prompt}}"}}, `{"system_prompt":"s","prompt":"p"}`, ""},
		{Options{}, `{"messages":` + conversation + `}`, `…end with a turn of the "assistant"`},
		{Options{Field: "chat"}, `{"chat":` + conversation + `}`, `…"chat" holds a conversation`},
		{table, `{"output":"It was","batchllm_status":"truncated","error":""}`, `…"batchllm_status" says that an earlier job failed`},
		{table, `{"output":"a","status":"ok","error":""}`, ""},
	} {
		c := newComposer(t, tt.options)
		row := c.Read(jsontext.Value(tt.row))
		if got := strings.Join(c.Notes(), "\n"); row.Failure != nil || !matches(got, tt.want) {
			t.Errorf("%s: failure %v, notes %q", tt.row, row.Failure, got)
		}
	}
}

func TestTheManualListsEveryRequestField(t *testing.T) {
	page, err := os.ReadFile("../../docs/rows.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range slices.Concat(chatFields, embedFields) {
		if !strings.Contains(string(page), "`"+field.name+"`") {
			t.Errorf("docs/rows.md lacks %s", field.name)
		}
	}
}

func TestCorrection(t *testing.T) {
	c := newComposer(t, Options{})
	for row, want := range map[string]string{
		`"q"`:                    "user=q | assistant=bad | user=…no score",
		`{"body":{"input":"q"}}`: `for=responses | input:[{"role":"user","content":"q"},{"role":"assistant","content":"bad"},{"role":"user"…no score`,
	} {
		first := c.Read(jsontext.Value(row))
		before := describe(first)
		if got := describe(Row{Request: Correction(first.Request, "bad", fmt.Errorf("no score"))}); !matches(got, want) {
			t.Errorf("%s: got %s", row, got)
		}
		if describe(first) != before {
			t.Errorf("%s: the first request was changed", row)
		}
	}
}

func TestConcurrentReads(t *testing.T) {
	c := newComposer(t, Options{Template: "{{a}}{{b}}", Overrides: record.Settings{System: "s", Params: params("seed", "1")}})
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 200 {
				c.Read(jsontext.Value(`{"c":1}`))
				row := c.Read(fmt.Appendf(nil, `{"a":"%d-%d","b":""}`, worker, i))
				c.Identify(&row, "")
				if got := describe(row); got != fmt.Sprintf("system=s | user=%d-%d | seed:1", worker, i) {
					t.Errorf("worker %d, row %d: %s", worker, i, got)
				}
			}
		})
	}
	group.Wait()
}

func FuzzRead(f *testing.F) {
	f.Add(`{"messages":[{"role":"user","content":[{"type":"text","text":"a"}]}],"stop":["a"]}`, "", false)
	f.Add(`{"body":{"input":["a"],"instructions":"s"}}`, "", true)
	f.Add(`{"a":[{"b":1}],"c":"d"}`, "{{#a}}{{b}}{{c}}{{/a}} {{a[0]}}", false)
	f.Fuzz(func(t *testing.T, raw, template string, embed bool) {
		options := Options{Template: template, Table: len(raw)%2 == 0}
		if embed {
			options.Kind, options.Chunk = record.Embed, 100
		}
		c, err := New(options)
		if err != nil || !jsontext.Value(raw).IsValid() {
			return
		}
		row, again := c.Read(jsontext.Value(raw)), c.Read(jsontext.Value(raw))
		if describe(row) != describe(again) || row.Content != again.Content {
			t.Fatalf("two readings differ: %s, %s", describe(row), describe(again))
		}
		if row.Shown != nil && !row.Shown.IsValid() {
			t.Fatalf("shown as %s", row.Shown)
		}
		if row.Failure == nil && embed && len(c.Split(&row)) == 0 {
			t.Fatal("a good row has no chunk")
		}
	})
}

func BenchmarkReadAndIdentify(b *testing.B) {
	const question = "What is the capital of the country whose flag has a cedar on it?"
	prompt := func(text string) string { return fmt.Sprintf(`{"id":"r1","prompt":%q,"gold":"Beirut"}`, text) }
	job := record.Settings{Model: "gpt-5-mini", MaxTokens: 100}
	for _, bench := range []struct {
		name, row string
		options   Options
	}{
		{"prompt", prompt(question), Options{Overrides: job}},
		{"long system", prompt(question), Options{Overrides: record.Settings{Model: "m", System: strings.Repeat(question, 500), Temperature: new(0.0)}}},
		{"large", prompt(strings.Repeat(question+"\n", 1000)), Options{Overrides: job}},
		{"template", prompt(question), Options{Overrides: job, Template: "Is {{gold}} the answer to {{prompt}}"}},
		{"table", prompt(question), Options{Overrides: job, Table: true}},
		{"body", `{"custom_id":"r1","method":"POST","url":"/v1/chat/completions","body":{"model":"m","temperature":0,"messages":` +
			`[{"role":"system","content":"Be brief."},{"role":"user","content":"` + question + `"}]}}`, Options{}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			c, raw := newComposer(b, bench.options), jsontext.Value(bench.row)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				row := c.Read(raw)
				c.Identify(&row, "")
			}
		})
	}
}
