package plan

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// A scenario is a job and the provider that it meets.
type scenario struct {
	name string
	// rows are about so many words long.
	rows, words int
	provider    string
	job         runner.Job
	server      simulator.Config
}

func limit(dimension planner.Dimension, amount float64) quota.Limit {
	return quota.Limit{Dimension: dimension, Amount: amount}
}

func limits(charge quota.Charge, limits ...quota.Limit) quota.Config {
	return quota.Config{Charge: charge, Limits: limits}
}

func chat(model string, maxTokens int) runner.Job {
	return runner.Job{Overrides: record.Settings{Model: model, MaxTokens: maxTokens}}
}

func writing(base, perToken time.Duration) simulator.Latency {
	return simulator.Latency{Base: base, PerOutputToken: perToken}
}

// skewed gives log-normal answer lengths: most near the median, and a few several times as long.
func skewed(median, sigma float64) func(*simulator.Request) int {
	return func(request *simulator.Request) int {
		hash := fnv.New64a()
		hash.Write([]byte(request.Prompt))
		return 1 + int(median*math.Exp(sigma*rand.New(rand.NewPCG(hash.Sum64(), 0)).NormFloat64()))
	}
}

const ms = time.Millisecond

func scenarios() []scenario {
	cached := chat("claude-haiku-4-5", 2000)
	cached.Overrides.System = prose(rand.New(rand.NewPCG(1, 1)), 3200)
	local := chat("local", 512)
	local.Money.Price = &planner.Price{Input: 0.05, Output: 0.2}
	embed := runner.Job{Kind: record.Embed, Overrides: record.Settings{Model: "text-embedding-3-small", Dimensions: 8}}
	return []scenario{
		{"token-bound, cap charged", 3000, 150, "openai", chat("gpt-6-luna", 1500), simulator.Config{
			Quota:   limits(quota.Larger, limit(planner.Requests, 5000), limit(planner.Tokens, 800_000)),
			Latency: writing(600*ms, 15*ms), OutputLength: skewed(200, 0.5)}},
		{"request-bound, enforced by the second", 3000, 30, "openai", chat("gpt-6-luna", 100), simulator.Config{
			Quota: limits(quota.Larger, limit(planner.Requests, 600), limit(planner.Tokens, 2e6),
				quota.Limit{Dimension: planner.Requests, Amount: 600, Window: time.Second, Hidden: true}),
			Latency: writing(400*ms, 15*ms), OutputTokens: simulator.Range{Min: 10, Max: 60}}},
		{"output-bound Anthropic, cached prefix", 1500, 80, "anthropic", cached, simulator.Config{
			Quota: quota.Config{Charge: quota.Actual, CacheReadsFree: true, Limits: []quota.Limit{
				limit(planner.Requests, 1000), limit(planner.InputTokens, 450_000), limit(planner.OutputTokens, 90_000)}},
			Latency: writing(700*ms, 12*ms), OutputLength: skewed(400, 0.4), BytesPerToken: 3.4}},
		{"self-hosted, 8 slots", 2000, 100, "", local, simulator.Config{
			Slots: 8, Latency: writing(200*ms, 25*ms), OutputLength: skewed(120, 0.4)}},
		{"embeddings", 10_000, 70, "openai", embed, simulator.Config{
			Quota:   limits(quota.Larger, limit(planner.Requests, 3000), limit(planner.Tokens, 250_000)),
			Latency: simulator.Latency{Base: 200 * ms, PerInputToken: 20 * time.Microsecond},
			Pack:    simulator.PackLimit{Inputs: 2048, Tokens: 300_000}, BytesPerToken: 4.6}},
	}
}

// otherScenarios differ from the first five in the kind of limit, server and flags.
func otherScenarios() []scenario {
	priced := func(job runner.Job, change func(*runner.Job)) runner.Job {
		job.Money.Price = &planner.Price{Input: 1, Output: 3}
		change(&job)
		return job
	}
	plain := priced(chat("m", 400), func(*runner.Job) {})
	usual, lengths := writing(500*ms, 10*ms), skewed(90, 0.5)
	window := func(dimension planner.Dimension, amount float64, algorithm quota.Algorithm) quota.Limit {
		return quota.Limit{Dimension: dimension, Amount: amount, Algorithm: algorithm}
	}
	return []scenario{
		{"fixed window, input plus cap", 2500, 200, "", plain, simulator.Config{
			Quota: limits(quota.Sum, window(planner.Tokens, 200_000, quota.Fixed)), Latency: usual, OutputLength: lengths}},
		{"sliding window, real tokens", 2500, 120, "", plain, simulator.Config{
			Quota: limits(quota.Actual, window(planner.Tokens, 70_000, quota.Sliding)), Latency: usual, OutputLength: lengths, BytesPerToken: 3}},
		{"--rpm 150", 2000, 40, "", priced(plain, func(j *runner.Job) { j.Limits.PerMinute.RPM = 150 }), simulator.Config{
			Latency: usual, OutputLength: lengths}},
		{"--share 50%", 2500, 40, "", priced(plain, func(j *runner.Job) { j.Limits.Share = 0.5 }), simulator.Config{
			Quota: limits(quota.Larger, limit(planner.Requests, 500)), Latency: usual, OutputLength: lengths}},
		{"--concurrency 12", 2000, 40, "", priced(plain, func(j *runner.Job) { j.Limits.Concurrency = 12 }), simulator.Config{
			Quota: limits(quota.Larger, limit(planner.Requests, 5000)), Latency: usual, OutputLength: lengths}},
		{"5% of attempts fail", 2500, 40, "", plain, simulator.Config{
			Quota: limits(quota.Larger, limit(planner.Requests, 400)), Latency: usual, OutputLength: lengths,
			Faults: map[simulator.Fault]float64{simulator.ServerError: 0.05}}},
		{"Ollama, one slot", 600, 60, "ollama", plain, simulator.Config{Slots: 1, Queue: 512, Latency: usual, OutputLength: lengths}},
		{"vLLM, 32 slots", 3000, 60, "vllm", plain, simulator.Config{Slots: 32, Latency: writing(300*ms, 30*ms), OutputLength: lengths}},
	}
}

