package runner

import (
	"cmp"
	"math"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// SurveyModel is Survey for a job with no input: it returns no work, but the price and
// the routes that a model has at the job's first endpoint.
func SurveyModel(job Job, model string) (ModelWork, error) {
	catalog, err := newCatalog(job.Money)
	if err != nil {
		return ModelWork{}, because(ErrInvalidJob, err)
	}
	if len(job.Endpoints) == 0 {
		return ModelWork{}, stopf(ErrInvalidJob, "the job has no endpoint")
	}
	endpoints, err := newEndpoints(&job)
	if err != nil {
		return ModelWork{}, because(ErrInvalidJob, err)
	}
	first := endpoints[0]
	facts := catalog.lookup(first, model)
	return ModelWork{
		Model: model, MaxOutputTokens: facts.maxOutputTokens, Price: facts.price, PriceGiven: facts.priceGiven,
		Provider: first.client.Spec().Name, HasBatchAPI: first.hasBatchAPI(job.Kind),
	}, nil
}

// ForecastJob puts the work in the terms of the plan command's arithmetic.
// It is for that command alone: its result is not part of the stable API.
func (w ModelWork) ForecastJob(job *Job) forecast.Job {
	items := float64(max(1, w.Items))
	result := forecast.Job{
		Kind:     job.Kind,
		Items:    w.Items,
		Requests: w.Requests,
		Each: forecast.Item{
			Estimated: float64(w.EstimatedTokens) / items,
			Shared:    float64(w.SharedTokens) / items,
			Counted:   float64(w.InputTokens) / items,
			Exact:     w.Exact,
			Bound:     float64(w.BoundTokens) / items,
			Cap:       float64(w.CapTokens) / float64(max(1, w.Items-w.Uncapped)),
			Uncapped:  float64(w.Uncapped) / items,
		},
		Long:            forecast.Long{Items: min(1, float64(w.LongItems)/items), Input: min(1, float64(w.LongTokens)/float64(max(1, w.EstimatedTokens)))},
		LargestBound:    w.LargestBound,
		MaxOutputTokens: w.MaxOutputTokens,
		Price:           w.Price,
		Route:           record.Live,
		Provider:        w.Provider,
		Ceilings:        job.ceilings(),
		Concurrency:     job.Limits.Concurrency,
		Endpoints:       len(job.Endpoints),
		Share:           cmp.Or(job.Limits.Share, 1),
	}
	if job.BatchAPI {
		result.Route = record.Batch
	}
	for _, lane := range w.Earlier {
		result.Earlier = append(result.Earlier, lane.forecastLane())
	}
	return result
}

// noteLength counts an item that is long enough to cost more.
func (w *ModelWork) noteLength(p *piece, price *planner.Price) {
	w.LargestBound = max(w.LargestBound, p.bound)
	if price != nil && price.Long.Above > 0 && p.tokens > price.Long.Above {
		w.LongItems++
		w.LongTokens += p.tokens
	}
}

func (l Lane) forecastLane() forecast.Lane {
	return forecast.Lane{
		Endpoint:        l.Endpoint,
		Items:           l.Answered,
		Usage:           l.Usage,
		Answers:         l.Measured.Answers,
		EstimatedTokens: l.Measured.EstimatedTokens,
		Learned:         l.Measured.Learned,
		Burst:           planner.Seconds(l.Measured.BurstSeconds),
		Windowed:        l.Measured.Windowed,
		Cap:             l.Measured.capRule(),
		ChargeFactor:    l.Measured.ChargeFactor,
		Capped:          l.Measured.CapTokens > 0,
		PeakPerMinute:   l.Measured.PeakPerMinute,
		Full:            l.Measured.Slots > 0,
		Latency:         planner.Seconds(l.LatencySeconds),
		Slowest:         planner.Seconds(l.Measured.SlowestSeconds),
		LongestOutput:   l.Measured.LongestOutput,
	}
}

func (m *Measured) capRule() forecast.CapRule {
	switch {
	case m.CapAdded:
		return forecast.CapAdded
	case m.CapCharged:
		return forecast.CapAtLeast
	default:
		return forecast.CapIgnored
	}
}

// measure completes a lane's totals with what its throttle and its meter found.
func (l *lane) measure(m *Measured, state throttle.State) {
	m.Learned, m.Slots, m.PeakPerMinute = state.Learned, state.Slots, l.meter.PeakPerMinute()
	m.CapCharged, m.CapAdded, m.BurstSeconds, m.Windowed = state.CapCharged, state.CapAdded, state.BurstSeconds, state.Windowed
	if rate := state.Plan.RequestsPerMinute; rate > 0 && l.report.Throttled > 0 {
		// The run met the limit, so what it got away with counts for more than what the headers promise.
		m.BurstSeconds = min(cmp.Or(m.BurstSeconds, time.Minute.Seconds()), l.meter.HeadStart(rate))
	}
	meanCap := float64(m.CapTokens) / float64(max(1, m.Answers))
	if due := m.capRule().Charge(state.Load.InputTokens, state.Load.OutputTokens, meanCap); due > 0 && (m.CapCharged || l.meter.Overlapped()) {
		// The order in which a burst reaches the provider moves the figure by a few hundredths, which is no finding.
		const mostNoise = 0.07
		if m.ChargeFactor = state.Load.Tokens / due; math.Abs(m.ChargeFactor-1) < min(mostNoise, 1/math.Sqrt(float64(m.Answers))) {
			m.ChargeFactor = 1
		}
	}
}

// expect forecasts a run. It leaves out the cost if a price is unknown, and the
// time if no limit was given or measured or if the rows go by the Batch API.
func expect(job *Job, work []ModelWork) Expectation {
	var expected Expectation
	var whole forecast.Outcome
	priced, paced := true, !job.BatchAPI
	for _, model := range work {
		part := forecast.Of(model.ForecastJob(job))
		whole = forecast.Together(whole, part.Likely)
		priced, paced = priced && part.Priced, paced && part.PaceSource != forecast.Assumed
		expected.RequestsPerMinute += part.Plan.RequestsPerMinute
		expected.Concurrency += part.Plan.Concurrency
	}
	expected.Seconds = whole.Time.Seconds()
	if !paced {
		expected = Expectation{}
	}
	if priced {
		expected.CostUSD = whole.CostUSD
	}
	return expected
}

// liveTime is how long the work would take live, for planner.LeaveBatchAt. Unlike
// expect it always answers, on assumed limits if it must.
func liveTime(job *Job, work []ModelWork) time.Duration {
	var whole forecast.Outcome
	for _, model := range work {
		whole = forecast.Together(whole, forecast.Of(model.ForecastJob(job)).Likely)
	}
	return whole.Time
}
