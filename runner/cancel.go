package runner

import (
	"context"
	"errors"
	"slices"
	"time"
)

// lastCallPatience bounds the calls that a job makes after it was told to leave at once.
const lastCallPatience = 800 * time.Millisecond

// Recall returns the endpoints, without their keys, at which the job with an output file has open batches.
func Recall(out string) ([]Endpoint, error) {
	state, err := viewState(out)
	if err != nil {
		return nil, err
	}
	defer state.close()
	if state.Journal == nil {
		return nil, errNoJob(out)
	}
	var endpoints []Endpoint
	for _, batch := range state.history.Batches {
		next := Endpoint{Provider: batch.Provider, BaseURL: batch.Endpoint, API: batch.API}
		if batch.Provider == demoProvider {
			next.BaseURL = ""
		}
		if !slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.Provider == next.Provider && e.BaseURL == next.BaseURL }) {
			endpoints = append(endpoints, next)
		}
	}
	return endpoints, nil
}

// Cancel ends the open batches of the job whose output is job.Output.Path, and stores the answers
// that they had finished, which the job's next run will use. It waits until the provider has ended them.
func Cancel(ctx context.Context, job Job) (Summary, error) {
	job.BatchAPI, job.Detach, job.Deadline = false, false, time.Time{}
	r, err := newRun(&job)
	if err != nil {
		return Summary{}.endedBy(err)
	}
	defer r.close()
	if r.state, err = reopenState(job.Output.Path); err == nil {
		err = r.recall()
	}
	if err != nil {
		return Summary{}.endedBy(err)
	}
	b, err := r.newBatcher()
	if err == nil {
		err = b.cancelAll(ctx)
	}
	return r.summarize(time.Now(), lineCount{}).endedBy(err)
}

func (b *batcher) cancelAll(ctx context.Context) error {
	// This is no run, so it adds nothing to the last one's timeline.
	b.tally.nextPoint = b.started.AddDate(1, 0, 0)
	if open := b.uncollected(); open > 0 {
		b.notify(Info, "batch", "Cancelling %s, which may take the provider some minutes.", countBatches(open, ""))
	}
	b.leave(cancelling)
	return b.rounds(ctx)
}

// putAway tidies up after a stop. Open batches are left running, unless no later run could find them.
func (b *batcher) putAway(ctx context.Context, stop error) {
	if b.state.temporary && b.uncollected() > 0 {
		b.cancelForGood(ctx, !errors.Is(stop, ErrStorage))
	}
	// What fails here is left to the next run, and the stop is the better error to report.
	for _, batch := range slices.Clone(b.open) {
		if batch.draft != nil && !batch.inDoubt() {
			_ = b.withdraw(batch)
		}
		if batch.dropDraft(); batch.Step.Collected && batch.setbacks == 0 {
			_ = b.cleanUp(ctx, batch)
		}
	}
	if open := b.uncollected(); open > 0 && b.course != cancelling && !errors.Is(stop, ErrPending) {
		b.notify(Info, "batch", "Leaving %s at the provider, for the next run to pick up. batchllm cancel gives up what is not finished.", countBatches(open, ""))
	}
}

// cancelForGood ends the batches of a job with no state, and names each that it did not see end.
func (b *batcher) cancelForGood(ctx context.Context, wait bool) {
	b.job.Drain = nil // it may be what stopped the job
	if b.leave(cancelling); wait && ctx.Err() == nil {
		b.notify(Warning, "batch", "Cancelling %s, which no later run could pick up, and waiting for the answers that are paid for.", countBatches(b.uncollected(), ""))
		_ = b.rounds(ctx) // what it leaves is named below
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallPatience)
	defer cancel()
	for _, batch := range b.open {
		switch id := batch.Step.ID; {
		case batch.inDoubt():
			b.notify(Warning, "batch", "A batch whose custom ids begin with %s may be running at %s. Cancel it there, or it is billed.", batch.Tag, batch.Endpoint)
		case batch.Step.Collected || id == "":
		case batch.remote.Cancelling || batch.remote.Ended || batch.api.Cancel(ctx, id) == nil:
			b.notify(Warning, "batch", "Batch %s is cancelled but not collected. What it had finished is billed, and can be fetched from %s.", id, batch.Endpoint)
		default:
			b.notify(Warning, "batch", "Batch %s is still running at %s. Cancel it there, or it is billed.", id, batch.Endpoint)
		}
	}
}
