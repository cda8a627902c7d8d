package provider

import (
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

const tenAndFive = `"usage":{"prompt_tokens":10,"completion_tokens":5}`

func TestAFailureInASuccessKeepsItsUsage(t *testing.T) {
	for body, api := range map[string]record.API{
		`{"error":{"code":502,"message":"x"},` + tenAndFive + `}`:                                         record.ChatAPI,
		`{"error":{"code":502,"message":"x"},"choices":[{"message":{"content":"a"}}],` + tenAndFive + `}`: record.ChatAPI,
		`{"choices":[],` + tenAndFive + `}`:                                                               record.ChatAPI,
		`{"type":"error","error":{"type":"overloaded_error"},` + tenAndFive + `}`:                         record.MessagesAPI,
		`{"status":"failed","error":{"code":"server_error"},` + tenAndFive + `}`:                          record.ResponsesAPI,
	} {
		reply := ask(t, api, body, prompt("m", "hi"))
		if reply.Verdict != Retry || !reply.MaybeBilled || reply.Usage != (record.Usage{InputTokens: 10, OutputTokens: 5}) {
			t.Errorf("%s: %+v", body, reply)
		}
	}
}

func TestAnAnswerThatIsStoppedForGoodKeepsItsText(t *testing.T) {
	const flagged = `"error":{"code":403,"message":"x","metadata":{"reasons":["violence"]}}`
	for body, api := range map[string]record.API{
		`{"choices":[{"message":{"content":"a"},"finish_reason":"error",` + flagged + `}],` + tenAndFive + `}`:          record.ChatAPI,
		`{"choices":[{"message":{"content":"a"}}],` + flagged + `,` + tenAndFive + `}`:                                  record.ChatAPI,
		`{"content":[{"type":"text","text":"a"}],` + flagged + `,` + tenAndFive + `}`:                                   record.MessagesAPI,
		`{"status":"failed","output":[{"type":"message","content":[{"text":"a"}]}],` + flagged + `,` + tenAndFive + `}`: record.ResponsesAPI,
	} {
		reply := ask(t, api, body, prompt("m", "hi"))
		if reply.Verdict != Answered {
			t.Errorf("%s: %v", body, reply.Verdict)
		} else if a := reply.Answers[0]; a.Status != record.Error || a.Error.Kind != record.ContentFilter || a.Text != "a" || !a.Billed || a.Usage.OutputTokens != 5 {
			t.Errorf("%s: %+v", body, a)
		}
	}
}

func TestOddUsageCostsNoAnswer(t *testing.T) {
	for usage, want := range map[string]int{`[]`: 0, `""`: 0, `{"prompt_tokens_details":[],"prompt_tokens":3,"completion_tokens_details":0}`: 3} {
		reply := ask(t, record.ChatAPI, `{"usage":`+usage+`,"choices":[{"message":{"content":"a"}}]}`, prompt("m", "hi"))
		if reply.Verdict != Answered || reply.Usage.InputTokens != want {
			t.Errorf("%s: %+v", usage, reply)
		}
	}
}
