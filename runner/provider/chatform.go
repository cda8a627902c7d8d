package provider

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// toChatForm rewrites whatever is in Anthropic's form. Its cache marks stay only if keepMarks.
func toChatForm(d draft, writtenFor record.API, keepMarks bool) draft {
	if slices.ContainsFunc(d.messages, func(message record.Message) bool { return message.Parts != nil }) {
		var messages []record.Message
		for _, message := range d.messages {
			messages = appendChatTurns(messages, message, keepMarks)
		}
		d.messages = messages
	}
	if hasAnyParam(d.params, "tools", "tool_choice", "stop_sequences", "output_config", anthropicMark) {
		d.params = chatParams(d.params, keepMarks)
	}
	if writtenFor == record.MessagesAPI {
		d.params = fromMessagesBody(d.params)
	}
	return d
}

// appendChatTurns may make several turns of one, since each tool result is a turn of its own.
func appendChatTurns(turns []record.Message, message record.Message, keepMarks bool) []record.Message {
	all := parseArray(message.Parts)
	if all == nil {
		return append(turns, message)
	}
	var parts, calls []jsontext.Value
	for _, raw := range all {
		switch part := parseObject(raw); part.text("type") {
		case "":
			parts = append(parts, raw)
		case "thinking", "redacted_thinking": // only the model that wrote it can read it
		case "tool_use":
			calls = append(calls, toolCall(part.get("id"), part.get("name"), argumentsOf(part.get("input"))))
		case "tool_result":
			id := object{}.with("tool_call_id", part.get("tool_use_id"))
			turns = append(turns, record.Message{Role: "tool", Text: joinText(part.get("content")), Extra: id})
			for _, inner := range parseArray(part.get("content")) {
				if inner := parseObject(inner); inner.has("source") { // a tool's turn holds only text
					parts = append(parts, chatPart(inner, keepMarks).json())
				}
			}
		default:
			parts = append(parts, chatPart(part, keepMarks).json())
		}
	}
	if calls != nil {
		message.Extra = object(message.Extra).with("tool_calls", array(calls))
	}
	if message.Parts = array(parts); parts == nil {
		if message.Parts = jsonNull; len(message.Extra) == 0 {
			return turns
		}
	}
	return append(turns, message)
}

func chatPart(part object, keepMarks bool) object {
	if !keepMarks {
		part = part.without(anthropicMark)
	}
	source := part.child("source")
	address := source.get("url")
	if source.text("type") == "base64" {
		address = quote("data:" + source.text("media_type") + ";base64," + source.text("data"))
	}
	var translated object
	switch kind := part.text("type"); {
	case kind == "image" && address != nil:
		translated = typed("image_url").withIn("image_url", "url", address)
	case kind == "document" && source.text("type") == "text":
		translated = typed("text").with("text", source.get("data"))
	case kind == "document" && source.text("type") == "base64":
		file := object{}.with("filename", quote(cmp.Or(part.text("title"), "document.pdf"))).with("file_data", address)
		translated = typed("file").with("file", file.json())
	default:
		return part.without("citations")
	}
	return translated.copying(part, anthropicMark, openAIMark)
}

// toolCall is a call in the form of chat completions, which is also the form of every answer's.
func toolCall(id, name, arguments jsontext.Value) jsontext.Value {
	return typed("function").with("id", id).with("function", object{}.with("name", name).with("arguments", arguments).json()).json()
}

func argumentsOf(input jsontext.Value) jsontext.Value {
	return quote(cmp.Or(string(input), "{}"))
}

func chatParams(params object, keepMarks bool) object {
	if !keepMarks {
		params = params.without(anthropicMark)
	}
	params = params.renaming("stop_sequences", "stop").with("tools", mapArray(params.get("tools"), func(tool object) object {
		if !tool.has("input_schema") {
			return tool
		}
		return typed("function").with("function", object{}.copying(tool, "name", "description", "strict").with("parameters", tool.get("input_schema")).json())
	}))
	choice := params.child("tool_choice")
	switch kind := choice.text("type"); kind {
	case "auto", "none":
		params = params.with("tool_choice", quote(kind))
	case "any":
		params = params.with("tool_choice", quote("required"))
	case "tool":
		params = params.with("tool_choice", typed("function").withIn("function", "name", choice.get("name")).json())
	}
	if choice.is("disable_parallel_tool_use", "true") {
		params = params.with("parallel_tool_calls", jsonFalse)
	}
	config := params.child("output_config")
	if schema := config.child("format").get("schema"); schema != nil {
		params = params.with("response_format", schemaFormat(schema, false))
	}
	return params.without("output_config").with("reasoning_effort", config.get("effort"))
}

// fromMessagesBody translates the names that mean something else in other rows.
func fromMessagesBody(params object) object {
	if kind := params.child("thinking").text("type"); (kind == "enabled" || kind == "adaptive") && !params.has("reasoning_effort") {
		params = params.with("reasoning_effort", quote("medium"))
	}
	if params.text("service_tier") == "standard_only" {
		params = params.with("service_tier", quote("default"))
	}
	return params.with("user", params.child("metadata").get("user_id")).without("metadata", "thinking")
}
