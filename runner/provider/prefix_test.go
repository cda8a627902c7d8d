package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/batchllm/batchllm/io/record"
)

func longText(word string, size int) string { return strings.Repeat(word+" ", size/(len(word)+1)) }

func withSystem(model, system, text string) *record.Request {
	return &record.Request{Model: model, Messages: []record.Message{{Role: "system", Text: system}, {Role: "user", Text: text}}}
}

func markedBodies(t testing.TB, config Config, requests ...*record.Request) (bodies []object) {
	prefixes, client := NewPrefixes(), newClient(t, config)
	for _, request := range requests {
		prefixes.Add(request)
	}
	for _, request := range requests {
		bodies = append(bodies, parseObject(bodyOf(t, client, Call{[]*record.Request{request}, prefixes.Shared(request)})))
	}
	return bodies
}

// promptOf returns a body's text, and the part of it that comes before each mark.
func promptOf(body object) (text string, marked []string) {
	contents := []jsontext.Value{body.get("system")}
	for _, message := range append(parseArray(body.get("messages")), parseArray(body.get("input"))...) {
		contents = append(contents, parseObject(message).get("content"))
	}
	for _, content := range contents {
		text += unquote(content)
		for _, raw := range parseArray(content) {
			part := parseObject(raw)
			if text += part.text("text"); hasAnyParam(part, anthropicMark, openAIMark) {
				marked = append(marked, text)
			}
		}
	}
	return text, marked
}

func TestSharedPrefixesAreMarked(t *testing.T) {
	system, document := longText("rule", 6000), longText("clause", 20_000)
	for model, config := range map[string]Config{"claude-x": {Provider: "anthropic"}, "gpt-5.6": {}, "gpt-6-luna": {API: record.ResponsesAPI}, "anthropic/claude-x": {Provider: "openrouter"}} {
		bodies := markedBodies(t, config,
			withSystem(model, system, document+"Who?"), withSystem(model, system, "Short."), withSystem(model, system, document+"When?"), prompt(model, document))
		for i, want := range []int{2, 1, 2, 0} {
			_, marked := promptOf(bodies[i])
			if len(marked) != want || want > 0 && marked[0] != system || want > 1 && len(marked[1]) < len(system+document)*95/100 {
				t.Errorf("%s, row %d: %d marks, want %d", model, i, len(marked), want)
			}
			if bodies[i].has(openAICacheOptions) != strings.HasPrefix(model, "gpt") {
				t.Errorf("%s, row %d: options = %s", model, i, bodies[i].get(openAICacheOptions))
			}
		}
	}
}

func TestWhatIsLeftUnmarked(t *testing.T) {
	system := longText("rule", 6000)
	own := withSystem("m", system, "")
	own.Messages[1].Parts = jsontext.Value(`[{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}]`)
	for name, tt := range map[string]struct {
		config Config
		a, b   *record.Request
		marks  int
	}{
		"short":         {Config{Provider: "anthropic"}, withSystem("m", "rule", "a"+system), withSystem("m", "rule", "b"+system), 0},
		"two models":    {Config{Provider: "anthropic"}, withSystem("m", system, "a"), withSystem("n", system, "a"), 0},
		"its own marks": {Config{Provider: "anthropic"}, own, own, 1},
		"an older GPT":  {Config{}, withSystem("gpt-5.5", system, "a"), withSystem("gpt-5.5", system, "b"), 0},
		"a relay":       {Config{BaseURL: "http://relay.test"}, withSystem("gpt-6", system, "a"), withSystem("gpt-6", system, "b"), 0},
	} {
		if got := strings.Count(string(markedBodies(t, tt.config, tt.a, tt.b)[0].json()), "cache_"); got != tt.marks {
			t.Errorf("%s: %d cache fields", name, got)
		}
	}
}

func TestSharedToolsAreMarked(t *testing.T) {
	tools := `{"tools":[{"type":"function","function":{"name":"f","description":"` + longText("use", 6000) + `"}}],"messages":[{"role":"user","content":"%s"}]}`
	body := markedBodies(t, Config{Provider: "anthropic"}, requestOf(fmt.Sprintf(tools, "a"), ""), requestOf(fmt.Sprintf(tools, "b"), ""))[0]
	if _, marked := promptOf(body); marked != nil || !parseObject(parseArray(body.get("tools"))[0]).has(anthropicMark) {
		t.Errorf("%.200s", body.json())
	}
}

func TestMarksKeepTheTextAndCoverOnlyWhatIsShared(test *testing.T) {
	piece := rapid.SampledFrom([]string{longText("a", 2500), strings.Repeat("語", 900), strings.Repeat("line\n", 700), strings.Repeat(" ", 900), "x"})
	text := rapid.Map(rapid.SliceOfN(piece, 1, 6), func(pieces []string) string { return strings.Join(pieces, "") + "?" })
	rapid.Check(test, func(t *rapid.T) {
		texts := rapid.SliceOfN(text, 2, 6).Draw(t, "texts")
		var requests []*record.Request
		for _, text := range texts {
			requests = append(requests, prompt("m", text))
		}
		for i, body := range markedBodies(test, Config{Provider: "anthropic"}, requests...) {
			sent, marked := promptOf(body)
			if sent != texts[i] || len(marked) > mostMarks {
				t.Fatalf("row %d changed, or has %d marks", i, len(marked))
			}
			for _, prefix := range marked {
				if sharers := strings.Count("\x00"+strings.Join(texts, "\x00"), "\x00"+prefix); sharers < 2 {
					t.Fatalf("row %d alone has a marked prefix of %d bytes", i, len(prefix))
				}
			}
		}
	})
}
