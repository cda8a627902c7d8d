package provider

import (
	"strings"
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

const (
	chatConversation = `"messages":[{"role":"system","content":"S"},
		{"role":"user","content":[{"type":"text","text":"look"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
		{"role":"assistant","content":null,"tool_calls":[{"type":"function","id":"a","function":{"name":"f","arguments":"{\"x\":1}"}},{"type":"function","id":"b","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","content":"one","tool_call_id":"a"},{"role":"tool","content":"two","tool_call_id":"b"}],
		"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}],"tool_choice":"required","parallel_tool_calls":false,"reasoning_effort":"low"`
	messagesTurnsJSON = `{"role":"user","content":[{"type":"text","text":"look"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
		{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1}},{"type":"tool_use","id":"b","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"one"},{"type":"tool_result","tool_use_id":"b","content":"two"}]}],
		"tools":[{"name":"f","input_schema":{"type":"object"}}],"tool_choice":{"type":"any","disable_parallel_tool_use":true},"output_config":{"effort":"low"}`
	messagesRow  = `{"cap":5,"messages":[{"role":"system","content":"S"},` + messagesTurnsJSON + `}`
	messagesBody = `{"model":"m","max_tokens":5,"system":"S","messages":[` + messagesTurnsJSON + `}`
	chatRow      = `{"cap":5,` + chatConversation + `}`
	chatBody     = `{"model":"m","max_completion_tokens":5,` + chatConversation + `}`

	responsesBody = `{"model":"m","max_output_tokens":5,"store":false,"input":[{"role":"system","content":"S"},
		{"role":"user","content":[{"type":"input_text","text":"look"},{"type":"input_image","image_url":"data:image/png;base64,AAAA","detail":"auto"}]},
		{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"},{"type":"function_call","call_id":"b","name":"f","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":"one"},{"type":"function_call_output","call_id":"b","output":"two"}],
		"tools":[{"type":"function","name":"f","parameters":{"type":"object"},"strict":false}],"tool_choice":"required","parallel_tool_calls":false,"reasoning":{"effort":"low"}}`
)

func TestOneConversationRunsInEveryDialect(t *testing.T) {
	for want, config := range map[string]Config{chatBody: {API: record.ChatAPI}, messagesBody: {Provider: "anthropic"}, responsesBody: {API: record.ResponsesAPI}} {
		for row, own := range map[string]record.API{chatRow: record.ChatAPI, messagesRow: record.MessagesAPI} {
			for _, writtenFor := range []record.API{"", own} {
				request := requestOf(row, writtenFor)
				for range 2 { // translating leaves the request as it was
					sameJSON(t, bodyOf(t, newClient(t, config), callOf(request)), want)
				}
			}
		}
	}
}

func TestBodies(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":"hi"}]`
	tests := []struct {
		name, provider string
		writtenFor     record.API
		row, want      string
	}{
		{"nothing is added", "", "", `{` + hi + `}`, hi},
		{"Anthropic needs a cap", "anthropic", "", `{` + hi + `}`, hi + `,"max_tokens":8192`},
		{"unknown members pass", "", record.ChatAPI, `{` + hi + `,"stop_sequences":["x"],"new":1,"stream":true}`, hi + `,"stop_sequences":["x"],"new":1`},
		{"what asks for nothing is left out", "anthropic", record.ChatAPI, `{"cap":1,` + hi + `,"n":1,"stop":"x","user":"u","store":true,"top_p":null}`,
			hi + `,"max_tokens":1,"stop_sequences":["x"],"metadata":{"user_id":"u"}`},
		{"Anthropic's names", "", record.MessagesAPI, `{` + hi + `,"stop_sequences":["x"],"metadata":{"user_id":"u"},"thinking":{"type":"disabled"}}`, hi + `,"stop":["x"],"user":"u"`},
		{"a Responses body", "", record.ResponsesAPI, `{"cap":2,"input":"hi","instructions":"S"}`, `"input":"hi","instructions":"S","max_output_tokens":2`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			sameJSON(t, bodyOf(t, newClient(t, Config{Provider: tt.provider}), callOf(requestOf(tt.row, tt.writtenFor))), `{"model":"m",`+tt.want+`}`)
		})
	}
}

func TestCheckSaysWhatCannotBeSent(t *testing.T) {
	for _, tt := range []struct {
		provider string
		request  *record.Request
		want     string
	}{
		{"anthropic", packOf("a").Requests[0], "has no embeddings"},
		{"voyage", prompt("m", "hi"), "only embeddings"},
		{"anthropic", requestOf(`{"input":"hi"}`, record.ResponsesAPI), "Responses API"},
		{"anthropic", requestOf(`{"n":2}`, ""), "--samples"},
		{"anthropic", requestOf(`{"logprobs":true}`, ""), `"logprobs"`},
		{"openai", requestOf(`{"background":true}`, record.ResponsesAPI), "background"},
	} {
		if failure := newClient(t, Config{Provider: tt.provider}).Check(tt.request); failure == nil || !strings.Contains(failure.Message, tt.want) {
			t.Errorf("%s: Check = %v, want %q", tt.provider, failure, tt.want)
		}
	}
}