// hardScenarios are those of which 200 rows show too little: a limit that no header
// states, and answers so uneven that neither their mean nor their longest is known.
func hardScenarios() []scenario {
	priced := chat("m", 400)
	priced.Money.Price = &planner.Price{Input: 1, Output: 3}
	return []scenario{
		{"no headers, only 429s", 2000, 40, "", priced, simulator.Config{
			Quota:   limits(quota.Larger, quota.Limit{Dimension: planner.Requests, Amount: 240, Window: 5 * time.Second}),
			Headers: simulator.NoHeaders, Latency: writing(500*ms, 10*ms), OutputLength: skewed(90, 0.5)}},
		{"slow, very uneven answers", 3048, 60, "openai", chat("gpt-6.1-terra", 0), simulator.Config{
			Quota: limits(quota.Actual, limit(planner.Tokens, 300_000)), Latency: writing(2000*ms, 20*ms), OutputLength: skewed(700, 0.8)}},
	}
}

func prose(random *rand.Rand, words int) string {
	vocabulary := strings.Fields("the of a river market slowly between yellow question harbour in seven report under travels window and because kitchen")
	var text strings.Builder
	for range words {
		text.WriteString(vocabulary[random.IntN(len(vocabulary))] + " ")
	}
	return text.String()
}

// setUp writes an input whose rows grow longer towards its end, and connects the job to its simulator.
func (s scenario) setUp(t *testing.T) runner.Job {
	job, dir, random := s.job, t.TempDir(), rand.New(rand.NewPCG(uint64(s.rows), 7))
	var input strings.Builder
	for row := range s.rows {
		words := float64(s.words) * (0.5 + float64(row)/float64(s.rows)) * (0.5 + random.Float64())
		input.WriteString(`"` + strconv.Itoa(row) + " " + prose(random, int(words)) + "\"\n")
	}
	job.Input.Path, job.Output.Path = filepath.Join(dir, "in.jsonl"), filepath.Join(dir, "out.jsonl")
	if err := os.WriteFile(job.Input.Path, []byte(input.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	// A few of the longest answers are cut at the cap.
	job.Transport, job.Rerun.MaxErrorShare = simulator.New(s.server), 0.02
	job.Endpoints = []runner.Endpoint{{Provider: s.provider, Key: "test"}}
	if s.provider == "" {
		job.Endpoints[0].BaseURL = "http://localhost:8080/v1"
	}
	return job
}

func run(t *testing.T, job runner.Job) runner.Summary {
	t.Helper()
	summary, err := runner.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestForecastAfterATrial(t *testing.T) {
	forecastWithin(t, 0.1, scenarios())
	if !testing.Short() {
		forecastWithin(t, 0.1, otherScenarios())
		forecastWithin(t, 0.2, hardScenarios())
	}
}

func forecastWithin(t *testing.T, tolerance float64, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				text, doc, full := s.planAndRun(t)
				if math.Abs(*doc.Seconds/full.Seconds-1) > tolerance || math.Abs(*doc.CostUSD/full.CostUSD-1) > 0.1 || *doc.CeilingCostUSD < full.CostUSD {
					t.Errorf("the plan was not within %s, or its ceiling was passed:\n%s\nThe run's lanes: %+v", human.Percent(tolerance), text, full.Lanes)
				}
			})
		})
	}
}

// Two hundred texts are a pack or two, which cannot show how many a server works on at once.
func TestForecastFromTooSmallATrialSaysSo(t *testing.T) {
	job := runner.Job{Kind: record.Embed, Overrides: record.Settings{Model: "e"}, Money: runner.Money{Price: &planner.Price{Input: 1}}}
	s := scenario{"self-hosted embeddings, 2 slots", 6000, 60, "llamacpp", job, simulator.Config{
		Slots: 2, Dimensions: 8, Latency: simulator.Latency{Base: 20 * ms, PerInputToken: ms}}}
	synctest.Test(t, func(t *testing.T) {
		if text, doc, full := s.planAndRun(t); doc.Source != forecast.Assumed || *doc.Seconds < full.Seconds {
			t.Errorf("want a pace that is cautious and called assumed; the run took %.0fs:\n%s", full.Seconds, text)
		}
	})
}

// planAndRun makes a trial, plans the rest, runs it, and logs a row of the table in docs/planning.md.
func (s scenario) planAndRun(t *testing.T) (text string, doc document, full runner.Summary) {
	job := s.setUp(t)
	trial := job
	trial.Select.Random = trialRows
	run(t, trial)
	time.Sleep(2 * time.Minute) // the limits fill up again while the plan is read

	text, doc = forJob(t, job, Options{})
	full = run(t, job)
	t.Logf("| %s | %s | %s | %s | %+.1f%% | $%#.3g | $%#.3g | %+.1f%% |", s.name, human.Count(s.rows),
		human.Seconds(*doc.Seconds), human.Seconds(full.Seconds), 100*(*doc.Seconds/full.Seconds-1),
		*doc.CostUSD, full.CostUSD, 100*(*doc.CostUSD/full.CostUSD-1))
	return text, doc, full
}
