package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/schema"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// longestCreation bounds the upload and creation of a batch, and longestDownload the reading of its results.
	longestCreation, longestDownload = 30 * time.Minute, time.Hour
	// creationGrace is how long a batch whose reply was lost may take to appear in the provider's list.
	creationGrace = 10 * time.Second
	// clockSkew allows for the provider's clock.
	clockSkew = 10 * time.Minute
	// rejectionsToStop batches in a row that fail as a whole show that the next would too.
	rejectionsToStop = 3
)

// advance takes one batch as far as it can go now.
func (b *batcher) advance(ctx context.Context, batch *openBatch) (err error) {
	ctx, cancel := context.WithTimeout(ctx, longestDownload)
	defer cancel()
	if !batch.Step.Collected && batch.Step.ID == "" {
		err = b.identify(ctx, batch)
	}
	if err == nil && !batch.Step.Collected && batch.Step.ID != "" {
		err = b.poll(ctx, batch)
	}
	if err == nil && batch.Step.Collected {
		err = b.cleanUp(ctx, batch)
	}
	return err
}

// brief bounds a call whose reply is small.
func (b *batcher) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(cmp.Or(b.job.Retries.Timeout, DefaultTimeout), time.Minute))
}

// identify finds out whether a batch whose creation was cut short exists. While another batch
// could be it but cannot yet be told, it stays in doubt, and its items stay unsent.
func (b *batcher) identify(ctx context.Context, batch *openBatch) error {
	asked := time.Now()
	listing, cancel := b.brief(ctx)
	defer cancel()
	listed, err := batch.api.List(listing, batch.At.Add(-clockSkew))
	if err != nil {
		return err
	}
	step, undecided := batch.Step, false
	for _, remote := range listed {
		ours := remote.Tag == batch.Tag || step.FileID != "" && remote.InputFileID == step.FileID
		if b.couldBe(batch, remote) {
			if undecided = undecided || !remote.Ended; remote.Ended {
				if ours, err = holdsOurLines(ctx, batch, remote); err != nil {
					return err
				}
				batch.strangers = append(batch.strangers, remote.ID)
			}
		}
		if ours {
			step.ID = remote.ID
			b.notify(Info, "batch", "Found batch %s, whose creation had not been confirmed.", step.ID)
			return b.step(batch, step)
		}
	}
	if !undecided && asked.Sub(batch.doubtSince) >= creationGrace {
		return b.withdraw(batch, nil)
	}
	if undecided && !batch.saidUndecided {
		batch.saidUndecided = true
		b.notify(Info, "batch", "A batch may have been created without a reply. The provider shows whose it is only when it ends, so its rows wait until then.")
	}
	return nil
}

// couldBe reports whether an untagged batch has the size of this one, and is not known to be another.
func (b *batcher) couldBe(batch *openBatch, remote provider.Batch) bool {
	return !batch.api.Limits().Tagged && remote.Total == len(batch.Lines) && !slices.Contains(batch.strangers, remote.ID) &&
		!slices.ContainsFunc(b.state.history.Batches, func(known *journal.Batch) bool { return known.Step.ID == remote.ID })
}

func holdsOurLines(ctx context.Context, batch *openBatch, remote provider.Batch) (ours bool, err error) {
	seen := errors.New("one line is enough")
	unknown := func(string) (provider.BatchShape, bool) { return provider.BatchShape{}, false }
	err = batch.api.Results(ctx, remote, unknown, func(id string, _ provider.Reply) error {
		_, ours = batch.lineOf(id)
		return seen
	})
	if errors.Is(err, seen) {
		err = nil
	}
	return ours, err
}

func (batch *openBatch) lineOf(id string) (line int, ours bool) {
	number, ours := strings.CutPrefix(id, batch.Tag+"-")
	line, err := strconv.Atoi(number)
	return line, ours && err == nil && line >= 0 && line < len(batch.Lines)
}

