package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

const maxOutputTokens = "max_output_tokens"

// appendResponses writes the members of a body for OpenAI's Responses API.
func (c *Client) appendResponses(dst []byte, request *record.Request, d draft) []byte {
	ownBody := request.WrittenFor == record.ResponsesAPI
	if !ownBody {
		d = toChatForm(d, request.WrittenFor, false)
	}
	d = c.askOpenAISchema(d, request)
	if !ownBody {
		d.params = responsesParams(d.params)
		dst = appendInput(append(dst, `,"input":`...), d.messages)
	}
	if format := d.params.child("response_format"); format != nil && (!ownBody || request.Schema != nil) {
		d.params = d.params.without("response_format").withIn("text", "format", flatten(format, "json_schema").json())
	}
	if request.MaxTokens > 0 {
		dst, d.params = appendCount(dst, maxOutputTokens, request.MaxTokens), d.params.without(maxOutputTokens)
	}
	return d.params.appendMembers(dst)
}

// flatten lifts a child's members into its parent, which is how most of this dialect differs from chat's.
func flatten(parent object, child string) object {
	flat := parent.without(child)
	for _, member := range parent.child(child) {
		flat = flat.with(member.Name, member.Value)
	}
	return flat
}

func appendInput(dst []byte, messages []record.Message) []byte {
	if !slices.ContainsFunc(messages, func(message record.Message) bool { return !isPlain(message) }) {
		return appendTurns(dst, messages)
	}
	var items []jsontext.Value
	for _, message := range messages {
		extra := object(message.Extra)
		if message.Role == "assistant" && message.Parts != nil {
			message.Text, message.Parts = joinText(message.Parts), nil
		}
		message.Parts = mapArray(message.Parts, responsesPart)
		if content := appendContent(nil, message); message.Role == "tool" {
			items = append(items, typed("function_call_output").with("call_id", extra.get("tool_call_id")).with("output", content).json())
		} else if message.Text != "" || !extra.has("tool_calls") {
			items = append(items, object{}.with("role", quote(message.Role)).with("content", content).json())
		}
		for _, raw := range parseArray(extra.get("tool_calls")) {
			call := parseObject(raw)
			items = append(items, typed("function_call").with("call_id", call.get("id")).copying(call.child("function"), "name", "arguments").json())
		}
	}
	return append(dst, array(items)...)
}

func responsesPart(part object) object {
	switch part.text("type") {
	case "text":
		return part.with("type", quote("input_text"))
	case "image_url":
		return typed("input_image").with("image_url", imageAddress(part)).
			with("detail", quote("auto")).copying(part.child("image_url"), "detail").copying(part, openAIMark)
	case "file":
		return flatten(part, "file").with("type", quote("input_file"))
	}
	return part
}

func responsesParams(from object) object {
	params := from.without(onlyForChat...).without("reasoning_effort", "verbosity").
		withIn("reasoning", "effort", from.get("reasoning_effort")).withIn("text", "verbosity", from.get("verbosity")).
		with("tools", mapArray(from.get("tools"), func(tool object) object {
			if tool.has("function") { // this dialect is strict unless told otherwise, and chat is not
				tool = tool.with("strict", jsonFalse)
			}
			return flatten(tool, "function")
		}))
	if choice := from.child("tool_choice"); choice != nil {
		params = params.with("tool_choice", flatten(choice, "function").json())
	}
	if from.is("logprobs", "true") {
		params = params.with("include", array(append(parseArray(from.get("include")), quote("message.output_text.logprobs"))))
	}
	if !from.has("store") { // likewise it keeps every answer on the server
		params = params.with("store", jsonFalse)
	}
	return params
}

type responsesReply struct {
	Model      string `json:"model"`
	Status     string `json:"status"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Output []responsesItem `json:"output"`
	Usage  wireUsage       `json:"usage"`
	Error  jsontext.Value  `json:"error"`
}

type responsesItem struct {
	Type      string          `json:"type"`
	Content   []responsesText `json:"content"`
	Summary   []responsesText `json:"summary"`
	CallID    jsontext.Value  `json:"call_id"`
	Name      jsontext.Value  `json:"name"`
	Arguments jsontext.Value  `json:"arguments"`
}

type responsesText struct {
	Text     string           `json:"text"`
	Refusal  string           `json:"refusal"`
	Logprobs []jsontext.Value `json:"logprobs"`
}

func decodeResponses(text []byte) Reply {
	var reply responsesReply
	err := json.Unmarshal(text, &reply, lenient)
	brokeOff := reply.Status == "failed" || reply.Status == "cancelled"
	if err != nil || reply.Output == nil && !brokeOff || reply.Status == "queued" || reply.Status == "in_progress" {
		return notAnAnswer(text)
	}
	var content gathered
	var refusals []string
	var logprobs []jsontext.Value
	var raw []jsontext.Value
	for i, item := range reply.Output {
		for _, part := range slices.Concat(item.Summary, item.Content) {
			switch item.Type {
			case "reasoning":
				content.reasoning = append(content.reasoning, part.Text)
			case "message":
				content.text, refusals, logprobs = append(content.text, part.Text), append(refusals, part.Refusal), append(logprobs, part.Logprobs...)
			}
		}
		if item.Type == "function_call" {
			content.calls = append(content.calls, toolCall(item.CallID, item.Name, item.Arguments))
		} else if strings.HasSuffix(item.Type, "_call") && (item.CallID != nil || item.Type == "image_generation_call") {
			// Chat has no form for it, so it is kept in its own.
			if raw == nil {
				raw = parseArray(parseObject(text).get("output"))
			}
			content.calls = append(content.calls, raw[min(i, len(raw)):min(i+1, len(raw))]...)
		}
	}
	answer := content.answer(reply.Model, cmp.Or(reply.Incomplete.Reason, reply.Status), reply.Usage.usage())
	if logprobs != nil {
		answer.Logprobs = object{}.with("content", array(logprobs)).json()
	}
	if brokeOff || isError(reply.Error) {
		return failedMidway(reply.Error, answer)
	}
	end := endingOf(answer.FinishReason)
	if reply.Status == "incomplete" {
		end = cmp.Or(end, cutShort)
	}
	return answered(answer, end, strings.Join(refusals, ""))
}
