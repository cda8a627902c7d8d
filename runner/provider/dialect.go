package provider

import (
	"bytes"
	"cmp"
	"io"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/record"
)

// The endpoints, under a base that ends in a version.
const (
	chatPath       = "/chat/completions"
	responsesPath  = "/responses"
	messagesPath   = "/messages"
	embeddingsPath = "/embeddings"
)

func pathOf(api record.API) string {
	switch api {
	case record.ResponsesAPI:
		return responsesPath
	case record.MessagesAPI:
		return messagesPath
	case record.EmbeddingsAPI:
		return embeddingsPath
	}
	return chatPath
}

// apiFor chooses the dialect of a request.
func (c *Client) apiFor(request *record.Request) record.API {
	switch {
	case request.Kind == record.Embed:
		return record.EmbeddingsAPI
	case request.WrittenFor == record.ResponsesAPI:
		return record.ResponsesAPI
	case c.api != "":
		return c.api
	case c.spec.serves(request.WrittenFor):
		return request.WrittenFor
	case c.spec.APIs[0] == record.MessagesAPI:
		return record.MessagesAPI
	}
	return record.ChatAPI
}

func (c *Client) endpoint(api record.API) *url.URL {
	if api == record.ResponsesAPI {
		return c.atResource(responsesPath)
	}
	target := c.at(pathOf(api))
	if rootPath := c.server.embeds.rootPath; api == record.EmbeddingsAPI && rootPath != "" {
		target.Path = strings.TrimSuffix(c.base.Path, "/v1") + rootPath
	}
	return target
}

// A draft is a chat request on its way into a dialect. Its slices may be the request's own,
// so each step replaces them and none writes into them.
type draft struct {
	messages []record.Message
	params   object
}

func (c *Client) appendBody(dst []byte, call Call) ([]byte, error) {
	if len(call.Requests) == 0 {
		return dst, errNoRequests
	}
	request := call.Requests[0]
	if err := c.check(request); err != nil {
		return dst, err
	}
	dst = appendString(append(dst, `{"model":`...), request.Model)
	api := c.apiFor(request)
	if api == record.EmbeddingsAPI {
		return append(c.appendEmbeddings(dst, call.Requests), '}'), nil
	}
	// An answer is read whole, so a row that asks for a stream gets the same answer without one.
	d := draft{request.Messages, object(request.Params).without("stream", "stream_options")}
	d = c.markCache(d, request, call.Prefix)
	switch api {
	case record.MessagesAPI:
		dst = c.appendMessages(dst, request, d)
	case record.ResponsesAPI:
		dst = c.appendResponses(dst, request, d)
	default:
		dst = c.appendChat(dst, request, d)
	}
	return append(dst, '}'), nil
}

// bodySize is nearly always enough room for a call's body.
func bodySize(call Call) int {
	size := 0
	for _, request := range call.Requests {
		size += promptSize(request) + len(request.Text) + len(`"",`)
	}
	return size + size/16 + 256
}

func promptSize(request *record.Request) int {
	size := object(request.Params).size() + len(request.Schema)
	for _, message := range request.Messages {
		size += len(message.Text) + len(message.Parts) + object(message.Extra).size() + len(`{"role":"assistant","content":""},`)
	}
	return size
}

func appendTurns(dst []byte, messages []record.Message) []byte {
	dst = append(dst, '[')
	for i, message := range messages {
		dst = appendString(append(appendComma(dst, i), `{"role":`...), message.Role)
		dst = appendContent(append(dst, `,"content":`...), message)
		dst = append(object(message.Extra).appendMembers(dst), '}')
	}
	return append(dst, ']')
}

func appendContent(dst []byte, message record.Message) []byte {
	if message.Parts != nil {
		return append(dst, message.Parts...)
	}
	return appendString(dst, message.Text)
}

// readReply turns the body of a success into answers.
func (c *Client) readReply(body io.Reader, shape BatchShape) Reply {
	if shape.API == record.EmbeddingsAPI {
		return c.readEmbeddings(body, shape)
	}
	return readWhole(body, func(text []byte) Reply {
		decode := decodeChat
		switch shape.API {
		case record.MessagesAPI:
			decode = decodeMessages
		case record.ResponsesAPI:
			decode = decodeResponses
		}
		reply := decode(text)
		if reply.Verdict == Answered && shape.WrittenFor == shape.API {
			reply.Answers[0].Body = text // scrubbing copies it
		}
		c.secrets.scrub(&reply)
		return reply
	})
}

// An ending is why a model stopped, in any dialect's words.
type ending uint8

const (
	finished ending = iota
	cutShort
	filtered
	refused
)

// endingOf knows the words of every dialect, since relays pass them on.
func endingOf(reason string) ending {
	switch reason {
	case "length", "model_length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded", "pause_turn", "abort", "insufficient_system_resource":
		return cutShort
	case "refusal":
		return refused
	}
	if hasAnyPrefix(reason, "content_filter", "SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII") {
		return filtered
	}
	return finished
}

// answered judges an answer that was paid for.
func answered(answer record.Answer, end ending, refusal string) Reply {
	empty := answer.ToolCalls == nil && strings.TrimSpace(answer.Text) == ""
	switch {
	case end == filtered:
		answer.Error = &record.Failure{Kind: record.ContentFilter, Message: "the provider's content filter stopped the answer"}
	case end == refused || refusal != "":
		answer.Error = &record.Failure{Kind: record.Refusal, Message: strings.TrimSuffix("the model refused: "+refusal, ": ")}
		answer.Text = cmp.Or(answer.Text, refusal)
	case empty && end == cutShort:
		answer.Error = &record.Failure{Kind: record.EmptyAnswer, Message: "the output cap was used up before any answer was written, as reasoning can do; raise --max-tokens"}
	case empty:
		answer.Error = &record.Failure{Kind: record.EmptyAnswer, Message: "the model's answer is empty"}
	case end == cutShort:
		answer.Status = record.Truncated
	default:
		answer.Status = record.OK
	}
	if answer.Error != nil {
		answer.Status = record.Error
	}
	answer.Billed = true
	return Reply{Answers: []record.Answer{answer}, Usage: answer.Usage}
}

// notAnAnswer judges a success whose body is not what its dialect promises.
func notAnAnswer(text []byte) Reply {
	if len(bytes.TrimSpace(text)) == 0 {
		return unreadable("the server's reply is empty")
	}
	reply, isError := errorInSuccess(text)
	if !isError {
		reply = unreadable("the server's reply is not an answer: " + plainText(text))
	}
	var billed wireUsage
	_ = json.Unmarshal(parseObject(text).get("usage"), &billed, lenient) // most such replies have none
	reply.Usage = billed.usage()
	reply.MaybeBilled = reply.MaybeBilled || reply.Usage != record.Usage{}
	return reply
}
