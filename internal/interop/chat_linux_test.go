package interop

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	runChat = "run in.jsonl -o out.jsonl --base-url $SERVER/v1"
	// The tiny model seldom stops by itself, so its answers are truncated and that must be allowed.
	briefly = " --max-tokens 8 --temperature 0 --max-errors 100%"
)

// prompts each have a length of their own.
func prompts(count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = "Say " + strings.Repeat("x", i+1)
	}
	return texts
}

// allAnswered matches answers to prompts by the input tokens that the server counted: one for
// each byte, and the same few for the template. The texts would not tell, as many are alike.
func (j *job) allAnswered(texts []string) {
	j.Helper()
	lines := j.lines(texts)
	template := lines[0].Usage.InputTokens - len(texts[0])
	for i, line := range lines {
		if line.Status == "error" || len(line.Output) <= len(`""`) || line.Usage.OutputTokens < 1 || line.Usage.OutputTokens > 8 {
			j.Fatalf("row %d has no answer within the cap: %+v", line.Row, line)
		}
		if line.Usage.OutputTokens == 8 && line.Status == "ok" && line.FinishReason != "stop" && line.FinishReason != "end_turn" {
			j.Fatalf("row %d was cut at the cap, but is ok", line.Row)
		}
		if want := template + len(texts[i]); line.Usage.InputTokens != want {
			j.Errorf("row %d has the answer to a prompt of %d tokens, want %d", line.Row, line.Usage.InputTokens, want)
		}
	}
}

func TestPromptsDirectly(t *testing.T) {
	t.Parallel()
	texts := prompts(200)
	j := newJob(t, startLlama(t), texts)
	if printed := j.run(0, runChat+briefly); !strings.Contains(printed, "tiny") {
		t.Error("the command did not name the server's only model")
	}
	j.allAnswered(texts)
}

func TestPromptsBehindALimiter(t *testing.T) {
	t.Parallel()
	proxy, accessLog := startNginx(t, startLlama(t))
	texts := prompts(200)
	j := newJob(t, proxy, texts)
	j.run(0, runChat+briefly)
	j.allAnswered(texts)

	log := readFile(t, accessLog)
	answered, throttled := strings.Count(log, "HTTP/2.0 POST 200"), strings.Count(log, "HTTP/2.0 POST 429")
	t.Logf("nginx passed %d requests and refused %d", answered, throttled)
	if answered != len(texts) || throttled == 0 || throttled > len(texts)/4 {
		t.Errorf("want each prompt answered once over HTTP/2, and the limiter met but not flooded")
	}

	j.run(0, runChat+briefly+" --model tiny")
	if again := readFile(t, accessLog); strings.Count(again, "POST") != strings.Count(log, "POST") {
		t.Error("the same job again sent prompts")
	}
}

// apis holds the command for each way of asking the server.
var apis = map[string]string{
	"chat":      runChat,
	"responses": runChat + " --api responses",
	"messages":  "run in.jsonl -o out.jsonl --provider anthropic --base-url $SERVER --model tiny",
}

func eachAPI(t *testing.T, texts []string, test func(j *job, command string)) {
	t.Parallel()
	llama := startLlama(t)
	for name, command := range apis {
		t.Run(name, func(t *testing.T) { test(newJob(t, llama, texts), command) })
	}
}

func TestEachAPI(t *testing.T) {
	texts := prompts(20)
	eachAPI(t, texts, func(j *job, command string) {
		j.run(0, command+briefly+" --system Briefly.")
		j.allAnswered(texts)
	})
}

func TestWrongKey(t *testing.T) {
	eachAPI(t, prompts(20), func(j *job, command string) {
		j.key = "sk-wrong-93ab07"
		if printed := j.run(2, command); !strings.Contains(printed, "BATCHLLM_API_KEY") || strings.Contains(printed, j.key) {
			j.Error("the message must name the variable, and not its value")
		}
		err := filepath.WalkDir(j.dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(readFile(j.T, path), j.key) {
				j.Errorf("%s holds the key", path)
			}
			return err
		})
		if err != nil {
			j.Fatal(err)
		}
	})
}

func TestPromptTooLong(t *testing.T) {
	texts := slices.Insert(prompts(4), 2, strings.Repeat("long ", 1000))
	eachAPI(t, texts, func(j *job, command string) {
		j.run(1, command+" --max-tokens 8 --temperature 0")
		for i, line := range j.lines(texts) {
			if long := i == 2; long != (line.Status == "error") || long && (line.Error.Kind != "too_long" || line.Attempts != 1) {
				j.Errorf("row %d: %s after %d attempts, %+v", line.Row, line.Status, line.Attempts, line.Error)
			}
		}
	})
}

func TestSchema(t *testing.T) {
	t.Parallel()
	texts := prompts(20)
	j := newJob(t, startLlama(t), texts)
	writeFile(t, j.dir, "schema.json", []byte(`{"type": "object", "required": ["sentiment", "score"], "additionalProperties": false,
		"properties": {"sentiment": {"enum": ["good", "bad"]}, "score": {"type": "integer", "minimum": 1, "maximum": 5}}}`))
	j.run(0, runChat+" --schema schema.json")
	for _, line := range j.lines(texts) {
		var review struct {
			Sentiment string `json:"sentiment"`
			Score     int    `json:"score"`
		}
		err := json.Unmarshal(line.Output, &review)
		if err != nil || review.Sentiment != "good" && review.Sentiment != "bad" || review.Score < 1 || review.Score > 5 {
			t.Errorf("row %d: output %s, %v", line.Row, line.Output, err)
		}
	}
}
