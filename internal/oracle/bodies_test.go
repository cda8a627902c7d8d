package oracle

import (
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const picture = "data:image/png;base64,AAAA"

var (
	system     = strings.Repeat("Follow the rules. ", 300)
	properties = map[string]any{"a": map[string]any{"type": "string"}}
	schema     = map[string]any{"type": "object", "properties": properties, "required": []string{"a"}, "additionalProperties": false}
)

// conversation has a shared system prompt, a picture, a tool with its call and result, a cap, an effort and a schema.
func conversation() provider.Call {
	request := func(question string) *record.Request {
		return &record.Request{
			Model: "gpt-6-luna", MaxTokens: 50,
			Messages: []record.Message{
				{Role: "system", Text: system},
				{Role: "user", Parts: jsontext.Value(`[{"type":"text","text":"` + question + `"},{"type":"image_url","image_url":{"url":"` + picture + `"}}]`)},
				{Role: "assistant", Text: "Looking.", Extra: []record.Param{
					{Name: "tool_calls", Value: jsontext.Value(`[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\":\"b\"}"}}]`)},
				}},
				{Role: "tool", Text: "found", Extra: []record.Param{{Name: "tool_call_id", Value: jsontext.Value(`"c"`)}}},
			},
			Params: []record.Param{
				{Name: "reasoning_effort", Value: jsontext.Value(`"low"`)},
				{Name: "tools", Value: jsontext.Value(`[{"type":"function","function":{"name":"f","parameters":{"type":"object","properties":{"a":{"type":"string"}}}}}]`)},
			},
			Schema: jsontext.Value(`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`),
		}
	}
	prefixes, first := provider.NewPrefixes(), request("What?")
	prefixes.Add(first)
	prefixes.Add(request("Why?"))
	return provider.Call{Requests: []*record.Request{first}, Prefix: prefixes.Shared(first)}
}

func TestChatBody(t *testing.T) {
	var sdk recorder
	assistant := openai.AssistantMessage("Looking.")
	assistant.OfAssistant.ToolCalls = []openai.ChatCompletionMessageToolCallUnionParam{{OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
		ID: "c", Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: "f", Arguments: `{"a":"b"}`},
	}}}
	must(openAIClient(&sdk).Chat.Completions.New(t.Context(), openai.ChatCompletionNewParams{
		Model: "gpt-6-luna", MaxCompletionTokens: openai.Int(50), ReasoningEffort: shared.ReasoningEffortLow,
		PromptCacheOptions: openai.ChatCompletionNewParamsPromptCacheOptions{Mode: "explicit"},
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.SystemMessage([]openai.ChatCompletionContentPartTextParam{{Text: system, PromptCacheBreakpoint: openai.NewChatCompletionContentPartTextPromptCacheBreakpointParam()}}),
			openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.TextContentPart("What?"), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: picture}),
			}),
			assistant, openai.ToolMessage("found", "c"),
		},
		Tools: []openai.ChatCompletionToolUnionParam{
			openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{Name: "f", Parameters: map[string]any{"type": "object", "properties": properties}}),
		},
		ResponseFormat: openai.ChatCompletionNewParamsResponseFormatUnion{OfJSONSchema: &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Strict: openai.Bool(true), Schema: schema},
		}},
	}))
	sdk.sendsTheSame(t, provider.Config{}, conversation())
}

