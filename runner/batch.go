package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// A batch is polled after a tenth of its age, within these bounds.
	soonestPoll, latestPoll = time.Second, 2 * time.Minute
	// batchReportEvery is slower than a live run's, since little changes.
	batchReportEvery = time.Second
)

// A batcher is the other way from a pack to the journal. It works in rounds: look after each
// open batch, submit what has room, and sleep. Every step is stored before the next is taken,
// and a step that fails is simply due again in the next round, so a restart is one more round.
type batcher struct {
	*run
	open []*openBatch
	// submitting says that more batches may be bought, and leaving that the open ones are being cancelled.
	submitting, leaving bool
	// queueTokens is how much the provider lets wait in its queue, or 0 if that has not been met.
	queueTokens int
	// nextSubmit holds submissions back after a refusal.
	nextSubmit, queueFullSince time.Time
	// setbacks counts the rounds in a row that met an error, the first at troubleSince.
	setbacks     int
	troubleSince time.Time
	// failedWhole counts the batches in a row that the provider rejected outright.
	failedWhole int
	// leftAt is when the cancelling began.
	leftAt     time.Time
	warnedLate bool
}

// An openBatch is a stored batch, and what this process has seen of it.
type openBatch struct {
	*journal.Batch
	endpoint *endpoint
	api      provider.BatchAPI
	remote   provider.Batch
	// items counts its items that this run needs.
	items    int
	nextPoll time.Time
	// doubtSince is when it became unknown whether it was created. Strangers are the batches found not to be it.
	doubtSince    time.Time
	strangers     []string
	saidUndecided bool
	// cleanings counts the tries at deleting its upload.
	cleanings int
}

// sendBatches collects the job's open batches and, with BatchAPI, buys more until nothing is
// left or it is time to go live.
func (r *run) sendBatches(ctx context.Context) error {
	b := r.newBatcher()
	if b.submitting = r.job.BatchAPI; !b.submitting && len(b.open) == 0 {
		return nil
	}
	if open, _ := r.state.history.Uncollected(); open > 0 {
		hint := ""
		if !b.submitting {
			hint = " To give them up and go live at once, run batchllm cancel first."
		}
		r.notify(Info, "batch", "Picking up %s from an earlier run.%s", batchCount(open), hint)
	}
	if b.submitting && r.left() > 0 {
		if err := b.prepare(ctx); err != nil {
			return err
		}
	}
	return b.rounds(ctx)
}

func (r *run) newBatcher() *batcher {
	b := &batcher{run: r, queueTokens: r.state.history.QueueTokens}
	for _, stored := range r.state.history.Batches {
		at := slices.IndexFunc(r.endpoints, func(e *endpoint) bool {
			return e.address == stored.Endpoint && e.client.Spec().Name == stored.Provider
		})
		if at >= 0 {
			b.adopt(stored, r.endpoints[at])
		} else if !stored.Step.Collected {
			r.notify(Warning, "batch", "A batch of this job is still open at %s, which this run does not use. batchllm cancel ends it and keeps what is finished.", stored.Endpoint)
		}
	}
	return b
}

// adopt starts looking after a batch, and keeps its items from being sent any other way.
func (b *batcher) adopt(stored *journal.Batch, at *endpoint) *openBatch {
	batch := &openBatch{Batch: stored, endpoint: at, doubtSince: stored.At}
	batch.api, _ = at.client.Batches()
	if time.Since(stored.At) < longestCreation {
		// The process that was creating it may have died only now.
		batch.doubtSince = time.Now()
	}
	if !stored.Step.Collected {
		b.eachSlot(batch, func(slot *journal.Slot) {
			if slot.Marks.Or(markBatched); has(slot, markClaimed) && !has(slot, markDone) {
				batch.items++
			}
		})
	}
	b.tally.inBatches += batch.items
	b.open = append(b.open, batch)
	return batch
}

func (b *batcher) eachSlot(batch *openBatch, visit func(*journal.Slot)) {
	for _, line := range batch.Lines {
		for at := range line.Items {
			if slot := b.answers.index.Find(line.Items[at].Key); slot != nil {
				visit(slot)
			}
		}
	}
}

func (b *batcher) rounds(ctx context.Context) error {
	for {
		if stop := b.interruption(ctx); stop != nil {
			return stop
		}
		b.watchDeadline(time.Now())
		retryAt, err := b.round(ctx)
		if err != nil {
			return cmp.Or(b.interruption(ctx), asStop(err))
		}
		unsent := b.submitting && b.left() > b.tally.inBatches
		if len(b.open) == 0 && !unsent {
			return nil
		}
		// Batches that today's input has no use for do not hold up its output.
		if b.left() == 0 && !b.leaving && !slices.ContainsFunc(b.open, func(o *openBatch) bool { return o.Step.Collected }) {
			return nil
		}
		if b.job.Detach && !b.leaving && b.mayDetach(unsent) {
			return b.pending()
		}
		if stop := b.sleepUntil(ctx, b.nextRound(retryAt, unsent)); stop != nil {
			return stop
		}
	}
}

