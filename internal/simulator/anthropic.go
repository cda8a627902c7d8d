package simulator

// This file is Anthropic's Messages.

const mostCacheMarks = 4

type messagesRequest struct {
	sampling
	System       stringOr[[]part] `json:"system"`
	Messages     []turn           `json:"messages"`
	MaxTokens    int              `json:"max_tokens"`
	OutputConfig struct {
		Format outputFormat `json:"format"`
	} `json:"output_config"`
}

func (s *Server) readMessages(r *Request) *refusal {
	body, refused := decode[messagesRequest](r.Body)
	switch {
	case refused != nil:
		return refused
	case body.MaxTokens == 0:
		return invalid("max_tokens: Field required")
	case len(body.Messages) == 0:
		return invalid("messages: at least one message is required")
	}
	for i, message := range body.Messages {
		if message.Role != "user" && message.Role != "assistant" {
			return invalid("messages.%d.role: Input should be 'user' or 'assistant'", i)
		}
	}
	s.hear(r, body.sampling, append([]turn{{"system", body.System}}, body.Messages...))
	if len(r.prefixes) > mostCacheMarks {
		return invalid("A maximum of %d blocks with cache_control may be provided.", mostCacheMarks)
	}
	r.MaxTokens, r.Schema = body.MaxTokens, body.OutputConfig.Format.Schema
	return nil
}

type messagesReply struct {
	ID         string        `json:"id"`
	Type       string        `json:"type"`
	Role       string        `json:"role"`
	Model      string        `json:"model"`
	Content    [1]replyPart  `json:"content"`
	StopReason string        `json:"stop_reason"`
	Usage      messagesUsage `json:"usage"`
}

type messagesUsage struct {
	InputTokens  int `json:"input_tokens"`
	CacheRead    int `json:"cache_read_input_tokens"`
	CacheWrite   int `json:"cache_creation_input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

func writeMessages(r *Request, answer Answer, usage Usage) []byte {
	stopReason := "end_turn"
	switch {
	case answer.Refused:
		stopReason = "refusal"
	case answer.Truncated:
		stopReason = "max_tokens"
	}
	uncached := usage.InputTokens - usage.CachedTokens - usage.CacheWriteTokens
	return encode(&messagesReply{
		ID: r.answerID("msg_"), Type: "message", Role: "assistant", Model: r.Model,
		Content: [1]replyPart{{Type: "text", Text: &answer.Text}}, StopReason: stopReason,
		Usage: messagesUsage{uncached, usage.CachedTokens, usage.CacheWriteTokens, usage.OutputTokens},
	})
}