func (b *batcher) poll(ctx context.Context, batch *openBatch) error {
	polling, cancel := b.brief(ctx)
	defer cancel()
	remote, err := batch.api.Get(polling, batch.Step.ID)
	if refusal, ok := errors.AsType[*provider.BatchError](err); ok && refusal.Reply.Failure.HTTPStatus == http.StatusNotFound {
		return b.missing(batch, refusal)
	} else if err != nil {
		return err
	}
	if batch.remote = remote; remote.Ended {
		return b.collect(ctx, batch)
	}
	if !b.leaving || remote.Cancelling {
		return nil
	}
	step := batch.Step
	step.Cancelled = true
	if err := b.step(batch, step); err != nil {
		return err
	}
	batch.nextPoll = time.Now().Add(soonestPoll)
	err = batch.api.Cancel(polling, step.ID)
	if refusal, ok := errors.AsType[*provider.BatchError](err); ok && refusal.Reply.Verdict == provider.FailRow {
		return nil // it has ended meanwhile, as the next poll will show
	}
	return err
}

// missing handles a batch that the provider does not know. Only Cancel writes it off, since a key
// of another account looks the same, and its rows would then be bought twice.
func (b *batcher) missing(batch *openBatch, refusal *provider.BatchError) error {
	if b.composer != nil {
		return stopf(ErrUnauthorized, "%s does not know this job's batch %s (%s); use the key that created it, or give it up with batchllm cancel",
			batch.Endpoint, batch.Step.ID, describe(refusal.Reply.Failure))
	}
	b.notify(Warning, "batch", "The provider does not know batch %s, so it is given up. The next run sends its rows again.", batch.Step.ID)
	step := batch.Step
	step.Collected, step.CostUSD = true, batch.ReservedUSD
	return b.step(batch, step)
}

// A collection stores the results of one ended batch. Doing it twice does no harm, since its cost
// is stored only at the end and a slot that is done is left alone.
type collection struct {
	*batcher
	batch *openBatch
	bill  terms
	lane  *lane
	seen  []bool
	step  journal.Step
	// answered counts the lines that were answered, and stop is the first refusal that every line would draw.
	answered int
	stop     error
}

