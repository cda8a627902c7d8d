package provider

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// appendChat writes the members of a body for OpenAI's chat completions.
func (c *Client) appendChat(dst []byte, request *record.Request, d draft) []byte {
	if request.WrittenFor != record.ChatAPI {
		d = toChatForm(d, request.WrittenFor, c.server.Name == "openrouter")
	}
	d = c.askOpenAISchema(d, request)
	dst = appendTurns(append(dst, `,"messages":`...), d.messages)
	if request.MaxTokens > 0 {
		field := c.capField(request)
		dst, d.params = appendCount(dst, field, request.MaxTokens), d.params.without(field)
	}
	return d.params.appendMembers(dst)
}

type chatReply struct {
	Model   string         `json:"model"`
	Choices []chatChoice   `json:"choices"`
	Usage   wireUsage      `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

type chatChoice struct {
	Message *struct {
		Content          chatContent    `json:"content"`
		Refusal          chatContent    `json:"refusal"`
		Reasoning        chatContent    `json:"reasoning"`
		ReasoningContent chatContent    `json:"reasoning_content"`
		ToolCalls        jsontext.Value `json:"tool_calls"`
		FunctionCall     jsontext.Value `json:"function_call"`
	} `json:"message"`
	FinishReason string         `json:"finish_reason"`
	Logprobs     jsontext.Value `json:"logprobs"`
	Error        jsontext.Value `json:"error"`
}

// chatContent is a string, or the list of parts that Mistral's reasoning models send.
type chatContent struct{ text, thinking string }

func (c *chatContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		c.text = token.String()
		return err
	}
	value, err := decoder.ReadValue()
	c.text = joinText(value)
	for _, part := range parseArray(value) {
		c.thinking += joinText(parseObject(part).get("thinking"))
	}
	return err
}

func decodeChat(text []byte) Reply {
	var reply chatReply
	if err := json.Unmarshal(text, &reply, lenient); err != nil || len(reply.Choices) == 0 {
		return notAnAnswer(text)
	}
	choice := &reply.Choices[0]
	answer, refusal := choice.answer()
	if answer.Model, answer.Usage = reply.Model, reply.Usage.usage(); len(reply.Choices) > 1 {
		answer.Choices = parseObject(text).get("choices")
	}
	end := endingOf(choice.FinishReason)
	switch {
	case isError(reply.Error):
		return failedMidway(reply.Error, answer)
	case isError(choice.Error) || choice.FinishReason == "error":
		return failedMidway(choice.Error, answer)
	case choice.Message == nil && end == finished:
		return notAnAnswer(text)
	}
	return answered(answer, end, refusal)
}

func (c *chatChoice) answer() (answer record.Answer, refusal string) {
	answer.FinishReason, answer.Logprobs = c.FinishReason, present(c.Logprobs)
	message := c.Message
	if message == nil {
		return answer, ""
	}
	answer.Text = message.Content.text
	answer.Reasoning = cmp.Or(message.Reasoning.text, message.ReasoningContent.text, message.Content.thinking)
	answer.ToolCalls = present(message.ToolCalls)
	if answer.ToolCalls == nil && present(message.FunctionCall) != nil {
		answer.ToolCalls = array([]jsontext.Value{typed("function").with("function", message.FunctionCall).json()})
	}
	return answer, message.Refusal.text
}
