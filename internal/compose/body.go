package compose

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// readBody reads a line written for a provider's Batch API, whose body is sent whole.
func (d *draft) readBody(envelope string, value jsontext.Value) *record.Failure {
	body := appendMembers(nil, value)
	api := d.apiOf(envelope, body)
	switch embed := d.options.Kind == record.Embed; {
	case api == "":
		return invalid(`%q has no "messages" or "input" (found %s); only chat, Responses, Messages and embedding requests can be sent, `+
			"or name the text with --field or --template", envelope, listNames(body.names()))
	case embed && api != record.EmbeddingsAPI:
		return invalid("this is a chat request; use batchllm run")
	case !embed && api == record.EmbeddingsAPI:
		return invalid("this is a request for an embedding; use batchllm embed")
	}
	d.row.Request.WrittenFor = api
	textName, systemName := "messages", "system"
	switch api {
	case record.ResponsesAPI:
		textName, systemName = "input", "instructions"
	case record.EmbeddingsAPI:
		textName, systemName = "input", "input"
	}
	if failure := d.takeMembers(body, textName, systemName); failure != nil {
		return failure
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

// takeMembers takes all of a body but its text and its system prompt.
func (d *draft) takeMembers(body members, textName, systemName string) *record.Failure {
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
	return nil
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
