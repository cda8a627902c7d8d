package provider

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// appendMessages writes the members of a body for Anthropic's Messages API.
func (c *Client) appendMessages(dst []byte, request *record.Request, d draft) []byte {
	schema, ownBody := request.Schema, request.WrittenFor == record.MessagesAPI
	if !ownBody {
		if schema == nil {
			schema = d.params.child("response_format").child("json_schema").get("schema")
		}
		d = toMessagesForm(d)
	}
	d = c.askAnthropicSchema(d, schema)
	dst = appendCount(dst, maxTokens, c.OutputCap(request))
	var system, turns []record.Message
	for _, message := range d.messages {
		if isSystem(message) && (!ownBody || turns == nil) {
			system = append(system, message)
		} else {
			turns = append(turns, message)
		}
	}
	if system != nil {
		dst, d.params = appendSystem(append(dst, `,"system":`...), system), d.params.without("system")
	}
	return d.params.without(maxTokens).appendMembers(appendTurns(append(dst, `,"messages":`...), turns))
}

func appendSystem(dst []byte, system []record.Message) []byte {
	if len(system) == 1 {
		return appendContent(dst, system[0])
	}
	var parts []jsontext.Value
	for _, message := range system {
		parts = slices.Concat(parts, partsOf(message))
	}
	return append(dst, array(parts)...)
}

type messagesReply struct {
	Model   string `json:"model"`
	Content []struct {
		Type     string         `json:"type"`
		Text     string         `json:"text"`
		Thinking string         `json:"thinking"`
		ID       jsontext.Value `json:"id"`
		Name     jsontext.Value `json:"name"`
		Input    jsontext.Value `json:"input"`
	} `json:"content"`
	StopReason string         `json:"stop_reason"`
	Usage      wireUsage      `json:"usage"`
	Error      jsontext.Value `json:"error"`
}

func decodeMessages(text []byte) Reply {
	var reply messagesReply
	if err := json.Unmarshal(text, &reply, lenient); err != nil || reply.Content == nil && reply.StopReason == "" {
		return notAnAnswer(text)
	}
	var content gathered
	for _, block := range reply.Content {
		switch block.Type {
		case "text":
			content.text = append(content.text, block.Text)
		case "thinking":
			content.reasoning = append(content.reasoning, block.Thinking)
		case "tool_use":
			content.calls = append(content.calls, toolCall(block.ID, block.Name, argumentsOf(block.Input)))
		}
	}
	answer := content.answer(reply.Model, reply.StopReason, reply.Usage.usage())
	if isError(reply.Error) {
		return failedMidway(reply.Error, answer)
	}
	return answered(answer, endingOf(reply.StopReason), "")
}
