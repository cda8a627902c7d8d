package compose

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// This file words the cure for a row that fits no shape.

// noText says what the row has instead, and how to use that.
func (d *draft) noText() *record.Failure {
	fields, wanted, other, hint := d.top.members, `"prompt" or "messages"`, record.Embed, "; to embed it, use batchllm embed"
	if d.options.Kind == record.Embed {
		wanted, other, hint = `"input" or "text"`, record.Chat, "; to have it answered, use batchllm run"
	}
	if !d.hasText(fields, other) {
		hint = ""
	}
	for _, m := range fields {
		if d.hasText(firstItem(m.value).members, d.options.Kind) {
			hint = "; if the rows are the items of " + listNames([]string{string(m.name)}) + ", unwrap them with jq -c '.[" + excerpt(quote(string(m.name))) + "][]'"
		}
	}
	return invalid("no %s field (found %s); %s%s", wanted, listNames(fields.names()), d.nameTheText(), hint)
}

// nameTheText gives each row of a file the same advice, so it does not depend on the lengths of texts.
func (d *draft) nameTheText() string {
	fields, example := d.top.members, "NAME"
	for _, name := range []string{"output", "text", "question", "content", "input", "prompt"} {
		if index := fields.find(name, d.how); index >= 0 && (name == "output" || fields[index].value.Kind() == '"') {
			example = human.Clean(string(fields[index].name))
			break
		}
	}
	return "name the text with --field " + example + " or --template '… {{" + example + "}}'"
}

func (d *draft) hasText(fields members, kind record.Kind) bool {
	return slices.ContainsFunc(textFields[kind][:], func(name string) bool { return fields.match(name, d.how) != nil })
}

// notAPrompt is for a "prompt" that is not a string.
func notAPrompt(value jsontext.Value) *record.Failure {
	cure := "to send it as JSON, add --field prompt"
	if isConversation(value) {
		cure = `to send a conversation, call the field "messages"`
	} else if newScope(value).members.get("0") != nil {
		cure = `if pandas wrote the file, use to_json(orient="records", lines=True)`
	}
	return invalid(`"prompt" must be text, not %s; %s`, excerpt(value), cure)
}

func isConversation(value jsontext.Value) bool {
	first := firstItem(value).members
	return first.get("role") != nil && first.get("content") != nil
}

// firstItem is empty for anything but a list that has items.
func firstItem(value jsontext.Value) scope {
	if value.Kind() == '[' {
		if items := appendMembers(nil, value); len(items) > 0 {
			return newScope(items[0].value)
		}
	}
	return scope{}
}
