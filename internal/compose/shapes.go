package compose

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// textFields are the fields that can hold a row's text in each kind of job, by precedence.
var textFields = [...][2]string{record.Chat: {"messages", "prompt"}, record.Embed: {"input", "text"}}

// readShape reads an object by the names of its fields.
func (d *draft) readShape() *record.Failure {
	// Other spellings count only in a row that spells its text that way too:
	// beside "prompt", a "Temperature" is more likely the weather.
	how := exactly
	name, value := d.findText(how)
	if !isSet(value) {
		if envelope, body := d.findEnvelope(); body != nil {
			return d.readBody(envelope, body)
		}
	}
	if value == nil || d.options.Table {
		how = d.how
		name, value = d.findText(how)
	}
	if value == nil && d.image == nil {
		return d.noText()
	}
	if envelope, body := d.findEnvelope(); body != nil {
		d.notes.add(noteIsData, envelope)
	}
	if failure := d.takeFields(how, name == "messages"); failure != nil {
		return failure
	}
	if d.options.Kind == record.Embed {
		return d.takeEmbeddingInput(name, value)
	}
	if failure := d.takeSystem(d.top.members.match("system", d.how)); failure != nil {
		return failure
	}
	switch {
	case name == "messages" && d.options.Table:
		return d.takeMessages(readCell(value, aList))
	case name == "messages":
		return d.takeMessages(value)
	case isSet(value) && value.Kind() != '"':
		return invalid(`"prompt" must be text, not %s; to send it as JSON, add --field prompt`, excerpt(value))
	}
	return d.takeText(name, value)
}

// findText prefers a field that holds something, since a table gives every row every column.
func (d *draft) findText(how matching) (name string, value jsontext.Value) {
	holdsSomething := func(value jsontext.Value) bool { return isSet(value) && string(value) != `""` }
	for _, candidate := range textFields[d.options.Kind] {
		switch found := d.top.members.match(candidate, how); {
		case found == nil:
		case !holdsSomething(value):
			name, value = candidate, found
		case holdsSomething(found):
			d.notes.add(noteIsData, candidate)
		}
	}
	return name, value
}

func (d *draft) findEnvelope() (name string, body jsontext.Value) {
	for _, name := range [...]string{"body", "params"} {
		if body := d.top.members.get(name); body.Kind() == '{' {
			return name, body
		}
	}
	return "", nil
}

const (
	useEmbed = "this is a request for an embedding; use batchllm embed"
	useRun   = "this is a chat request; use batchllm run"
)

// noText says what the row has instead, and how to use that.
func (d *draft) noText() *record.Failure {
	fields, wanted, other, hint := d.top.members, `"prompt" or "messages"`, record.Embed, "; to embed it, use batchllm embed"
	if d.options.Kind == record.Embed {
		wanted, other, hint = `"input" or "text"`, record.Chat, "; to have it answered, use batchllm run"
	}
	if !slices.ContainsFunc(textFields[other][:], func(name string) bool { return fields.match(name, d.how) != nil }) {
		hint = ""
	}
	// Each row of a file should get the same advice, so it does not depend on the lengths of texts.
	example := "NAME"
	for _, name := range []string{"output", "text", "question", "content", "input", "prompt"} {
		if index := fields.find(name, d.how); index >= 0 && fields[index].value.Kind() == '"' {
			example = human.Clean(string(fields[index].name))
			break
		}
	}
	return invalid("no %s field (found %s); name the text with --field %s or --template '… {{%[3]s}}'%s",
		wanted, listNames(fields.names()), example, hint)
}

// readBody reads a line written for a provider's Batch API, whose body is sent whole.
func (d *draft) readBody(envelope string, value jsontext.Value) *record.Failure {
	body := appendMembers(nil, value)
	api := d.apiOf(envelope, body)
	switch embed := d.options.Kind == record.Embed; {
	case api == "":
		return invalid(`%q has no "messages" or "input" (found %s); only chat, Responses, Messages and embedding requests can be sent, `+
			"or name the text with --field or --template", envelope, listNames(body.names()))
	case embed && api != record.EmbeddingsAPI:
		return invalid(useRun)
	case !embed && api == record.EmbeddingsAPI:
		return invalid(useEmbed)
	}
	d.row.Request.WrittenFor = api
	textName, systemName := "messages", "system"
	switch api {
	case record.ResponsesAPI:
		textName, systemName = "input", "instructions"
	case record.EmbeddingsAPI:
		textName, systemName = "input", "input"
	}
	for _, m := range body {
		name := string(m.name)
		if name == textName || name == systemName {
			continue
		}
		if isOurs(name) && m.value.Kind() == 't' {
			d.notes.add(noteNotSent, name)
		}
		if failure := d.own.set(d.options.Kind, name, m.value); failure != nil {
			return failure
		}
	}
	if api == record.EmbeddingsAPI {
		return d.takeEmbeddingInput(envelope+".input", body.get(textName))
	}
	if failure := d.takeSystem(body.get(systemName)); failure != nil {
		return failure
	}
	if api == record.ResponsesAPI {
		return d.takeResponsesInput(body.get(textName))
	}
	return d.takeMessages(body.get(textName))
}

// apiOf tells which API a body was written for, or "" for none that can be sent.
// That is all that a row's url is used for.
func (d *draft) apiOf(envelope string, body members) record.API {
	path, _, _ := strings.Cut(textOf(d.top.members.get("url")), "?")
	path = strings.TrimSuffix(path, "/")
	endpoint := path[strings.LastIndexByte(path, '/')+1:]
	switch {
	case body.get("messages") != nil && (envelope == "params" || endpoint == "messages"):
		return record.MessagesAPI
	case body.get("messages") != nil:
		return record.ChatAPI
	case body.get("input") == nil:
		return ""
	case endpoint == "responses":
		return record.ResponsesAPI
	case endpoint == "embeddings":
		return record.EmbeddingsAPI
	case endpoint != "":
		return ""
	case d.options.Kind == record.Embed || strings.Contains(textOf(body.get("model")), "embed"):
		return record.EmbeddingsAPI
	}
	return record.ResponsesAPI
}
