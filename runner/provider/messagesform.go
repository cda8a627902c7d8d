package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// checkParams refuses what a dialect cannot do, where leaving it out would change the answer.
func checkParams(request *record.Request, api record.API) error {
	params := object(request.Params)
	switch {
	case len(params) == 0:
		return nil
	case api == record.ResponsesAPI && params.is("background", "true"):
		return errors.New(`"background" asks for an answer to be fetched later; leave it out, or use --batch-api`)
	case api == request.WrittenFor || api != record.MessagesAPI && api != record.ResponsesAPI:
		return nil
	case number(params.get("n")) > 1:
		return fmt.Errorf(`the %s API gives one answer to a request; use --samples in place of "n"`, api)
	case api == record.MessagesAPI && params.child("response_format").text("type") == "json_object":
		return errors.New(`the messages API has no JSON mode; use --schema in place of "response_format"`)
	}
	for _, name := range []string{"frequency_penalty", "presence_penalty", "logit_bias", "logprobs"} {
		value := params.get(name)
		asked := number(value) != 0 || len(parseObject(value)) > 0 || api == record.MessagesAPI && params.is(name, "true")
		if asked {
			return fmt.Errorf("the %s API has nothing like %q; leave it out, or choose another --provider or --api", api, name)
		}
	}
	return nil
}

// onlyForChat are left out of other dialects: checkParams has seen that they ask for nothing, and a seed is only a hint.
var onlyForChat = []string{"n", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "seed"}

// toMessagesForm rewrites whatever is in OpenAI's form.
func toMessagesForm(d draft) draft {
	if slices.ContainsFunc(d.messages, func(message record.Message) bool { return !isPlain(message) }) {
		d.messages = messagesTurns(d.messages)
	}
	if len(d.params) > 0 {
		d.params = messagesParams(d.params)
	}
	return d
}

func messagesTurns(messages []record.Message) []record.Message {
	var turns []record.Message
	for i, message := range messages {
		extra := object(message.Extra)
		message.Extra = nil
		if message.Parts != nil {
			message.Parts = mapArray(message.Parts, messagesPart)
		}
		if calls := parseArray(extra.get("tool_calls")); calls != nil {
			parts := partsOf(message)
			for _, call := range calls {
				parts = append(parts, toolUse(parseObject(call)))
			}
			message.Text, message.Parts = "", array(parts)
		}
		if message.Role == "tool" {
			var results []jsontext.Value
			if i > 0 && messages[i-1].Role == "tool" { // the results of one turn's calls go together
				results, turns = partsOf(turns[len(turns)-1]), turns[:len(turns)-1]
			}
			result := typed("tool_result").with("tool_use_id", extra.get("tool_call_id")).with("content", appendContent(nil, message))
			message = record.Message{Role: "user", Parts: array(append(results, result.json()))}
		}
		turns = append(turns, message)
	}
	return turns
}

func toolUse(call object) jsontext.Value {
	function := call.child("function")
	input := function.get("arguments")
	if input.Kind() != '{' {
		input = jsontext.Value(function.text("arguments"))
	}
	switch compact, err := jsontext.AppendFormat(nil, input); {
	case err == nil:
		input = compact
	case isBlank(string(input)):
		input = object{}.json()
	default: // the provider will say that it is no object
		input = function.get("arguments")
	}
	return typed("tool_use").copying(call, "id").copying(function, "name").with("input", input).json()
}

func messagesPart(part object) object {
	switch part.text("type") {
	case "image_url":
		return typed("image").with("source", sourceOf(unquote(imageAddress(part)))).copying(part, anthropicMark)
	case "file":
		if data := part.child("file").text("file_data"); data != "" {
			return typed("document").with("source", sourceOf(data)).copying(part, anthropicMark)
		}
	case "refusal":
		return typed("text").with("text", part.get("refusal"))
	}
	return part.without(openAIMark)
}

func imageAddress(part object) jsontext.Value {
	if image := part.child("image_url"); image != nil {
		return image.get("url")
	}
	return part.get("image_url")
}

func sourceOf(address string) jsontext.Value {
	rest, isData := strings.CutPrefix(address, "data:")
	if mediaType, data, found := strings.Cut(rest, ";base64,"); isData && found {
		mediaType, _, _ = strings.Cut(mediaType, ";")
		return typed("base64").with("media_type", quote(mediaType)).with("data", quote(data)).json()
	}
	return typed("url").with("url", quote(address)).json()
}

func messagesParams(params object) object {
	from := params
	params = slices.DeleteFunc(slices.Clone(params), func(param record.Param) bool { return param.Value.Kind() == 'n' })
	params = params.without(onlyForChat...).without("stop", "user", "metadata", "store", "top_logprobs", "parallel_tool_calls",
		"response_format", "reasoning_effort", "verbosity", "prompt_cache_key", "prompt_cache_retention", openAICacheOptions, "safety_identifier")
	stop := from.get("stop")
	if stop.Kind() == '"' {
		stop = array([]jsontext.Value{stop})
	}
	params = params.with("stop_sequences", stop).
		withIn("metadata", "user_id", from.child("metadata").get("user_id")).withIn("metadata", "user_id", from.get("user")).
		with("tools", mapArray(from.get("tools"), messagesTool)).with("tool_choice", messagesToolChoice(from))
	switch effort := from.text("reasoning_effort"); effort {
	case "", "none":
	case "minimal":
		params = params.withIn("output_config", "effort", quote("low"))
	default:
		params = params.withIn("output_config", "effort", quote(effort))
	}
	return params
}

func messagesTool(tool object) object {
	function := tool.child("function")
	if function == nil {
		return tool
	}
	return object{}.copying(function, "name", "description", "strict").
		with("input_schema", typed("object").json()).with("input_schema", function.get("parameters")).copying(tool, anthropicMark)
}

func messagesToolChoice(params object) jsontext.Value {
	choice := params.child("tool_choice")
	switch word := params.text("tool_choice"); {
	case word == "none":
		return typed("none").json()
	case word == "required":
		choice = typed("any")
	case word != "":
		choice = typed(word)
	case choice.has("function"):
		choice = typed("tool").copying(choice.child("function"), "name")
	}
	if params.is("parallel_tool_calls", "false") && params.has("tools") {
		choice = typed("auto").copying(choice, "type", "name").with("disable_parallel_tool_use", jsonTrue)
	}
	if choice == nil {
		return nil
	}
	return choice.json()
}
