package forecast

import (
	"math"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// job is 10,000 prompts that are estimated at 1,000 tokens, with a cap of 2,000.
func job(changes ...func(*Job)) Job {
	j := Job{
		Items: 10_000, Requests: 10_000, Provider: "openai", Route: record.Live,
		Each:  Item{Estimated: 1000, Bound: 4000, Cap: 2000},
		Price: &planner.Price{Input: 2, Output: 10, Cached: 0.2, CacheWrite: 2.5},
	}
	for _, change := range changes {
		change(&j)
	}
	return j
}

// trial found that rows half as long are billed 20% over their estimate, write 100 tokens and are charged their cap.
func trial(changes ...func(*Lane)) func(*Job) {
	lane := Lane{
		Endpoint: "a", Items: 200, Answers: 200, EstimatedTokens: 200 * 500,
		Usage:   record.Usage{InputTokens: 200 * 600, OutputTokens: 200 * 100},
		Learned: planner.Limits{RPM: 5000, TPM: 1e6}, Burst: time.Minute, ChargeFactor: 1, Cap: CapAtLeast, Capped: true,
		Latency: 3 * time.Second,
	}
	for _, change := range changes {
		change(&lane)
	}
	return func(j *Job) { j.Earlier = append(j.Earlier, lane) }
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-3*want }

func TestFigures(t *testing.T) {
	input := func(f Forecast) Figure { return f.InputTokens }
	output := func(f Forecast) Figure { return f.OutputTokens }
	cached := func(f Forecast) Figure { return f.CachedTokens }
	charged := func(f Forecast) Figure { return f.ChargedTokens }
	pace := func(f Forecast) Figure { return Figure{f.Plan.RequestsPerMinute, f.PaceSource} }
	counted := func(exact bool) func(*Job) { return func(j *Job) { j.Each.Counted, j.Each.Exact = 900, exact } }
	unlimited := func(l *Lane) { l.Learned, l.PeakPerMinute = planner.Limits{}, 33 }
	writes := func(items, each int) func(*Lane) {
		return func(l *Lane) { l.Items, l.Usage.OutputTokens = items, items*each }
	}
	tests := []struct {
		name   string
		job    Job
		figure func(Forecast) Figure
		want   Figure
	}{
		{"a run has only the estimate", job(), input, Figure{1000, Assumed}},
		{"the model's own tokenizer", job(counted(true)), input, Figure{900, Measured}},
		{"another vendor's tokenizer", job(counted(false)), input, Figure{900, Assumed}},
		{"a trial corrects the estimate by a ratio", job(counted(true), trial()), input, Figure{1200, Measured}},
		{"stated tokens include the output", job(trial(), func(j *Job) { j.Stated = Stated{Tokens: 700, OutputTokens: 200} }), input, Figure{500, Given}},

		{"an answer is assumed to be short", job(), output, Figure{300, Assumed}},
		{"and never longer than its cap", job(trial(), func(j *Job) { j.Each.Cap = 16 }), output, Figure{16, Measured}},
		{"a new trial replaces an old one", job(trial(), trial(writes(200, 400))), output, Figure{400, Measured}},
		{"a small run adds to the one before", job(trial(), trial(writes(50, 600))), output, Figure{200, Measured}},
		{"a reply without usage measures nothing", job(trial(func(l *Lane) { l.Usage = record.Usage{} })), output, Figure{300, Assumed}},

		{"a shared prefix is written once", job(func(j *Job) { j.Each.Shared = 800 }), cached, Figure{799.92, Assumed}},
		{"a trial's first writes are not repeated", job(trial(func(l *Lane) { l.Usage.CachedTokens, l.Usage.CacheWriteTokens = 150*400, 50*400 })), cached, Figure{398, Measured}},
		{"writes that are never read stay writes", job(trial(func(l *Lane) { l.Usage.CacheWriteTokens = 200 * 400 })), cached, Figure{0, Measured}},

		{"OpenAI is assumed to count the cap", job(), charged, Figure{2000, Assumed}},
		{"Azure adds it to the input", job(func(j *Job) { j.Provider = "azure" }), charged, Figure{3000, Assumed}},
		{"a lower cap after the trial lowers the charge", job(trial(), func(j *Job) { j.Each.Cap = 1500 }), charged, Figure{1500, Measured}},
		{"a cap that is new since the trial", job(trial(func(l *Lane) { l.Cap, l.Capped = CapIgnored, false })), charged, Figure{2000, Measured}},
		{"a trial overrules the provider's habit", job(trial(func(l *Lane) { l.Cap, l.ChargeFactor = CapIgnored, 1.1 })), charged, Figure{1430, Measured}},

		{"with no limits an entry tier is assumed", job(), pace, Figure{1000, Assumed}},
		{"one given limit is the only one", job(func(j *Job) { j.Ceilings.RPM = 9000 }), pace, Figure{9000, Given}},
		{"learned limits", job(trial()), pace, Figure{500, Measured}},
		{"a lower ceiling beats them", job(trial(), func(j *Job) { j.Ceilings.RPM = 100 }), pace, Figure{100, Given}},
		{"a higher one does not", job(trial(), func(j *Job) { j.Ceilings.TPM = 9e6 }), pace, Figure{500, Measured}},
		{"a share of them", job(trial(), func(j *Job) { j.Share = 0.6 }), pace, Figure{300, Measured}},
		{"a pool adds up its endpoints", job(trial(), trial(func(l *Lane) { l.Endpoint, l.Learned.TPM = "b", 3e6 }), func(j *Job) { j.Endpoints = 2 }), pace, Figure{2000, Measured}},
		{"a full server goes at its peak", job(trial(unlimited, func(l *Lane) { l.Full = true })), pace, Figure{33, Measured}},
		{"one that never filled may go faster", job(trial(unlimited)), pace, Figure{33, Assumed}},
		{"a full server beats a quota", job(trial(func(l *Lane) { l.PeakPerMinute, l.Full = 33, true })), pace, Figure{33, Measured}},
		{"concurrency can bind", job(trial(), func(j *Job) { j.Concurrency = 5 }), pace, Figure{100, Given}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.figure(Of(tt.job)); !near(got.Value, tt.want.Value) || got.Source != tt.want.Source {
				t.Errorf("got %v, want %v", got, tt.want)
			}
		})
	}
}

