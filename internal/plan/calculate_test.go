package plan

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func limited(limits planner.Limits) runner.Job {
	return runner.Job{Limits: runner.Limits{PerMinute: limits}}
}

var tier = planner.Limits{RPM: 10_000, TPM: 2_000_000}

// render returns a plan as a person and as a program would read it.
func render(t *testing.T, plan *Plan, err error) (string, document) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var text, encoded strings.Builder
	var doc document
	if err := plan.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if err := plan.WriteJSON(&encoded); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(encoded.String()), &doc); err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(text.String(), "\nFirst request\n")
	for line := range strings.Lines(prose) {
		if width(line) > 80 {
			t.Errorf("a line is wider than a terminal: %q", line)
		}
	}
	return text.String(), doc
}

func calculate(t *testing.T, job runner.Job, o Options) (string, document) {
	t.Helper()
	plan, err := Calculate(job, o)
	return render(t, plan, err)
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func wantNumber(t *testing.T, name string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is missing, want %v", name, want)
	} else if math.Abs(*got-want) > 1e-3*want {
		t.Errorf("%s = %v, want %v", name, *got, want)
	}
}

func TestCalculatorShowsItsArithmetic(t *testing.T) {
	plan, err := Calculate(limited(tier), Options{Tokens: 2000, Latency: 20 * time.Second})
	text, _ := render(t, plan, err)
	wantText(t, text, "Token-bound: 1,000 requests a minute, 333 in flight.",
		"RPM 10,000 ÷ 1 = 10,000 given TPM 2,000,000 ÷ 2,000 = 1,000 given, binds",
		"1,000 a minute ÷ 60 × 20s = 333", "More RPM will not help.")

	var encoded strings.Builder
	if err := plan.WriteJSON(&encoded); err != nil {
		t.Fatal(err)
	}
	if want := "{\n  \"binding\": \"tokens\",\n  \"requests_per_minute\": 1000,\n  \"concurrency\": 333,\n"; !strings.HasPrefix(encoded.String(), want) {
		t.Errorf("the JSON does not start with %s:\n%s", want, &encoded)
	}
}

func TestCalculatorAdvice(t *testing.T) {
	with := func(limits planner.Limits, model string, maxTokens, concurrency int) runner.Job {
		job := limited(limits)
		job.Overrides, job.Limits.Concurrency = record.Settings{Model: model, MaxTokens: maxTokens}, concurrency
		return job
	}
	tests := []struct {
		name    string
		job     runner.Job
		o       Options
		binding string
		// speedups holds every topic that should be advised, with its gain in pace.
		speedups map[string]float64
	}{
		{"token-bound", with(tier, "gpt-6-luna", 0, 0), Options{Tokens: 1000, OutputTokens: 200}, "tokens",
			map[string]float64{"shorter_prompts": 1.25, "higher_limit": 2, "lower_cap": 0, "no_help": 0}},
		{"the cap is what is charged", with(tier, "gpt-6-luna", 4000, 0), Options{Tokens: 1000, OutputTokens: 200}, "tokens",
			map[string]float64{"lower_cap": 4, "higher_limit": 2, "no_help": 0}},
		{"a gain stops at the next limit", with(tier, "", 0, 0), Options{Tokens: 80, OutputTokens: 10}, "requests",
			map[string]float64{"more_items_per_call": 2.5, "higher_limit": 2, "no_help": 0}},
		{"a tie has no single cure", with(tier, "", 0, 0), Options{Tokens: 200, OutputTokens: 10}, "requests",
			map[string]float64{"tie": 0}},
		{"Anthropic does not count cache reads", with(planner.Limits{ITPM: 2e6, OTPM: 4e5}, "claude-haiku-4-5", 4000, 0), Options{Tokens: 10_100, OutputTokens: 100}, "input_tokens",
			map[string]float64{"shorter_prompts": 4.0 / 3, "cached_prefix": 2, "higher_limit": 2, "no_help": 0}},
		{"output-bound", with(planner.Limits{ITPM: 2e6, OTPM: 4e5}, "claude-haiku-4-5", 0, 0), Options{Tokens: 1500, OutputTokens: 1000}, "output_tokens",
			map[string]float64{"shorter_answers": 4.0 / 3, "higher_limit": 2, "no_help": 0}},
		{"too little concurrency", with(tier, "", 0, 50), Options{Tokens: 1000, Latency: 6 * time.Second}, "concurrency",
			map[string]float64{"more_concurrency": 4}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			text, doc := calculate(t, tt.job, tt.o)
			if doc.Binding != tt.binding || len(doc.Advice) != len(tt.speedups) {
				t.Fatalf("want %s to bind and advice on %v, got:\n%s", tt.binding, tt.speedups, text)
			}
			for _, advice := range doc.Advice {
				want, expected := tt.speedups[advice.Topic]
				if !expected || math.Abs(advice.Speedup-want) > 1e-6 {
					t.Errorf("got %+v, want advice on %v", advice, tt.speedups)
				}
			}
		})
	}
}