// round takes each step that is due. After an error that may pass, it returns when to try again.
func (b *batcher) round(ctx context.Context) (retryAt time.Time, err error) {
	var setback error
	for _, batch := range slices.Clone(b.open) {
		if now := time.Now(); setback == nil && !now.Before(batch.nextPoll) {
			batch.nextPoll = now.Add(b.pollGap(now, batch))
			if setback = b.advance(ctx, batch); setback != nil {
				batch.nextPoll = now
				// It goes last, so that one batch in trouble does not keep the others from being collected.
				b.open = append(slices.DeleteFunc(b.open, func(o *openBatch) bool { return o == batch }), batch)
			}
		}
	}
	if setback == nil && b.submitting && !time.Now().Before(b.nextSubmit) {
		setback = b.submit(ctx)
	}
	if setback == nil {
		b.setbacks, b.troubleSince = 0, time.Time{}
		return time.Time{}, nil
	}
	return b.bear(time.Now(), setback)
}

func (b *batcher) pollGap(now time.Time, batch *openBatch) time.Duration {
	age := now.Sub(cmp.Or(b.leftAt, batch.At))
	if batch.Step.ID == "" {
		age = now.Sub(batch.doubtSince)
	}
	return max(min(max(age/10, soonestPoll), latestPoll), min(batch.api.Limits().PollFloor, age))
}

// bear decides whether an error of the Batch API is worth waiting out.
func (b *batcher) bear(now time.Time, setback error) (retryAt time.Time, err error) {
	refusal, ok := errors.AsType[*provider.BatchError](setback)
	if !ok {
		return now, setback
	}
	at, reply := b.endpoints[0], &refusal.Reply
	if len(b.open) > 0 {
		at = b.open[len(b.open)-1].endpoint
	}
	if reply.Verdict == provider.Stop || reply.Verdict == provider.FailRow {
		return now, stopFor(now, at, reply)
	}
	if b.troubleSince.IsZero() {
		b.troubleSince = now
	}
	retryAt = now.Add(b.job.Retries.Backoff.Delay(b.setbacks, reply.RetryAfter))
	b.setbacks++
	b.notify(Debug, "retry", "A call to the Batch API failed (%s); trying again in %s.", describe(reply.Failure), human.Duration(retryAt.Sub(now)))
	maxWait := cmp.Or(b.job.Retries.MaxWait, DefaultMaxWait)
	switch waited := retryAt.Sub(b.troubleSince); {
	case reply.Trouble == provider.Unreachable && !at.hasAnswered && len(b.state.history.Runs) == 0 && b.job.Retries.MaxWait == 0 && waited >= unreachablePatience:
		return now, at.unreachable(reply.Failure)
	case waited >= maxWait || b.job.Detach && b.setbacks > b.job.Retries.max():
		return now, &StopError{Reason: ErrMaxWait, Endpoint: at.address, Err: errors.New("the Batch API keeps failing with " + describe(reply.Failure))}
	}
	return retryAt, nil
}

// mayDetach reports whether all that can be done without waiting for the provider is done.
func (b *batcher) mayDetach(unsent bool) bool {
	if b.setbacks > 0 || unsent && len(b.open) == 0 && b.queueTokens == 0 {
		return false
	}
	return !slices.ContainsFunc(b.open, func(batch *openBatch) bool {
		return batch.Step.ID == "" && time.Since(batch.doubtSince) < creationGrace+latestPoll/10
	})
}

func (b *batcher) pending() *StopError {
	stop := stopf(ErrPending, "%s of %s wait for the Batch API, in %s", human.Count(b.left()), human.Plural(b.opening.Items, b.noun()), batchCount(len(b.open)))
	if !b.job.Deadline.IsZero() {
		b.notify(Info, "deadline", "To meet the deadline, run this again by %s.", b.leaveAt().Local().Format(clockFormat))
	}
	return stop
}

func (b *batcher) nextRound(retryAt time.Time, unsent bool) time.Time {
	if !retryAt.IsZero() {
		return retryAt
	}
	next := time.Now().Add(latestPoll)
	sooner := func(at time.Time) {
		if at.Before(next) {
			next = at
		}
	}
	for _, batch := range b.open {
		sooner(batch.nextPoll)
	}
	if unsent && (len(b.open) == 0 || b.nextSubmit.After(time.Now())) {
		sooner(b.nextSubmit)
	}
	if !b.job.Deadline.IsZero() && !b.leaving {
		sooner(b.leaveAt())
	}
	return next
}

func (b *batcher) sleepUntil(ctx context.Context, wake time.Time) *StopError {
	waiting := wait{reason: "the Batch API"}
	if b.leaving {
		waiting.reason = "batches to be cancelled"
	}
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

// step stores a batch's new state, and lets go of what that state no longer holds.
func (b *batcher) step(batch *openBatch, next journal.Step) error {
	var records journal.Records
	records.Step(next)
	if err := b.state.commit(&records); err != nil {
		return err
	}
	if next.Collected && !batch.Step.Collected {
		b.budget.settle(batch.ReservedUSD, next.CostUSD)
		b.tally.inBatches -= batch.items
		b.eachSlot(batch, func(slot *journal.Slot) { slot.Marks.And(^markBatched) })
	}
	if batch.Step = next; next.Closed {
		b.open = slices.DeleteFunc(b.open, func(o *openBatch) bool { return o == batch })
		batch.Lines = nil
	}
	return nil
}

func batchCount(n int) string {
	if n == 1 {
		return "1 batch"
	}
	return human.Count(n) + " batches"
}