func chatChoiceOf(choice string) string { return `{"choices":[` + choice + `]}` }

var answerCases = []struct {
	api                 record.API
	body, want, wantAll string // status or kind; text, reasoning and tool calls
}{
	{record.ChatAPI, "\n\n" + goodChat, "ok", "hello"},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":"a` + "\xe2\x82" + `"},"finish_reason":"length"}`), "truncated", "a\uFFFD\uFFFD"},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":"","reasoning_content":"hm"},"finish_reason":"length"}`), "empty_answer", "hm"},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":" ","tool_calls":[]},"finish_reason":"stop"}`), "empty_answer", " "},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":null,"refusal":"no"},"finish_reason":"stop"}`), "refusal", "no"},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":"part"},"finish_reason":"content_filter"}`), "content_filter", "part"},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":null,"tool_calls":[ {"id":"a"} ]},"finish_reason":"tool_calls"}`), "ok", `[{"id":"a"}]`},
	{record.ChatAPI, chatChoiceOf(`{"message":{"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"a"}]}}`), "ok", "ahm"},
	{record.ChatAPI, `{"error":null,"usage":{"prompt_tokens":"?"},"choices":[{"message":{"content":"a"},"finish_reason":null}]}`, "ok", "a"},
	{record.MessagesAPI, `{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"text","text":"b"}],"stop_reason":"end_turn"}`, "ok", "abhm"},
	{record.MessagesAPI, `{"content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1}}],"stop_reason":"tool_use"}`, "ok", `[{"type":"function","id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}]`},
	{record.MessagesAPI, `{"content":[{"type":"text","text":"a"}],"stop_reason":"max_tokens"}`, "truncated", "a"},
	{record.MessagesAPI, `{"content":[{"type":"text","text":"a"}],"stop_reason":"pause_turn"}`, "truncated", "a"},
	{record.MessagesAPI, `{"content":[],"stop_reason":"refusal"}`, "refusal", ""},
	{record.ResponsesAPI, `{"status":"completed","output":[{"type":"reasoning","summary":[{"text":"hm"}]},{"type":"message","content":[{"type":"output_text","text":"a"}]}]}`, "ok", "ahm"},
	{record.ResponsesAPI, `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"message","content":[{"text":"a"}]}]}`, "truncated", "a"},
	{record.ResponsesAPI, `{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[]}`, "content_filter", ""},
	{record.ResponsesAPI, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`, "refusal", "no"},
	{record.ResponsesAPI, `{"status":"completed","output":[{"type":"custom_tool_call","call_id":"a"}]}`, "ok", `[{"type":"custom_tool_call","call_id":"a"}]`},
}

func ask(t *testing.T, api record.API, body string, request *record.Request) Reply {
	return newClient(t, Config{Provider: "llamacpp", API: api, Transport: replying(200, body, "X-Request-Id: id")}).Do(t.Context(), callOf(request))
}

func TestAnswers(t *testing.T) {
	for _, tt := range answerCases {
		reply := ask(t, tt.api, tt.body, prompt("m", "hi"))
		if reply.Verdict != Answered {
			t.Errorf("%s: %v", tt.body, reply.Failure)
			continue
		}
		answer := reply.Answers[0]
		got, all := string(answer.Status), answer.Text+answer.Reasoning+string(answer.ToolCalls)
		if answer.Status == record.Error {
			got = string(answer.Error.Kind)
		}
		if got != tt.want || all != tt.wantAll || !answer.Billed || answer.RequestID != "id" || answer.Body != nil {
			t.Errorf("%s: got %s %q in %+v", tt.body, got, all, answer)
		}
	}
}

func TestAnAnswerThatFailsMidwayIsRetried(t *testing.T) {
	for body, api := range map[string]record.API{
		chatChoiceOf(`{"message":{"content":"a"},"finish_reason":"error"}`):             record.ChatAPI,
		chatChoiceOf(`{"message":{"content":"a"},"error":{"code":502,"message":"x"}}`):  record.ChatAPI,
		`{"status":"failed","error":{"code":"server_error","message":"x"},"output":[]}`: record.ResponsesAPI,
	} {
		if reply := ask(t, api, body, prompt("m", "hi")); reply.Verdict != Retry {
			t.Errorf("%s: %v", body, reply.Verdict)
		}
	}
}

func TestACompletedResponseThatFillsItsCapWasCut(t *testing.T) {
	const body = `{"status":"completed","output":[{"type":"message","content":[{"text":"a"}]}],"usage":{"output_tokens":6}}`
	for limit, want := range map[int]record.Status{0: record.OK, 6: record.Truncated, 7: record.OK} {
		request := prompt("m", "hi")
		request.MaxTokens = limit
		if got := ask(t, record.ResponsesAPI, body, request).Answers[0].Status; got != want {
			t.Errorf("with a cap of %d: %s", limit, got)
		}
	}
}

func TestNothingPaidForIsDropped(t *testing.T) {
	const choices = `[{"message":{"content":"a"},"logprobs":{"content":[]}},{"message":{"content":"b"}}]`
	answer := ask(t, record.ChatAPI, `{"choices":`+choices+`}`, requestOf(chatRow, record.ChatAPI)).Answers[0]
	ask(t, record.ChatAPI, goodChat, prompt("m", "another, in the same buffer"))
	sameJSON(t, answer.Choices, choices)
	sameJSON(t, answer.Logprobs, `{"content":[]}`)
	sameJSON(t, answer.Body, `{"choices":`+choices+`}`)
}

func TestUsage(t *testing.T) {
	cached := record.Usage{InputTokens: 10, CachedTokens: 4, OutputTokens: 5}
	full := record.Usage{InputTokens: 10, CachedTokens: 4, CacheWriteTokens: 3, OutputTokens: 5, ReasoningTokens: 2}
	for usage, want := range map[string]record.Usage{
		`"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":3},"completion_tokens_details":{"reasoning_tokens":2}`: full,
		`"input_tokens":10,"output_tokens":5,"input_tokens_details":{"cached_tokens":4,"cache_write_tokens":3},"output_tokens_details":{"reasoning_tokens":2}`:           full,
		`"input_tokens":3,"output_tokens":5,"cache_read_input_tokens":4,"cache_creation_input_tokens":3,"output_tokens_details":{"thinking_tokens":2}`:                   full,
		`"prompt_tokens":10,"completion_tokens":5,"cached_tokens":4,"prompt_tokens_details":null`:                                                                        cached,
		`"prompt_tokens":10,"completion_tokens":5,"prompt_cache_hit_tokens":4`:                                                                                           cached,
		`"prompt_tokens":10,"completion_tokens":3,"total_tokens":15`:                                                                                                     {InputTokens: 10, OutputTokens: 5, ReasoningTokens: 2},
	} {
		if got := decodeChat([]byte(`{"choices":[{"message":{}}],"usage":{` + usage + `}}`)).Usage; got != want {
			t.Errorf("%s: %+v", usage, got)
		}
	}
}

func TestCapField(t *testing.T) {
	const relay = "http://relay.test/v1"
	for _, tt := range []struct{ provider, base, model, want string }{
		{"openai", "", "gpt-4o", maxCompletionTokens},
		{"openai", relay, "openai/gpt-5-mini", maxCompletionTokens},
		{"openai", relay, "o3", maxCompletionTokens},
		{"openai", relay, "gpt-oss:20b", maxTokens},
		{"openai", "https://r.openai.azure.com/openai/v1", "mine", maxCompletionTokens},
		{"ollama", "", "gpt-5", maxTokens},
		{"mistral", "", "m", maxTokens},
	} {
		request := prompt(tt.model, "hi")
		request.MaxTokens = 5
		if body := bodyOf(t, newClient(t, Config{Provider: tt.provider, BaseURL: tt.base}), callOf(request)); !parseObject(body).is(tt.want, "5") {
			t.Errorf("%+v: %s", tt, body)
		}
	}
}

func TestCapFieldIsLearned(t *testing.T) {
	for _, tt := range []struct {
		model   string
		server  roundTripper
		verdict Verdict
		want    string
	}{
		{"alias", replying(400, openAIError("unsupported_parameter", "'max_tokens' is not supported. Use 'max_completion_tokens'.")), Retry, maxCompletionTokens},
		{"alias", replying(400, openAIError("", "max_tokens or max_completion_tokens is too large")), FailRow, maxTokens},
		{"gpt-5", replying(200, `{"choices":[{"message":{"content":"a"}}],"usage":{"completion_tokens":99}}`), Answered, maxTokens},
	} {
		client, request := newClient(t, Config{BaseURL: "http://relay.test", Transport: tt.server}), prompt(tt.model, "hi")
		request.MaxTokens = 5
		if reply := client.Do(t.Context(), callOf(request)); reply.Verdict != tt.verdict || client.capField(request) != tt.want {
			t.Errorf("%s: %v, then %s", tt.model, reply.Verdict, client.capField(request))
		}
	}
}
