package plan

import (
	"context"
	"math"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/runner"
)

// ForJob plans a real job. It needs no key, sends nothing and writes nothing.
func ForJob(ctx context.Context, job runner.Job, o Options) (*Plan, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	workload, err := runner.Survey(ctx, job)
	if err != nil {
		return nil, err
	}
	whole := workload
	// A stream can be read only once, so there the rows that remain stand for the whole.
	if (o.PerMonth > 0 || len(o.Compare) > 0 || o.Rows > 0) && workload.Opening.Stored > 0 && job.Input.Path != "" {
		again := job
		again.Rerun.Redo = runner.RedoAll
		if whole, err = runner.Survey(ctx, again); err != nil {
			return nil, err
		}
	}
	if o.Rows > 0 {
		workload = whole
	}
	plan := &Plan{parts: partsOf(workload, &job, o), sized: true, workload: &workload}
	return plan.complete(&job, o, partsOf(whole, &job, o))
}

func partsOf(workload runner.Workload, job *runner.Job, o Options) []part {
	var parts []part
	for _, work := range workload.Models {
		if work.Items == 0 {
			continue
		}
		part := newPart(work, job, o)
		if o.Rows > 0 {
			part.scale(float64(o.Rows) / float64(workload.Opening.Rows))
		}
		parts = append(parts, part)
	}
	return parts
}

// scale makes the part that of an input so many times as long.
func (p *part) scale(factor float64) {
	scaled := func(n int) int { return int(max(1, math.Round(float64(n)*factor))) }
	p.job.Items, p.job.Requests = scaled(p.job.Items), scaled(p.job.Requests)
	p.Forecast = forecast.Of(p.job)
}
