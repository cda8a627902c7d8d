// Package forecast tells the time and cost of a job before it starts, from what
// the user gave, what earlier runs measured and, failing those, assumptions.
// A run and the plan command both use it, so they cannot disagree.
package forecast

import (
	"cmp"
	"math"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Source says where a figure came from.
type Source string

// The sources.
const (
	Given    Source = "given"
	Measured Source = "measured"
	Assumed  Source = "assumed"
)

// weaker returns the source of a figure that is made from two others.
func weaker(a, b Source) Source {
	if a == Assumed || b == Given {
		return a
	}
	return b
}

// A Figure is a number and its source.
type Figure struct {
	Value  float64 `json:"value"`
	Source Source  `json:"source"`
}

// A Forecast is what one model's part of a job will take.
type Forecast struct {
	// InputTokens, of which CachedTokens, and OutputTokens are those of the mean item.
	InputTokens, CachedTokens, OutputTokens Figure
	// MeasuredItems counts the earlier answers behind them. InputBilled says that the input is scaled to their bills.
	MeasuredItems int
	InputBilled   bool
	// ChargedTokens is what the mean request takes from the token limit, by the rule Cap.
	ChargedTokens  Figure
	Cap            CapRule
	CacheReadsFree bool
	// LongestOutput is the most that an answer has been seen to write.
	LongestOutput  int
	LatencySeconds Figure
	Quota          Quota
	// Work is those figures as the planner takes them.
	Work planner.Work

	// Plan is the pace that the limits allow. Its Binding is empty where
	// concurrency sets the pace, and its rate is then that pace.
	Plan planner.Plan
	// PaceSource is the source of whatever sets the pace.
	PaceSource Source

	Likely Outcome
	// Ceiling has every answer at its cap, and no help from a cache or a burst.
	// It is zero unless Bounded: an answer with no cap has no worst case.
	Ceiling Outcome
	Bounded bool
	// Priced says that the costs are known, and Bill is then the likely one in its parts.
	Priced bool
	Bill   Bill
}

// An Outcome is a time and a cost.
type Outcome struct {
	// Time is that of the live route, whichever the job takes: a Batch API promises none.
	Time time.Duration
	// CostUSD is by the job's route, and LiveCostUSD by the live one.
	CostUSD, LiveCostUSD float64
	// shared is the time for which it takes up the user's ceilings, which all of a job's models are under.
	shared time.Duration
}

type forecaster struct {
	Job
	past   history
	habits habits
}

// Of forecasts a job. It does only arithmetic.
func Of(job Job) Forecast {
	f := forecaster{job, recall(job.Earlier), habitsOf(job.Provider)}
	result := Forecast{Quota: f.quota(), Priced: job.Price != nil, OutputTokens: f.outputTokens()}
	result.InputTokens = f.inputTokens(result.OutputTokens)
	result.MeasuredItems, result.InputBilled = f.past.items, f.past.billedPerEstimated() > 0
	likely := item{input: result.InputTokens.Value, output: result.OutputTokens.Value}
	result.CachedTokens, likely.written = f.cacheTokens(likely.input)
	likely.cached, likely.long = result.CachedTokens.Value, cmp.Or(job.Long, f.longIf(likely.input))

	result.Work = f.work(likely, result.Quota)
	result.CacheReadsFree, result.LongestOutput = f.habits.cacheReadsFree, f.past.longestOutput
	result.LatencySeconds = Figure{result.Work.Load.Latency.Seconds(), f.latency(likely).Source}
	result.ChargedTokens, result.Cap = f.charged(likely, result)
	result.Plan = Pace(result.Work)
	result.PaceSource = result.Quota.source(result.Plan)
	result.Likely, result.Bill = f.outcome(likely, result.Work, result.Quota), f.bill(likely, f.Route)

	if worst, bounded := f.worst(likely); bounded {
		result.Bounded, result.Ceiling = true, f.ceiling(worst, likely, result.Quota)
		result.Ceiling.Time = max(result.Ceiling.Time, result.Likely.Time)
	}
	return result
}

func (f forecaster) work(each item, quota Quota) planner.Work {
	load, slots := f.load(each), quota.Concurrency.Value
	if whole := max(1, math.Round(slots)); slots > 0 {
		// A measured concurrency is a fraction. Round it, and keep the pace that it stands for.
		load.Latency, slots = planner.Seconds(load.Latency.Seconds()*whole/slots), whole
	}
	// A ceiling or a share is kept over a rolling minute, whatever the provider's own limit is like.
	rolling := quota.Sources[planner.Sustain(quota.Limits, load).Binding] == Given || f.Share > 0 && f.Share < 1
	return planner.Work{
		Rolling:        rolling || f.past.windowed(),
		Requests:       f.Requests,
		Load:           load,
		Limits:         quota.Limits,
		Burst:          planner.Seconds(quota.BurstSeconds.Value),
		MaxConcurrency: int(slots),
		Slowest:        f.slowest(load.Latency),
		RequestsPerDay: f.Stated.RequestsPerDay,
	}
}

func (f forecaster) charged(each item, result Forecast) (Figure, CapRule) {
	rule, correction := f.capRule()
	charged := Figure{result.Work.Load.Tokens, correction.Source}
	if f.past.answers == 0 && charged.Value == (each.input+each.output)*f.itemsPerRequest() {
		// No rule came into it: the charge is as sure as the tokens are.
		charged.Source = weaker(result.InputTokens.Source, result.OutputTokens.Source)
		if f.Stated.Tokens > 0 {
			charged.Source = Given
		}
	}
	return charged, rule
}

// Pace returns the steady pace of some work. Its Binding is empty where concurrency sets it.
func Pace(work planner.Work) planner.Plan {
	plan := planner.Sustain(work.Limits, work.Load)
	if work.MaxConcurrency == 0 || work.Load.Latency == 0 {
		return plan
	}
	rate := float64(work.MaxConcurrency) / work.Load.Latency.Minutes()
	if plan.Binding != "" && plan.RequestsPerMinute <= rate {
		return plan
	}
	return planner.Plan{RequestsPerMinute: rate, Concurrency: work.MaxConcurrency, Rates: plan.Rates}
}

func (f forecaster) outcome(each item, work planner.Work, quota Quota) Outcome {
	outcome := Outcome{Time: planner.Time(work), CostUSD: f.bill(each, f.Route).USD(), LiveCostUSD: f.bill(each, record.Live).USD()}
	if plan := Pace(work); quota.source(plan) == Given && plan.RequestsPerMinute > 0 {
		outcome.shared = planner.Seconds(60 * float64(work.Requests) / plan.RequestsPerMinute)
	}
	return outcome
}

// worst returns the mean item when its input is billed in full and its answer reaches the cap.
func (f forecaster) worst(likely item) (worst item, bounded bool) {
	longest := f.longestOutput()
	worst = item{input: max(likely.input, f.Each.Bound), output: max(likely.output, longest)}
	if f.Stated.Tokens > 0 {
		worst.input = likely.input
	}
	worst.long = f.longIf(max(worst.input, float64(f.LargestBound)))
	if f.Price != nil && f.Price.CacheWrite > f.Price.Input {
		worst.written = worst.input
	}
	return worst, longest > 0 || f.Kind == record.Embed
}

func (f forecaster) ceiling(worst, likely item, quota Quota) Outcome {
	// The bound on the input is several times the truth: right for money, but no guide to time.
	work := f.work(item{input: likely.input, output: worst.output}, quota)
	work.Burst = 0
	return f.outcome(worst, work, quota)
}

// Together returns the outcome of several models' parts of one job, which
// run side by side, each under the provider's limits for it and all under the user's.
func Together(parts ...Outcome) Outcome {
	var whole Outcome
	for _, part := range parts {
		if whole.shared > 0 && part.shared > 0 {
			// The last minute's worth goes at once.
			whole.Time = max(whole.Time, (whole.shared + part.shared - time.Second).Truncate(time.Minute))
		}
		whole.Time, whole.shared = max(whole.Time, part.Time), whole.shared+part.shared
		whole.CostUSD += part.CostUSD
		whole.LiveCostUSD += part.LiveCostUSD
	}
	return whole
}