func TestResponsesBody(t *testing.T) {
	var sdk recorder
	result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String("c")}
	result.Output.OfString = openai.String("found")
	must(openAIClient(&sdk).Responses.New(t.Context(), responses.ResponseNewParams{
		Model: "gpt-6-luna", MaxOutputTokens: openai.Int(50), Store: openai.Bool(false), Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffortLow},
		PromptCacheOptions: responses.ResponseNewParamsPromptCacheOptions{Mode: "explicit"},
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{
			responses.ResponseInputItemParamOfMessage(responses.ResponseInputMessageContentListParam{
				{OfInputText: &responses.ResponseInputTextParam{Text: system, PromptCacheBreakpoint: responses.NewResponseInputTextPromptCacheBreakpointParam()}},
			}, "system"),
			responses.ResponseInputItemParamOfMessage(responses.ResponseInputMessageContentListParam{
				responses.ResponseInputContentParamOfInputText("What?"),
				{OfInputImage: &responses.ResponseInputImageParam{ImageURL: openai.String(picture), Detail: "auto"}},
			}, "user"),
			responses.ResponseInputItemParamOfMessage("Looking.", "assistant"),
			responses.ResponseInputItemParamOfFunctionCall(`{"a":"b"}`, "c", "f"),
			{OfFunctionCallOutput: &result},
		}},
		Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("f", map[string]any{"type": "object", "properties": properties}, false)},
		Text: responses.ResponseTextConfigParam{Format: responses.ResponseFormatTextConfigUnionParam{
			OfJSONSchema: &responses.ResponseFormatTextJSONSchemaConfigParam{Name: "answer", Strict: openai.Bool(true), Schema: schema},
		}},
	}))
	sdk.sendsTheSame(t, provider.Config{API: record.ResponsesAPI}, conversation())
}

func TestMessagesBody(t *testing.T) {
	var sdk recorder
	must(anthropicClient(&sdk).Messages.New(t.Context(), anthropic.MessageNewParams{
		Model: "gpt-6-luna", MaxTokens: 50,
		System: []anthropic.TextBlockParam{{Text: system, CacheControl: anthropic.NewCacheControlEphemeralParam()}},
		Messages: []anthropic.MessageParam{
			anthropic.NewUserMessage(anthropic.NewTextBlock("What?"), anthropic.NewImageBlockBase64("image/png", "AAAA")),
			anthropic.NewAssistantMessage(anthropic.NewTextBlock("Looking."), anthropic.NewToolUseBlock("c", map[string]string{"a": "b"}, "f")),
			anthropic.NewUserMessage(anthropic.ContentBlockParamUnion{OfToolResult: &anthropic.ToolResultBlockParam{
				ToolUseID: "c", Content: []anthropic.ToolResultBlockParamContentUnion{{OfText: &anthropic.TextBlockParam{Text: "found"}}},
			}}),
		},
		Tools:        []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: properties}, "f")},
		OutputConfig: anthropic.OutputConfigParam{Effort: "low", Format: anthropic.JSONOutputFormatParam{Schema: schema}},
	}))
	call := conversation()
	// The API takes a string for one text block, but the SDK can write only the block.
	result := &call.Requests[0].Messages[3]
	result.Text, result.Parts = "", jsontext.Value(`[{"type":"text","text":"found"}]`)
	sdk.sendsTheSame(t, provider.Config{Provider: "anthropic"}, call)
}

func TestPlainPromptBody(t *testing.T) {
	const text = "<é> \"quoted\"\n\u2028"
	var sdk recorder
	must(openAIClient(&sdk).Chat.Completions.New(t.Context(), openai.ChatCompletionNewParams{
		Model: "gpt-6-luna", Temperature: openai.Float(0), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(text)},
	}))
	sdk.sendsTheSame(t, provider.Config{}, provider.Call{Requests: []*record.Request{{
		Model: "gpt-6-luna", Messages: []record.Message{{Role: "user", Text: text}}, Params: []record.Param{{Name: "temperature", Value: jsontext.Value("0")}},
	}}})
}

func TestEmbeddingsBody(t *testing.T) {
	var sdk recorder
	must(openAIClient(&sdk).Embeddings.New(t.Context(), openai.EmbeddingNewParams{
		Model: "e", Dimensions: openai.Int(8), EncodingFormat: "base64", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b"}},
	}))
	sdk.sendsTheSame(t, provider.Config{}, provider.Call{Requests: []*record.Request{
		{Kind: record.Embed, Model: "e", Dimensions: 8, Text: "a"}, {Kind: record.Embed, Model: "e", Dimensions: 8, Text: "b"},
	}})
}
