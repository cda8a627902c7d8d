package provider

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// Rows may mix OpenAI's and Anthropic's forms, so each translation goes by what a part or a
// parameter looks like. What it does not know it passes on, for the provider to accept or refuse.

func isSystem(message record.Message) bool {
	return message.Role == "system" || message.Role == "developer"
}

func isPlain(message record.Message) bool { return message.Parts == nil && len(message.Extra) == 0 }

func textPart(text string) jsontext.Value { return typed("text").with("text", quote(text)).json() }

// partsOf returns a message's content as a list that the caller may change.
func partsOf(message record.Message) []jsontext.Value {
	if message.Text != "" {
		return []jsontext.Value{textPart(message.Text)}
	}
	return parseArray(message.Parts)
}

// joinText returns a string, or the text in a list of parts.
func joinText(content jsontext.Value) string {
	var text strings.Builder
	text.WriteString(unquote(content))
	for _, part := range parseArray(content) {
		text.WriteString(parseObject(part).text("text"))
	}
	return text.String()
}

func hasAnyParam(params object, names ...string) bool { return slices.ContainsFunc(names, params.has) }

// instruct adds to the system prompt, at its end so that a cached prefix stays whole.
func instruct(d draft, instruction string) draft {
	if len(d.messages) == 0 { // a body for the Responses API
		d.params = d.params.with("instructions", quote(strings.TrimPrefix(d.params.text("instructions")+"\n\n"+instruction, "\n\n")))
		return d
	}
	first := d.messages[0]
	switch {
	case !isSystem(first):
		d.messages = slices.Concat([]record.Message{{Role: "system", Text: instruction}}, d.messages)
		return d
	case first.Parts == nil:
		first.Text += "\n\n" + instruction
	default:
		first.Parts = array(append(partsOf(first), textPart("\n\n"+instruction)))
	}
	d.messages = slices.Concat([]record.Message{first}, d.messages[1:])
	return d
}

// gathered is the content of a reply that comes in pieces.
type gathered struct {
	text, reasoning []string
	calls           []jsontext.Value
}

func (g *gathered) answer(model, finishReason string, usage record.Usage) record.Answer {
	answer := record.Answer{
		Text: strings.Join(g.text, ""), Reasoning: strings.TrimSpace(strings.Join(g.reasoning, "\n\n")),
		Model: model, FinishReason: finishReason, Usage: usage,
	}
	if g.calls != nil {
		answer.ToolCalls = array(g.calls)
	}
	return answer
}