func (b *batcher) collect(ctx context.Context, batch *openBatch) (err error) {
	c := collection{batcher: b, batch: batch, bill: terms{route: record.Batch, price: batch.Price}, seen: make([]bool, len(batch.Lines)), step: batch.Step}
	c.lane, c.step.Collected = b.laneOf(batch.endpoint, batch.Model), true
	if batch.Schema != nil {
		if c.bill.schema, err = schema.Compile(batch.Schema); err != nil {
			return err
		}
	}
	shapes := make([]provider.BatchShape, len(batch.Shapes))
	for at, encoded := range batch.Shapes {
		if err := json.Unmarshal(encoded, &shapes[at]); err != nil {
			return err
		}
	}
	shapeOf := func(id string) (provider.BatchShape, bool) {
		if line, ours := batch.lineOf(id); ours {
			return shapes[batch.Lines[line].Shape], true
		}
		return provider.BatchShape{}, false
	}
	err = batch.api.Results(ctx, batch.remote, shapeOf, func(id string, reply provider.Reply) error {
		if line, ours := batch.lineOf(id); ours && !c.seen[line] {
			return c.store(line, &reply)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.finish()
}

// finish accounts for the lines that had no result, and closes the books on the batch.
func (c *collection) finish() error {
	var stop error
	switch remote := c.batch.remote; {
	case remote.OverQueueLimit:
		c.step.QueueTokens, stop = c.shrink(c.batch)
	case remote.Failure != nil && !c.step.Cancelled:
		c.notify(Warning, "batch", "Batch %s failed: %s", c.step.ID, sentence(remote.Failure.Message))
		c.nextSubmit = time.Now().Add(c.job.Retries.Backoff.Delay(c.failedWhole, 0))
		if c.failedWhole++; c.submitting && (c.failedWhole >= rejectionsToStop || remote.Failure.Kind != record.ServerError && remote.Failure.Kind != record.BadRequest) {
			stop = stopFor(time.Now(), c.batch.endpoint, &provider.Reply{Failure: remote.Failure})
		}
	default:
		for line, seen := range c.seen {
			if !seen {
				unanswered := &record.Failure{Kind: record.ServerError, Message: fmt.Sprintf("batch %s ended with no result for it", c.step.ID)}
				if err := c.store(line, &provider.Reply{Verdict: provider.Retry, Failure: unanswered}); err != nil {
					return err
				}
			}
		}
		c.failedWhole, c.queueFullSince = 0, time.Time{}
		c.notify(Info, "batch", "Batch %s has ended, with %s of %s answered.", c.step.ID, human.Count(c.answered), human.Plural(len(c.seen), "request"))
	}
	return cmp.Or(c.batcher.step(c.batch, c.step), stop, c.stop)
}

// store journals one line's result.
func (c *collection) store(line int, reply *provider.Reply) error {
	c.seen[line] = true
	usd, known := c.bill.cost(reply)
	if reply.Verdict == provider.Answered {
		if c.answered++; !known {
			c.step.CostUSD += c.batch.ReservedUSD / float64(len(c.seen))
		}
	}
	c.step.CostUSD += usd
	if reply.Verdict == provider.Stop && c.stop == nil && c.submitting {
		c.stop = stopFor(time.Now(), c.batch.endpoint, reply)
	}
	if reply.Verdict == provider.Stop || reply.Verdict != provider.Answered && reply.Verdict != provider.FailRow && (c.step.Cancelled || !c.submitting) {
		return nil // its items are simply unsent again
	}
	items := c.batch.Lines[line].Items
	counted := false
	for at := range items {
		slot := c.answers.index.Find(items[at].Key)
		if slot != nil && (has(slot, markDone) && has(slot, markClaimed|markBilled) || slot.Place().Offset > c.batch.Offset) {
			continue
		}
		if err := c.storeItem(&items[at], slot, reply, at, len(items) > 1); err != nil {
			return err
		}
		counted = true
	}
	if counted {
		c.lane.report.countReply(reply, usd, known)
	}
	return nil
}

func (c *collection) storeItem(item *journal.Item, slot *journal.Slot, reply *provider.Reply, at int, packed bool) (err error) {
	attempts := 1
	var invalid *record.Answer
	if slot != nil {
		attempts += int(slot.Marks.Load() >> triesShift)
		if has(slot, markCorrection) {
			if invalid, err = c.storedAnswer(slot); err != nil {
				return err
			}
			attempts = invalid.Attempts + 1
		}
	}
	var answer record.Answer
	var interim bool
	switch {
	case reply.Verdict == provider.Answered:
		answer = reply.Answers[at]
		interim = c.bill.complete(&answer, reply, attempts, invalid)
	case invalid != nil:
		answer = *invalid
	default:
		// Halving would take a batch for each step, so the texts of a failed pack go again one to a line.
		answer = record.Failed(reply.Failure)
		answer.Route, answer.Attempts = record.Batch, attempts
		interim = packed || reply.Verdict != provider.FailRow && attempts <= c.job.Retries.max()
	}
	var records journal.Records
	stored := records.Answer(item, c.batch.endpoint.origin, &answer, interim)
	if stored.Offset, err = c.state.Append(&records); err != nil || slot == nil {
		return because(ErrStorage, err)
	}
	if has(slot, markClaimed) && !interim {
		c.batch.items--
		c.tally.inBatches--
	}
	c.settle(slot, stored, &answer, interim)
	return nil
}

// cleanUp deletes a batch's upload, once nothing more is needed of it.
func (b *batcher) cleanUp(ctx context.Context, batch *openBatch) (err error) {
	ctx, cancel := b.brief(ctx)
	defer cancel()
	var files []string
	if step := batch.Step; step.FileID != "" {
		files = append(files, step.FileID)
	} else if step.ID == "" {
		files, err = batch.api.FindUploads(ctx, batch.Tag)
	}
	for _, file := range files {
		err = cmp.Or(err, batch.api.DeleteFile(ctx, file))
	}
	if batch.cleanings++; err != nil {
		if batch.cleanings <= b.job.Retries.max() {
			batch.nextPoll = time.Now().Add(b.job.Retries.Backoff.Delay(batch.cleanings-1, 0))
			return nil
		}
		b.notify(Warning, "batch", "The upload named %s could not be deleted from the provider: %s", batch.Tag, sentence(err.Error()))
	}
	step := batch.Step
	step.Closed = true
	return b.step(batch, step)
}