func TestCalculatorTimeAndCost(t *testing.T) {
	job := limited(tier)
	job.Money.Price = &planner.Price{Input: 2, Output: 8}
	text, doc := calculate(t, job, Options{Tokens: 2000, OutputTokens: 100, Latency: 20 * time.Second, Rows: 100_000, PerMonth: 30})
	wantNumber(t, "seconds", doc.Seconds, 6020)
	wantNumber(t, "cost", doc.CostUSD, 380+80)
	wantNumber(t, "a month", doc.PerMonth.CostUSD, 13_800)
	wantText(t, text, "output 10,000,000 tokens × $8.00 a million = $80.00", "30 runs × $460.00", "costs half: $230.00")
}

func TestCalculatorWithNoPriceGivesNoCost(t *testing.T) {
	job := limited(tier)
	job.Overrides.Model, job.Endpoints = "gpt-6-luna", []runner.Endpoint{{BaseURL: "http://relay.invalid/v1"}}
	text, doc := calculate(t, job, Options{Tokens: 2000, Rows: 1000, PerMonth: 4})
	if doc.CostUSD != nil || doc.PerMonth.CostUSD != nil || strings.Contains(text, "$") {
		t.Errorf("a relay was given a cost:\n%s", text)
	}
	wantText(t, text, "--price IN,OUT")
}

func TestDailyQuota(t *testing.T) {
	text, doc := calculate(t, limited(tier), Options{Tokens: 100, Rows: 100_000, RPD: 30_000})
	if doc.Days != 4 {
		t.Errorf("days = %d, want 4", doc.Days)
	}
	wantNumber(t, "seconds", doc.Seconds, 3*86400+60)
	wantText(t, text, "4 days", "A daily quota of 100,000 requests: done in 10m")
}

