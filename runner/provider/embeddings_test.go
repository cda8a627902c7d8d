package provider

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/batchllm/batchllm/io/record"
)

func packed(vector ...float32) string {
	raw, _ := binary.Append(nil, binary.LittleEndian, vector)
	return `"` + base64.StdEncoding.EncodeToString(raw) + `"`
}

func entry(index int, vector string) string {
	return fmt.Sprintf(`{"embedding":%s,"index":%d}`, vector, index)
}

func listOf(entries ...string) string {
	return `{"data":[` + strings.Join(entries, ",") + `],"model":"e","usage":{"total_tokens":7}}`
}

func embed(t *testing.T, body string, call Call) Reply {
	return newClient(t, Config{Transport: replying(200, body)}).Do(t.Context(), call)
}

func TestVectorsGoToTheirTexts(t *testing.T) {
	for name, body := range map[string]string{
		"by index":        listOf(entry(1, packed(3, 4)), entry(0, "[1, 2e0]")),
		"with no index":   listOf(`{"embedding":[1,2]}`, `{"embedding":[3,4]}`),
		"zero left out":   listOf(entry(1, "[3,4]"), `{"embedding":[1,2]}`),
		"escaped base64":  listOf(entry(0, strings.Replace(packed(1, 2), "A", `\u0041`, 1)), entry(1, packed(3, 4))),
		"in Ollama's way": `{"embeddings":[[1,2],[3,4]],"prompt_eval_count":7}`,
	} {
		reply := embed(t, body, packOf("short", "twelve bytes"))
		if reply.Verdict != Answered {
			t.Fatalf("%s: %v", name, reply.Failure)
		}
		a, b := reply.Answers[0], reply.Answers[1]
		if !reflect.DeepEqual([][]float32{a.Embedding, b.Embedding}, [][]float32{{1, 2}, {3, 4}}) || a.Usage.InputTokens != 2 || b.Usage.InputTokens != 5 {
			t.Errorf("%s: %+v", name, reply.Answers)
		}
	}
}

func TestAReplyThatDoesNotMatchIsNeverGuessedAt(t *testing.T) {
	good := entry(0, "[1,2]")
	for _, rest := range []string{
		"", entry(1, "[1,2]") + "," + entry(2, "[1,2]"), good, entry(2, "[1,2]"), entry(-1, "[1,2]"), `{"index":0.5,"embedding":[1,2]}`, `{"index":1}`,
		entry(1, "[1]"), entry(1, "[]"), entry(1, "null"), entry(1, "[1,null]"), entry(1, "[1,NaN]"), entry(1, "[1,1e39]"), entry(1, `[1,"2"]`), entry(1, "[[1,2]]"),
		entry(1, packed(1, float32(math.NaN()))), entry(1, packed(1, float32(math.Inf(-1)))), entry(1, `"AAAAAAAAAAAA"`), entry(1, `"?"`),
	} {
		reply := embed(t, listOf(strings.TrimSuffix(good+","+rest, ",")), packOf("a", "b"))
		if reply.Verdict != FailRow || reply.Failure.Kind != record.BadReply || reply.Answers != nil {
			t.Errorf("%s: %+v", rest, reply)
		}
	}
	if reply := embed(t, listOf(good)[:25], packOf("a")); reply.Verdict != Retry {
		t.Errorf("a reply that was cut short: %v", reply.Verdict)
	}
}

func TestVectorsHaveTheLengthAskedFor(t *testing.T) {
	client := newClient(t, Config{})
	asked := packOf("a")
	asked.Requests[0].Dimensions = 3
	for i, step := range []struct {
		call   Call
		vector string
		want   Verdict
	}{{packOf("a"), "[1,2]", Answered}, {asked, "[1,2]", FailRow}, {asked, "[1,2,3]", Answered}} {
		client.transport = replying(200, listOf(entry(0, step.vector)))
		if got := client.Do(t.Context(), step.call).Verdict; got != step.want {
			t.Errorf("step %d: %v", i, got)
		}
	}
}

func TestVectorsKeepEveryBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32), 1, 9).Draw(t, "vector")
		for _, text := range []string{packed(want...), strings.ReplaceAll(fmt.Sprint(want), " ", ",")} {
			if got, err := new(vectorDecoder).decode([]byte(text)); err != nil || packed(got...) != packed(want...) {
				t.Fatalf("%s = %v, %v", text, got, err)
			}
		}
	})
}

func TestEmbeddingRequests(t *testing.T) {
	call := packOf("a", "b")
	call.Requests[0].Dimensions = 8
	for provider, want := range map[string]string{
		"openai": `"dimensions":8,"encoding_format":"base64"`,
		"voyage": `"output_dimension":8,"encoding_format":"base64","truncation":false`,
		"ollama": `"dimensions":8,"truncate":false`,
	} {
		sameJSON(t, bodyOf(t, newClient(t, Config{Provider: provider}), call), `{"model":"e","input":["a","b"],`+want+`}`)
	}
	voyage := newClient(t, Config{Provider: "voyage"})
	for model, want := range map[string]int{"voyage-4-lite": 1_000_000, "voyage-4": 320_000, "voyage-4-large": 120_000} {
		if got := voyage.PackLimit(model); got.Tokens != want || !got.Known {
			t.Errorf("%s: %+v", model, got)
		}
	}
	if newClient(t, Config{BaseURL: "http://relay.test"}).PackLimit("e").Known {
		t.Error("an unknown server's limits are known")
	}
}
