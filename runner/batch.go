package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
)

// batchReportEvery is slower than a live run's, since little changes.
const batchReportEvery = time.Second

// A course is what a batcher is doing about the job's batches.
type course int

const (
	buying     course = iota // buy batches for all that is missing
	collecting               // wait for those that hold items of this run
	leaving                  // cancel those
	cancelling               // cancel them all
)

// A batcher is the other way from a pack to the journal. It works in rounds: look after each
// open batch, draft another if there is room, and sleep. Every step is stored before the next
// is taken, and a step that fails is simply due again, so a restart is one more round.
type batcher struct {
	*run
	course  course
	open    []*openBatch
	outlook journal.Outlook
	drafter drafter
	// crowdedSince is when other programs' work was first found to fill the provider's queue.
	crowdedSince time.Time
	// since is when the job turned to the Batch API, and leftAt when it began to cancel.
	since, leftAt time.Time
	warnedLate    bool
}

func (r *run) newBatcher() (*batcher, error) {
	b := &batcher{run: r, course: collecting, outlook: r.state.history.Outlook, since: r.started}
	for _, stored := range r.state.history.Batches {
		at := slices.IndexFunc(r.endpoints, func(e *endpoint) bool {
			return e.address == stored.Endpoint && e.client.Spec().Name == stored.Provider
		})
		if at >= 0 {
			if _, err := b.adopt(stored, r.endpoints[at]); err != nil {
				return nil, err
			}
		} else if !stored.Step.Collected {
			r.notify(Warning, "batch", "A batch of this job is still open at %s, which this run does not use. batchllm cancel ends it and keeps what is finished.", stored.Endpoint)
		}
	}
	return b, nil
}

// sendBatches collects the job's open batches and, with BatchAPI, buys more until nothing is
// left or it is time to go live.
func (r *run) sendBatches(ctx context.Context) error {
	b, err := r.newBatcher()
	if err != nil {
		return err
	}
	b.announceOpen()
	if r.job.BatchAPI && r.left() > 0 {
		b.course = buying
		if err := b.prepare(ctx); err != nil {
			return err
		}
	}
	if err := b.rounds(ctx); err != nil {
		b.putAway(ctx, err)
		return err
	}
	return nil
}

func (b *batcher) announceOpen() {
	unused := 0
	for _, batch := range b.open {
		if !b.awaited(batch) {
			unused++
		}
	}
	if unused > 0 {
		b.notify(Warning, "batch", "No row of this run is in %s of the job, since the rows or the settings have changed. "+
			"A run stores the answers when they are ready; batchllm cancel gives up the rest.", countBatches(unused, "open "))
	}
	switch open := countBatches(b.uncollected()-unused, "open "); {
	case b.tally.inBatches == 0:
	case b.job.BatchAPI:
		b.notify(Info, "batch", "Picking up %s from an earlier run.", open)
	default:
		b.notify(Info, "batch", "Collecting %s from an earlier run first, which may take hours. To go live at once, stop this and run batchllm cancel.", open)
	}
}

func (b *batcher) rounds(ctx context.Context) error {
	for {
		err := b.round(ctx)
		if err == nil && b.finished() {
			return nil
		}
		if stop := cmp.Or(b.interruption(ctx), asStop(err)); stop != nil {
			return stop
		}
		if b.job.Detach && b.course < leaving && b.idle() {
			return b.pending()
		}
		if stop := b.sleepUntil(ctx, b.nextRound()); stop != nil {
			return stop
		}
	}
}

// round takes each step that is due. It polls first, since the deadline hangs on how far the batches have got.
func (b *batcher) round(ctx context.Context) error {
	for _, batch := range slices.Clone(b.open) {
		if stop := b.interruption(ctx); stop != nil {
			return stop
		}
		if !time.Now().Before(batch.due) {
			if err := b.tend(ctx, batch); err != nil {
				return err
			}
		}
	}
	if err := b.watchDeadline(time.Now()); err != nil {
		return err
	}
	return b.draftNext()
}

// awaited reports whether a batch holds up the run. One that today's input has no use for does not.
func (b *batcher) awaited(batch *openBatch) bool {
	return batch.items > 0 || batch.Step.Collected || b.course == cancelling
}

// unsent reports whether items wait for a batch that is yet to be bought.
func (b *batcher) unsent() bool { return b.course == buying && b.left() > b.tally.inBatches }

func (b *batcher) finished() bool { return !b.unsent() && !slices.ContainsFunc(b.open, b.awaited) }

// idle reports whether all that can be done without waiting for the provider is done.
func (b *batcher) idle() bool {
	if b.unsent() && b.uncollected() == 0 && b.crowdedSince.IsZero() {
		return false
	}
	return !slices.ContainsFunc(b.open, func(batch *openBatch) bool { return batch.setbacks > 0 || !batch.withProvider() })
}

func (b *batcher) uncollected() (batches int) {
	for _, batch := range b.open {
		if !batch.Step.Collected {
			batches++
		}
	}
	return batches
}

func (b *batcher) pending() *StopError {
	if !b.job.Deadline.IsZero() {
		b.notify(Info, "deadline", "To meet the deadline, run this again before %s.", clock(b.leaveAt()))
	}
	if b.uncollected() == 0 {
		return stopf(ErrPending, "waiting for room in the provider's batch queue, for %s", human.Plural(b.left(), b.noun()))
	}
	return stopf(ErrPending, "waiting for the Batch API to answer %s", human.Plural(b.left(), b.noun()))
}

func (b *batcher) nextRound() time.Time {
	now := time.Now()
	times := []time.Time{now.Add(latestPoll)}
	for _, batch := range b.open {
		times = append(times, batch.due)
	}
	for _, at := range []time.Time{b.drafter.resumes, b.nextWatch()} {
		if at.After(now) {
			times = append(times, at)
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (b *batcher) sleepUntil(ctx context.Context, wake time.Time) *StopError {
	waiting := wait{reason: b.waitingFor()}
	for now := time.Now(); now.Before(wake); now = time.Now() {
		if stop := cmp.Or(b.interruption(ctx), b.report(now, 0, waiting)); stop != nil {
			return stop
		}
		select {
		case <-ctx.Done():
		case <-b.job.Drain:
		case <-time.After(min(wake.Sub(now), batchReportEvery)):
		}
	}
	return nil
}

func (b *batcher) waitingFor() string {
	switch answered := b.answeredInBatches(); {
	case b.course >= leaving:
		return "the provider to cancel"
	case b.uncollected() == 0 && !b.crowdedSince.IsZero():
		return "room in the batch queue"
	case answered > 0:
		return "the Batch API, which has answered " + human.Percent(answered/float64(b.tally.inBatches))
	default:
		return "the Batch API"
	}
}

// answeredInBatches is about how many of this run's items the open batches have answered so far.
func (b *batcher) answeredInBatches() (items float64) {
	for _, batch := range b.open {
		answered := min(max(0, batch.remote.Finished-batch.remote.Failed), batch.Requests)
		items += float64(batch.items) * float64(answered) / float64(batch.Requests)
	}
	return items
}

func countBatches(n int, adjective string) string {
	if n == 1 {
		return "1 " + adjective + "batch"
	}
	return human.Count(n) + " " + adjective + "batches"
}
