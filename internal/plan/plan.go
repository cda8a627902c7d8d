// Package plan is the plan command and --dry-run: it forecasts a job, real or
// described by a few numbers, draws advice from the forecast, and words both.
package plan

import (
	"cmp"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// Options are the figures that only a plan takes. Zero means not given.
type Options struct {
	// Tokens is all the tokens of one request, of which OutputTokens are output.
	Tokens, OutputTokens float64
	Latency              time.Duration
	// Rows is the size of the job. With an input, it scales that to so many rows.
	Rows int
	// RPD is a quota of requests a day, and PerMonth the runs in a month.
	RPD, PerMonth float64
	// Compare names other models to price the job for.
	Compare []string
}

func (o Options) stated() forecast.Stated {
	return forecast.Stated{Tokens: o.Tokens, OutputTokens: o.OutputTokens, Latency: o.Latency, RequestsPerDay: o.RPD}
}

// A Plan is what a job will take, and what would make it faster or cheaper.
type Plan struct {
	kind record.Kind
	// parts holds each model's share of the work, the commonest first.
	parts []part
	// sized is false for the calculator with no --rows, whose parts hold a single request.
	sized bool
	// workload is nil for the calculator.
	workload *runner.Workload

	total
	batch    *batchRoute
	month    *month
	compared []comparison
	advice   []advice
	warnings []string
}

// A part is one model's work and its forecast.
type part struct {
	work runner.ModelWork
	job  forecast.Job
	forecast.Forecast
}

func newPart(work runner.ModelWork, job *runner.Job, o Options) part {
	forecastJob := work.ForecastJob(job)
	forecastJob.Stated = o.stated()
	return part{work, forecastJob, forecast.Of(forecastJob)}
}

// A total is the forecast of several parts together.
type total struct {
	items           int
	likely, ceiling forecast.Outcome
	// priced and bounded hold only if they do for every part.
	priced, bounded bool
}

func sum(parts []part) total {
	t := total{priced: true, bounded: true}
	for _, p := range parts {
		t.items += p.job.Items
		t.likely, t.ceiling = forecast.Together(t.likely, p.Likely), forecast.Together(t.ceiling, p.Ceiling)
		t.priced, t.bounded = t.priced && p.Priced, t.bounded && p.Bounded
	}
	return t
}

// complete draws the conclusions from the parts. Whole is the job with nothing yet
// answered, which is what next month's run, or another model, would have to send.
func (p *Plan) complete(job *runner.Job, o Options, whole []part) (*Plan, error) {
	now := time.Now()
	p.kind, p.total = job.Kind, sum(p.parts)
	if job.BatchAPI && len(p.parts) > 0 {
		if p.batch = p.batchRoute(job, now); p.batch.TooLate {
			whole = sentLive(whole)
		}
	}
	if o.PerMonth > 0 {
		p.month = monthOf(sum(whole), o.PerMonth)
	}
	if len(o.Compare) > 0 && len(whole) > 0 {
		var err error
		if p.compared, err = compare(whole, job, o); err != nil {
			return nil, err
		}
	}
	if len(p.parts) > 0 {
		p.advice = p.advise(job)
		p.warnings = p.warn(job, now)
	}
	return p, nil
}

// slowest returns the part that decides when the job ends.
func (p *Plan) slowest() *part {
	slowest := &p.parts[0]
	for i := range p.parts {
		if p.parts[i].Likely.Time > slowest.Likely.Time {
			slowest = &p.parts[i]
		}
	}
	return slowest
}

// binding names what sets the pace: a dimension, or "concurrency".
func (p *part) binding() string { return cmp.Or(string(p.Plan.Binding), "concurrency") }

// noun is what the items of a job are called.
func noun(kind record.Kind) string {
	if kind == record.Embed {
		return "text"
	}
	return "request"
}

// hasTokens is false for a calculator that was given only request limits.
func (p *part) hasTokens() bool {
	return p.job.Each.Estimated > 0 || p.job.Stated.Tokens > 0 || p.job.Stated.OutputTokens > 0
}
