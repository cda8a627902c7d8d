package simulator

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// This file is OpenAI's chat completions and Responses.

type outputFormat struct {
	Type   string         `json:"type"`
	Schema jsontext.Value `json:"schema"`
	// Chat nests what the other dialects give directly.
	JSONSchema struct {
		Schema jsontext.Value `json:"schema"`
	} `json:"json_schema"`
}

type chatRequest struct {
	sampling
	Messages            []turn       `json:"messages"`
	MaxTokens           int          `json:"max_tokens"`
	MaxCompletionTokens int          `json:"max_completion_tokens"`
	ResponseFormat      outputFormat `json:"response_format"`
}

func (s *Server) readChat(r *Request) *refusal {
	body, refused := decode[chatRequest](r.Body)
	if refused != nil {
		return refused
	}
	if len(body.Messages) == 0 {
		return invalid("'messages' must hold at least one message.")
	}
	s.hear(r, body.sampling, body.Messages)
	r.MaxTokens = cmp.Or(body.MaxCompletionTokens, body.MaxTokens)
	r.Schema, r.wantsJSON = body.ResponseFormat.JSONSchema.Schema, body.ResponseFormat.Type == "json_object"
	return nil
}

type chatReply struct {
	ID      string        `json:"id"`
	Object  string        `json:"object"`
	Created int64         `json:"created"`
	Model   string        `json:"model"`
	Choices [1]chatChoice `json:"choices"`
	Usage   chatUsage     `json:"usage"`
}

type chatChoice struct {
	Index   int `json:"index"`
	Message struct {
		Role    string  `json:"role"`
		Content *string `json:"content"`
		Refusal *string `json:"refusal"`
	} `json:"message"`
	FinishReason string `json:"finish_reason"`
}

type chatUsage struct {
	PromptTokens     int          `json:"prompt_tokens"`
	CompletionTokens int          `json:"completion_tokens"`
	TotalTokens      int          `json:"total_tokens"`
	Details          cacheDetails `json:"prompt_tokens_details"`
}

type cacheDetails struct {
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitzero"`
}

func (u Usage) cacheDetails() cacheDetails { return cacheDetails{u.CachedTokens, u.CacheWriteTokens} }

func writeChat(r *Request, answer Answer, usage Usage) []byte {
	choice := chatChoice{FinishReason: "stop"}
	choice.Message.Role = "assistant"
	if answer.Refused {
		choice.Message.Refusal = &answer.Text
	} else {
		choice.Message.Content = &answer.Text
	}
	if answer.Truncated {
		choice.FinishReason = "length"
	}
	return encode(&chatReply{
		ID: r.answerID("chatcmpl-"), Object: "chat.completion", Created: time.Now().Unix(), Model: r.Model,
		Choices: [1]chatChoice{choice},
		Usage:   chatUsage{usage.InputTokens, usage.OutputTokens, usage.InputTokens + usage.OutputTokens, usage.cacheDetails()},
	})
}

func (r *Request) answerID(prefix string) string { return fmt.Sprintf("%s%016x", prefix, r.digest) }

type responsesRequest struct {
	sampling
	Instructions    string           `json:"instructions"`
	Input           stringOr[[]turn] `json:"input"`
	MaxOutputTokens int              `json:"max_output_tokens"`
	Text            struct {
		Format outputFormat `json:"format"`
	} `json:"text"`
}

func (s *Server) readResponses(r *Request) *refusal {
	body, refused := decode[responsesRequest](r.Body)
	if refused != nil {
		return refused
	}
	turns := body.Input.other
	if body.Input.isString {
		turns = []turn{plainTurn("user", body.Input.text)}
	}
	if len(turns) == 0 {
		return invalid("'input' is required.")
	}
	if body.Instructions != "" {
		turns = append([]turn{plainTurn("system", body.Instructions)}, turns...)
	}
	s.hear(r, body.sampling, turns)
	r.MaxTokens = body.MaxOutputTokens
	r.Schema, r.wantsJSON = body.Text.Format.Schema, body.Text.Format.Type == "json_object"
	return nil
}

type responsesReply struct {
	ID         string              `json:"id"`
	Object     string              `json:"object"`
	CreatedAt  int64               `json:"created_at"`
	Model      string              `json:"model"`
	Status     string              `json:"status"`
	Incomplete *incompleteDetails  `json:"incomplete_details"`
	Output     [1]responsesMessage `json:"output"`
	Usage      responsesUsage      `json:"usage"`
}

type incompleteDetails struct {
	Reason string `json:"reason"`
}

type responsesMessage struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Role    string       `json:"role"`
	Status  string       `json:"status"`
	Content [1]replyPart `json:"content"`
}

type replyPart struct {
	Type    string  `json:"type"`
	Text    *string `json:"text,omitzero"`
	Refusal string  `json:"refusal,omitzero"`
}

type responsesUsage struct {
	InputTokens  int          `json:"input_tokens"`
	OutputTokens int          `json:"output_tokens"`
	TotalTokens  int          `json:"total_tokens"`
	Details      cacheDetails `json:"input_tokens_details"`
}

func writeResponses(r *Request, answer Answer, usage Usage) []byte {
	reply := responsesReply{
		ID: r.answerID("resp_"), Object: "response", CreatedAt: time.Now().Unix(), Model: r.Model, Status: "completed",
		Usage: responsesUsage{usage.InputTokens, usage.OutputTokens, usage.InputTokens + usage.OutputTokens, usage.cacheDetails()},
	}
	if answer.Truncated {
		reply.Status, reply.Incomplete = "incomplete", &incompleteDetails{"max_output_tokens"}
	}
	content := replyPart{Type: "output_text", Text: &answer.Text}
	if answer.Refused {
		content = replyPart{Type: "refusal", Refusal: answer.Text}
	}
	reply.Output[0] = responsesMessage{r.answerID("msg_"), "message", "assistant", reply.Status, [1]replyPart{content}}
	return encode(&reply)
}
