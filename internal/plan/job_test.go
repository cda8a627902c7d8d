package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// jobOf makes a job of some JSONL lines, for a simulator whose answers have 40 tokens.
func jobOf(t *testing.T, model string, lines ...string) (runner.Job, *simulator.Server) {
	dir := t.TempDir()
	server := simulator.New(simulator.Config{OutputTokens: simulator.Range{Min: 40, Max: 40}})
	job := chat(model, 100)
	job.Input.Path, job.Output.Path = filepath.Join(dir, "in.jsonl"), filepath.Join(dir, "out.jsonl")
	job.Endpoints, job.Transport = homeOf(model), server
	if err := os.WriteFile(job.Input.Path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return job, server
}

func questions(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"prompt": "What is %03d squared?"}`, i)
	}
	return lines
}

func forJob(t *testing.T, job runner.Job, o Options) (string, document) {
	t.Helper()
	plan, err := ForJob(t.Context(), job, o)
	return render(t, plan, err)
}

func TestPlanOfAFreshJob(t *testing.T) {
	job, server := jobOf(t, "gpt-6-luna", questions(500)...)
	text, doc := forJob(t, job, Options{})
	wantText(t, text, "500 to send", "on assumed limits", "measured: by the model's tokenizer", "--random 200",
		"POST https://api.openai.com/v1/chat/completions", `"content": "What is 000 squared?"`)
	if *doc.CostUSD <= 0 || *doc.CeilingCostUSD <= *doc.CostUSD || *doc.CeilingSeconds < *doc.Seconds {
		t.Errorf("want a likely cost under a ceiling:\n%s", text)
	}
	if files, _ := os.ReadDir(filepath.Dir(job.Input.Path)); len(files) != 1 || server.Ledger().Requests != 0 {
		t.Errorf("a plan left %v and sent %d requests", files, server.Ledger().Requests)
	}
}

func TestAnotherVendorsTokensAreApproximate(t *testing.T) {
	job, _ := jobOf(t, "claude-haiku-4-5", questions(3)...)
	text, _ := forJob(t, job, Options{})
	wantText(t, text, "assumed: approximate")
}

func TestPlanLeavesOutWhatIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, _ := jobOf(t, "gpt-6-luna", questions(50)...)
		job.Endpoints[0].Key, job.Money.Price = "test", &planner.Price{Output: 1000}
		trial := job
		trial.Select.Limit = 20
		run(t, trial)

		text, doc := forJob(t, job, Options{PerMonth: 10})
		wantText(t, text, "30 to send", "20 already answered", "the mean of 20 answers")
		if want := (forecast.Figure{Value: 40, Source: forecast.Measured}); doc.Models[0].OutputTokens != want {
			t.Errorf("output tokens = %v, want %v", doc.Models[0].OutputTokens, want)
		}
		wantNumber(t, "the rest", doc.CostUSD, 30*0.04)
		wantNumber(t, "a month of whole runs", doc.PerMonth.CostUSD, 10*50*0.04)

		_, doc = forJob(t, job, Options{Rows: 5000})
		wantNumber(t, "a hundred times the rows", doc.CostUSD, 5000*0.04)

		run(t, job)
		text, doc = forJob(t, job, Options{PerMonth: 10})
		wantText(t, text, "nothing to send")
		wantNumber(t, "a month of a finished job", doc.PerMonth.CostUSD, 10*50*0.04)
	})
}

func TestModelsHaveLimitsOfTheirOwn(t *testing.T) {
	lines := slices.Concat(slices.Repeat([]string{`{"model": "gpt-6-luna", "prompt": "a"}`}, 121), slices.Repeat([]string{`{"model": "gpt-6.1-sol", "prompt": "a"}`}, 10))
	job, _ := jobOf(t, "", lines...)
	job.Limits.PerMinute.RPM = 60
	_, doc := forJob(t, job, Options{Tokens: 110, OutputTokens: 100, Latency: 2000 * ms})
	wantNumber(t, "the longer time", doc.Seconds, 122)
	wantNumber(t, "both costs", doc.CostUSD, (121*(10*0.1+100*0.5)+10*(10*2+100*10))/1e6)
}

func TestRowsThatAreTooLong(t *testing.T) {
	job, _ := jobOf(t, "text-embedding-3-small", `"short"`, `"`+strings.Repeat("word ", 9000)+`"`)
	job.Kind, job.Overrides.MaxTokens = record.Embed, 0
	text, doc := forJob(t, job, Options{})
	if !slices.Equal(doc.TooLongRows, []int{2}) {
		t.Errorf("too long: %v, want row 2", doc.TooLongRows)
	}
	wantText(t, text, "1 row (row 2)", "--chunk")
}

func TestForeignTextAndSecretsStayOut(t *testing.T) {
	job, _ := jobOf(t, "", `{"model": "m\u001b[2J", "prompt": "\u009b31m \u202e `+strings.Repeat("long ", 1000)+`"}`)
	job.Endpoints = []runner.Endpoint{{BaseURL: "http://user:hunter2@localhost:1/v1?token=hunter2", Key: "hunter2"}}
	text, doc := forJob(t, job, Options{})
	if strings.ContainsAny(text, "\x1b\u009b\u202e") || strings.Contains(text+doc.FirstRequest.URL, "hunter2") {
		t.Errorf("the plan could steer a terminal, or shows a secret: %q", text)
	}
	wantText(t, text, "cut short here")
	if strings.Count(string(doc.FirstRequest.Body), "long") != 1000 {
		t.Error("the JSON does not have the whole request")
	}
}
