package provider

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/batchllm/batchllm/io/record"
)

const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"

	// defaultMessagesCap stands in where Anthropic requires a cap and nobody gave one.
	defaultMessagesCap = 8192
)

// OutputCap returns the cap on the output that a request is sent with, or 0.
func (c *Client) OutputCap(request *record.Request) int {
	if request.MaxTokens > 0 || c.apiFor(request) != record.MessagesAPI {
		return request.MaxTokens
	}
	// The cap has to be more than the budget for thinking.
	return defaultMessagesCap + int(min(max(0, number(parseObject(request.Param("thinking")).get("budget_tokens"))), 1<<24))
}

// capField names the cap in a chat completion. No name works everywhere. An unknown server gets
// max_tokens, which is either obeyed or refused but never ignored, unless the model is one that
// OpenAI is known to refuse it for.
func (c *Client) capField(request *record.Request) string {
	if request.WrittenFor == record.ChatAPI && request.CapName != "" {
		return request.CapName
	}
	if learned, ok := c.capFields.Load(request.Model); ok {
		return learned.(string)
	}
	if c.server == compatible && (gptVersion(request.Model) >= 500 || hasAnyPrefix(bareModel(request.Model), "o1", "o3", "o4")) {
		return maxCompletionTokens
	}
	return cmp.Or(c.server.capField, maxTokens)
}

// learnCapField switches a model to the other name when the server refused or ignored the one that was sent.
func (c *Client) learnCapField(request *record.Request, sent []byte, reply *Reply) {
	if request.MaxTokens == 0 || request.WrittenFor == record.ChatAPI && request.CapName != "" {
		return
	}
	overran := reply.Usage.OutputTokens > request.MaxTokens && c.server == compatible && request.Param("n") == nil
	if !overran && reply.Verdict != FailRow {
		return
	}
	// Another request may have taught the client since, so the body says which name this one had.
	sentNewName := bytes.Contains(sent, []byte(`],"`+maxCompletionTokens+`":`))
	switch {
	case overran && sentNewName:
		c.capFields.LoadOrStore(request.Model, maxTokens)
	case !overran && refusesCapField(reply.Failure, sentNewName):
		other := maxCompletionTokens
		if sentNewName {
			other = maxTokens
		}
		c.capFields.Store(request.Model, other)
		reply.Verdict = Retry
	}
}

func refusesCapField(failure *record.Failure, sentNewName bool) bool {
	if failure.HTTPStatus != http.StatusBadRequest && failure.HTTPStatus != http.StatusUnprocessableEntity {
		return false
	}
	message := strings.ToLower(failure.Message)
	return strings.Contains(message, maxCompletionTokens) && (sentNewName || strings.Contains(message, maxTokens)) &&
		containsAny(message, "unsupported", "not supported", "unrecognized", "unknown", "extra_forbidden", "not permitted")
}

// noticeSilentCut is for servers such as llama.cpp, whose Responses API calls an answer completed when the cap cut it.
func (c *Client) noticeSilentCut(request *record.Request, reply *Reply) {
	unsure := c.server.SelfHosted || c.server == compatible
	if unsure && reply.Verdict == Answered && reply.Answers[0].Status == record.OK && request.MaxTokens > 0 && reply.Usage.OutputTokens == request.MaxTokens {
		reply.Answers[0].Status = record.Truncated
	}
}

// bareModel leaves out a relay's vendor prefix and the mark of a fine-tuned model.
func bareModel(model string) string {
	return strings.TrimPrefix(model[strings.LastIndexByte(model, '/')+1:], "ft:")
}

// gptVersion returns 506 for gpt-5.6-sol and 600 for gpt-6-luna, and 0 for other families.
func gptVersion(model string) int {
	rest, isGPT := strings.CutPrefix(bareModel(model), "gpt-")
	if !isGPT {
		return 0
	}
	version := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789."))]
	majorText, minorText, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(majorText)
	minor, _ := strconv.Atoi(minorText)
	if major == 35 { // Azure's spelling of 3.5
		return 305
	}
	return major*100 + minor
}