func TestCost(t *testing.T) {
	tests := []struct {
		name            string
		job             Job
		likely, ceiling float64
	}{
		// At the ceiling 40M tokens are written to the cache and 20M are output.
		{"live", job(trial()), 24 + 10, 100 + 200},
		{"by the Batch API", job(trial(), func(j *Job) { j.Route = record.Batch }), 17, 150},
		{"with no cap the model bounds an answer", job(trial(), func(j *Job) { j.Each.Uncapped, j.MaxOutputTokens = 0.5, 8000 }), 34, 100 + 500},
		{"with no bound there is no ceiling", job(trial(), func(j *Job) { j.Each.Uncapped = 0.5 }), 34, 0},
		{"long prompts cost more", job(trial(), func(j *Job) { j.Price.Long = planner.Surcharge{Above: 1000, Input: 2, Output: 1.5} }), 48 + 15, 200 + 300},
		{"a few long prompts among short ones", job(trial(), func(j *Job) {
			j.Price.Long, j.Long, j.LargestBound = planner.Surcharge{Above: 100_000, Input: 5, Output: 5}, Long{Items: 0.005, Input: 0.75}, 600_000
		}), 24*4 + 10*1.02, 5 * 300},
		{"embeddings have no output", job(func(j *Job) { j.Kind, j.Price = record.Embed, &planner.Price{Input: 2} }), 20, 80},
		{"no price", job(func(j *Job) { j.Price = nil }), 0, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := Of(tt.job)
			if !near(got.Likely.CostUSD, tt.likely) || !near(got.Ceiling.CostUSD, tt.ceiling) || got.Priced != (tt.likely > 0) {
				t.Errorf("likely $%v and at most $%v, want $%v and $%v", got.Likely.CostUSD, got.Ceiling.CostUSD, tt.likely, tt.ceiling)
			}
		})
	}
}

func TestTimeUsesTheBurstButTheCeilingDoesNot(t *testing.T) {
	got := Of(job(trial()))
	if want := 19*time.Minute + 3*time.Second; got.Likely.Time.Round(time.Second) != want {
		t.Errorf("likely %v, want %v", got.Likely.Time, want)
	}
	if got.Ceiling.Time <= 20*time.Minute {
		t.Errorf("at most %v, want more than the 20m of the steady rate", got.Ceiling.Time)
	}
}

func TestAWindowGivesBackWholeMinutes(t *testing.T) {
	j := job(trial(func(l *Lane) { l.Windowed = true }))
	j.Items, j.Requests = j.Items+10, j.Requests+10
	if got, want := Of(j).Likely.Time.Round(time.Second), 20*time.Minute+3*time.Second; got != want {
		t.Errorf("likely %v, want %v: the last ten rows wait for a new window", got, want)
	}
}

func TestModelsRunSideBySide(t *testing.T) {
	got := Together(Outcome{time.Hour, 1, 2, 0}, Outcome{time.Minute, 3, 6, 0})
	if want := (Outcome{time.Hour, 4, 8, 0}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestModelsShareTheUsersCeilings(t *testing.T) {
	part := Of(Job{Items: 1050, Requests: 1050, Each: Item{Estimated: 10, Cap: 10}, Ceilings: planner.Limits{RPM: 100}}).Likely
	if got := Together(part, part, part).Time; part.Time > 11*time.Minute || got != 31*time.Minute {
		t.Errorf("one model takes %v and three take %v, want about 10m and 31m", part.Time, got)
	}
}

func BenchmarkOf(b *testing.B) {
	j := job(trial())
	for b.Loop() {
		Of(j)
	}
}
