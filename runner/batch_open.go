package runner

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/runner/provider"
)

// A batch is polled after a tenth of its age, within these bounds.
const soonestPoll, latestPoll = time.Second, 2 * time.Minute

// An openBatch is a stored batch, and what this process has seen of it. Its Step goes from
// drafted through ordered, known by its id and collected to closed.
type openBatch struct {
	*journal.Batch
	endpoint *endpoint
	api      provider.BatchAPI
	remote   provider.Batch
	// items counts its items that this run still needs.
	items int
	// due is when its next step is.
	due time.Time
	// setbacks counts the steps in a row that have failed, the first at troubleSince.
	setbacks     int
	troubleSince time.Time

	// draft is set while this process could still order it, and receipts while its results are being stored.
	draft    *draft
	doubt    doubt
	receipts *batchReceipts
}

// inDoubt reports that the batch was ordered, but that no reply said whether it was created.
func (batch *openBatch) inDoubt() bool {
	return !batch.Step.Collected && batch.Step.ID == "" && !batch.Step.Ordered.IsZero()
}

// withProvider reports that the next move is the provider's.
func (batch *openBatch) withProvider() bool {
	return !batch.Step.Collected && (batch.Step.ID != "" || batch.doubt.undecided)
}

// adopt starts looking after a batch, and keeps its items from being sent any other way.
func (b *batcher) adopt(stored *journal.Batch, at *endpoint) (*openBatch, error) {
	batch := &openBatch{Batch: stored, endpoint: at}
	batch.api, _ = at.client.Batches()
	b.open = append(b.open, batch)
	if stored.Step.Collected {
		return batch, nil
	}
	if time.Since(stored.Step.Ordered) < longestCreation {
		// The process that was creating it may have died only now.
		batch.doubt.since = time.Now()
	}
	at.hasAnswered = at.hasAnswered || stored.Step.ID != ""
	err := b.eachSlot(batch, func(slot *journal.Slot) {
		if slot.Marks.Or(markBatched); needed(slot) {
			batch.items++
		}
	})
	b.tally.inBatches += batch.items
	return batch, err
}

func needed(slot *journal.Slot) bool {
	return slot != nil && has(slot, markClaimed) && !has(slot, markDone)
}

func (b *batcher) eachSlot(batch *openBatch, visit func(*journal.Slot)) error {
	lines, err := b.state.Lines(batch.Batch)
	for _, line := range lines {
		for at := range line.Items {
			if slot := b.answers.awaiting(line.Items[at].Key); slot != nil {
				visit(slot)
			}
		}
	}
	return because(ErrStorage, err)
}

// step stores a batch's new state, and lets go of what that state no longer holds.
func (b *batcher) step(batch *openBatch, change func(*journal.Step)) error {
	before, next := batch.Step, batch.Step
	change(&next)
	next.Outlook = b.outlook
	next.Closed = next.Closed || next.Collected && next.FileID == "" && next.NoStrays
	var records journal.Records
	records.Step(next)
	if err := b.state.commit(&records); err != nil {
		return err
	}
	if batch.Step = next; next.ID != "" || next.Collected {
		batch.dropDraft()
	}
	if next.Closed {
		b.open = slices.DeleteFunc(b.open, func(other *openBatch) bool { return other == batch })
	}
	if !next.Collected || before.Collected {
		return nil
	}
	b.budget.settle(batch.ReservedUSD, next.CostUSD)
	b.tally.inBatches -= batch.items
	batch.items, batch.receipts, batch.setbacks, b.drafter.pass = 0, nil, 0, pass{}
	return b.eachSlot(batch, func(slot *journal.Slot) { slot.Marks.And(^markBatched) })
}

// tend takes a batch's next step, and sets when the one after is due. It returns only errors that waiting will not mend.
func (b *batcher) tend(ctx context.Context, batch *openBatch) (err error) {
	switch {
	case batch.Step.Collected:
	case batch.Step.ID != "":
		err = b.poll(ctx, batch)
	case batch.inDoubt():
		err = b.identify(ctx, batch)
	case batch.draft != nil && b.course == buying:
		err = b.buy(ctx, batch)
	default:
		err = b.withdraw(batch)
	}
	switch {
	case err != nil && ctx.Err() == nil:
		return b.bear(time.Now(), batch, err)
	case err != nil:
		return err
	case batch.Step.Collected:
		return b.cleanUp(ctx, batch)
	case batch.withProvider():
		b.recovered(batch)
	}
	return nil
}

