package provider

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

const (
	anthropicMark      = "cache_control"
	openAIMark         = "prompt_cache_breakpoint"
	openAICacheOptions = "prompt_cache_options"

	// firstMarkedGPT is GPT-5.6, from which on OpenAI charges for writing to its cache.
	firstMarkedGPT = 506
	// leastChargedBytes could just be the 1,024 tokens at which that begins.
	leastChargedBytes = 1024
)

var (
	ephemeral = jsontext.Value(`{"type":"ephemeral"}`)
	explicit  = jsontext.Value(`{"mode":"explicit"}`)
)

// CachesByMark reports whether a model's prompts are cached only where they are marked.
func (c *Client) CachesByMark(model string) bool { return c.markName(model) != "" }

// SetsCacheLife reports whether a request's own marks may ask for a cache that lasts longer, and costs more to write.
func SetsCacheLife(request *record.Request) bool {
	sets := func(value []byte) bool { return bytes.Contains(value, []byte(`"ttl"`)) }
	anySets := func(params []record.Param) bool {
		return slices.ContainsFunc(params, func(param record.Param) bool { return sets(param.Value) })
	}
	return anySets(request.Params) ||
		slices.ContainsFunc(request.Messages, func(message record.Message) bool { return sets(message.Parts) || anySets(message.Extra) })
}

// markName returns the member that marks the end of a prefix, where it is known to be accepted.
func (c *Client) markName(model string) string {
	switch {
	case c.spec.Name == anthropic, c.server.Name == "openrouter" && c.api != record.ResponsesAPI && strings.HasPrefix(model, "anthropic/"):
		return anthropicMark
	case c.server.Name == openAI && gptVersion(model) >= firstMarkedGPT:
		return openAIMark
	}
	return ""
}

// markCache asks for a request's shared prefix to be cached, and for nothing else to be.
func (c *Client) markCache(d draft, request *record.Request, prefix Prefix) draft {
	name := c.markName(request.Model)
	if name == "" || len(d.messages) == 0 || promptSize(request) < leastChargedBytes || hasOwnMarks(request) {
		return d
	}
	mark := record.Param{Name: name, Value: ephemeral}
	if name == openAIMark {
		// Left to itself OpenAI would charge for caching the whole prompt, which nobody reads again.
		mark.Value, d.params = explicit, d.params.with(openAICacheOptions, explicit)
	}
	if len(prefix.marks) == 0 {
		return d
	}
	d.messages = slices.Clone(d.messages)
	// From the last to the first, so that splitting a part moves no position that is still to come.
	for _, at := range slices.Backward(prefix.marks) {
		for at.message >= 0 && !markMessage(&d.messages[at.message], at, mark, c.apiFor(request)) {
			at = position{message: at.message - 1, part: lastPart}
		}
		if tools := parseArray(d.params.get("tools")); at.message < 0 && name == anthropicMark && len(tools) > 0 {
			tools[len(tools)-1] = parseObject(tools[len(tools)-1]).with(mark.Name, mark.Value).json()
			d.params = d.params.with("tools", array(tools))
		}
	}
	return d
}

const lastPart = -1

// markMessage reports false if the position cannot carry a mark.
func markMessage(message *record.Message, at position, mark record.Param, api record.API) bool {
	parts := partsOf(*message)
	if at.part == lastPart {
		at.part = len(parts) - 1
	}
	if message.Role == "tool" || message.Role == "assistant" && api == record.ResponsesAPI || at.part < 0 || at.part >= len(parts) {
		return false
	}
	part := parseObject(parts[at.part])
	var rest []jsontext.Value
	switch part.text("type") {
	case "image", "image_url", "document", "file":
	case "text":
		text := part.text("text")
		if at.offset > 0 && at.offset < len(text) {
			// Anthropic refuses a part that is only white space, so the cut moves back to a word's start.
			cut := at.offset
			if isBlank(text[cut:]) {
				cut = strings.LastIndexAny(strings.TrimSpace(text[:cut]), " \n") + 1
			}
			if isBlank(text[cut:]) {
				return false
			}
			rest = append(rest, part.with("text", quote(text[cut:])).json())
			text = text[:cut]
			part = part.with("text", quote(text))
		}
		if isBlank(text) {
			return false
		}
	default:
		return false
	}
	parts[at.part] = part.with(mark.Name, mark.Value).json()
	message.Text, message.Parts = "", array(slices.Insert(parts, at.part+1, rest...))
	return true
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