func TestCompare(t *testing.T) {
	job := runner.Job{Overrides: record.Settings{Model: "gpt-6-luna"}}
	job.Money.PriceFile = filepath.Join(t.TempDir(), "prices.json")
	if err := os.WriteFile(job.Money.PriceFile, []byte(`{"mine": {"input_cost_per_token": 3e-6, "output_cost_per_token": 0}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	text, doc := calculate(t, job, Options{Tokens: 2000, OutputTokens: 1000, Rows: 1000, PerMonth: 10,
		Compare: []string{"claude-haiku-4-5", "gpt-6-luna", "gemini-3.8-flash", "mine", "un\x1b[2Jknown"}})
	if len(doc.Compare) != 5 {
		t.Fatalf("want each model once:\n%s", text)
	}
	wantText(t, text, "gpt-6-luna $0.10 $0.50 $0.60 $0.30 $6.00", "claude-haiku-4-5 $1.00 $5.00 $6.00 $3.00 $60.00",
		"gemini-3.8-flash $1.50 $7.50 $9.00 - $90.00", "mine $3.00 $0.00 $3.00", `un\x1b[2Jknown - - - - -`)
}

func TestBatchAPIWithADeadline(t *testing.T) {
	tests := []struct {
		name        string
		left        time.Duration
		best, worst float64
		says        string
	}{
		{"no deadline", 0, 40, 40, "within 24 hours"},
		{"time to try", 8 * time.Hour, 40, 80, "at best $40.00"},
		{"no time to try", 15 * time.Minute, 80, 80, "live from the start"},
		{"no time at all", time.Minute, 80, 80, "It will finish late"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			job := limited(tier)
			job.BatchAPI, job.Money.Price = true, &planner.Price{Output: 8}
			if tt.left > 0 {
				job.Deadline = time.Now().Add(tt.left)
			}
			text, doc := calculate(t, job, Options{Tokens: 2000, OutputTokens: 1000, Rows: 10_000, PerMonth: 2})
			wantNumber(t, "a month", doc.PerMonth.CostUSD, 2*tt.best)
			wantNumber(t, "best", doc.BatchAPI.BestUSD, tt.best)
			wantNumber(t, "worst", doc.BatchAPI.WorstUSD, tt.worst)
			wantNumber(t, "likely", doc.CostUSD, tt.best)
			wantText(t, text, tt.says)
		})
	}
}

func TestWarnings(t *testing.T) {
	tests := []struct {
		name   string
		change func(*runner.Job)
		want   string
	}{
		{"all is well", func(j *runner.Job) { j.Deadline, j.Money.MaxCost = time.Now().Add(time.Hour), 100 }, ""},
		{"the deadline", func(j *runner.Job) { j.Deadline = time.Now().Add(5 * time.Minute) }, "about 49% done"},
		{"the cap", func(j *runner.Job) { j.Money.MaxCost = 20 }, "about 25% done"},
		{"a cap that only the Batch API keeps", func(j *runner.Job) {
			j.BatchAPI, j.Deadline, j.Money.MaxCost = true, time.Now().Add(8*time.Hour), 50
		}, "not the $80.00 of finishing live"},
		{"a cap with no price", func(j *runner.Job) { j.Money, j.Overrides.Model = runner.Money{MaxCost: 5}, "mine" }, "needs a price"},
		{"a request larger than the limit", func(j *runner.Job) { j.Limits.PerMinute.TPM = 1500 }, "more than the limit"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			job := limited(tier)
			job.Money.Price = &planner.Price{Output: 8}
			tt.change(&job)
			_, doc := calculate(t, job, Options{Tokens: 2000, OutputTokens: 1000, Latency: 10 * time.Second, Rows: 10_000})
			found := slices.ContainsFunc(doc.Warnings, func(w string) bool { return strings.Contains(w, tt.want) })
			if found != (tt.want != "") || len(doc.Warnings) > 1 {
				t.Errorf("warnings = %q, want only %q", doc.Warnings, tt.want)
			}
		})
	}
}

func TestCalculatorSaysWhatToGive(t *testing.T) {
	tests := []struct {
		name string
		job  runner.Job
		o    Options
		want string
	}{
		{"nothing", runner.Job{}, Options{}, example},
		{"tokens alone", runner.Job{}, Options{Tokens: 2000}, "give a limit"},
		{"a token limit alone", limited(tier), Options{}, "needs --tokens"},
		{"an output limit alone", limited(planner.Limits{OTPM: 1e5}), Options{}, "needs --output-tokens"},
		{"a month of nothing", limited(planner.Limits{RPM: 60}), Options{PerMonth: 30}, "a cost needs --tokens"},
		{"tokens meant as input", limited(tier), Options{Tokens: 500, OutputTokens: 1000}, "--tokens 1500"},
		{"a negative figure", limited(tier), Options{Tokens: 500, Rows: -1}, "--rows"},
		{"not a number", limited(tier), Options{Tokens: math.NaN()}, "--tokens"},
		{"no Batch API", runner.Job{BatchAPI: true, Overrides: record.Settings{Model: "gemini-3.8-flash"}}, Options{Tokens: 5}, "not with gemini"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := Calculate(tt.job, tt.o); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
		})
	}
}