// pollAfter makes a batch due again after a gap that grows with the time since something happened to it.
func (batch *openBatch) pollAfter(event time.Time) {
	age := time.Since(event)
	batch.due = time.Now().Add(max(min(max(age/10, soonestPoll), latestPoll), min(batch.api.Limits().PollFloor, age)))
}

// brief bounds a call whose request and reply are small.
func (b *batcher) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(b.timeout(), time.Minute))
}

func (b *batcher) poll(ctx context.Context, batch *openBatch) error {
	polling, cancel := b.brief(ctx)
	defer cancel()
	remote, err := batch.api.Get(polling, batch.Step.ID)
	if err == nil {
		batch.remote = remote
	}
	switch {
	case err != nil:
	case remote.Ended:
		err = b.collect(ctx, batch)
	case b.course >= leaving && b.awaited(batch):
		batch.pollAfter(b.leftAt)
		return b.cancel(ctx, batch)
	default:
		batch.pollAfter(batch.Step.Ordered)
	}
	if notFound(err) {
		return b.writeOff(batch, stopf(ErrUnauthorized, "%s does not have this job's batch %s (%s); use the key that created it, or give it up with batchllm cancel",
			batch.Endpoint, batch.Step.ID, describe(refusalIn(err).Reply.Failure)))
	}
	return err
}

// cancel asks the provider to end a batch, unless it is doing so.
func (b *batcher) cancel(ctx context.Context, batch *openBatch) error {
	if !batch.Step.Cancelled {
		if err := b.step(batch, func(s *journal.Step) { s.Cancelled = true }); err != nil {
			return err
		}
	}
	if batch.remote.Cancelling {
		return nil
	}
	ctx, cancel := b.brief(ctx)
	defer cancel()
	err := batch.api.Cancel(ctx, batch.Step.ID)
	if refusal := refusalIn(err); refusal != nil && refusal.Reply.Verdict == provider.FailRow || hasStatus(err, http.StatusConflict) {
		return nil // it is ending by itself, as a later poll will show
	}
	return err
}

// writeOff handles a batch that the provider does not show. Only Cancel gives it up, since it may
// exist all the same, as under another account's key, and its rows would then be bought twice.
func (b *batcher) writeOff(batch *openBatch, otherwise *StopError) error {
	if b.course != cancelling {
		return otherwise
	}
	b.notify(Warning, "batch", "The provider does not show batch %s, so it is given up. The next run sends its rows again.", cmp.Or(batch.Step.ID, batch.Tag))
	return b.step(batch, func(s *journal.Step) { s.Collected, s.CostUSD = true, batch.ReservedUSD })
}

// cleanUp deletes the uploads of a batch that is collected. Failing to is no reason to stop the job.
func (b *batcher) cleanUp(ctx context.Context, batch *openBatch) error {
	if batch.Step.Closed {
		return nil
	}
	if err := b.deleteUploads(ctx, batch); err != nil {
		if ctx.Err() != nil || !lasting(err) && batch.setbacks < b.job.Retries.max() {
			batch.due = time.Now().Add(b.job.Retries.Backoff.Delay(batch.setbacks, 0))
			batch.setbacks++
			return nil //nolint:nilerr // it is due again
		}
		b.notify(Warning, "batch", "The upload with %s in its name could not be deleted from the provider: %s", batch.Tag, sentence(err.Error()))
	}
	return b.step(batch, func(s *journal.Step) { s.Closed = true })
}

func (b *batcher) deleteUploads(ctx context.Context, batch *openBatch) error {
	ctx, cancel := b.brief(ctx)
	defer cancel()
	if err := batch.api.DeleteFile(ctx, batch.Step.FileID); err != nil || batch.Step.NoStrays {
		return err
	}
	strays, err := batch.api.FindUploads(ctx, batch.Tag)
	for _, file := range strays {
		err = cmp.Or(err, batch.api.DeleteFile(ctx, file))
	}
	return err
}
