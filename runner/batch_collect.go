package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/schema"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// batchReceipts say how far the storing of a batch's results has got, for when the download breaks off.
type batchReceipts struct {
	seen []bool
	// Of the items in the lines seen, so many were answered.
	items, answered int
	costUSD         float64
	// stop is the first sign that another batch would do no better.
	stop *StopError
}

// A collection stores the results of one ended batch. After a kill it is done again, which does
// no harm: the cost is stored only at the end, and an item that has a result already is left alone.
type collection struct {
	*batcher
	*batchReceipts
	batch  *openBatch
	lines  []journal.Line
	shapes []provider.BatchShape
	bill   terms
	lane   *lane
}

func (b *batcher) newCollection(batch *openBatch) (c *collection, err error) {
	if batch.receipts == nil {
		batch.receipts = &batchReceipts{seen: make([]bool, batch.Requests)}
	}
	c = &collection{batcher: b, batchReceipts: batch.receipts, batch: batch, lane: b.laneOf(batch.endpoint, batch.Model)}
	c.bill = terms{route: record.Batch, price: cmp.Or(batch.Price, c.lane.price)}
	if batch.Schema != nil {
		if c.bill.schema, err = schema.Compile(batch.Schema); err != nil {
			return nil, err
		}
	}
	c.shapes = make([]provider.BatchShape, len(batch.Shapes))
	for at, encoded := range batch.Shapes {
		if err := json.Unmarshal(encoded, &c.shapes[at]); err != nil {
			return nil, err
		}
	}
	c.lines, err = b.state.Lines(batch.Batch)
	return c, err
}

func (b *batcher) collect(ctx context.Context, batch *openBatch) error {
	c, err := b.newCollection(batch)
	if err != nil {
		return err
	}
	// Results may be of any size, so it is a pause in them that times out.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(b.timeout(), cancel)
	defer stall.Stop()
	err = batch.api.Results(ctx, batch.remote, c.shapeOf, func(id string, reply provider.Reply) error {
		stall.Reset(b.timeout())
		if line, ours := batch.lineOf(id); ours && !c.seen[line] {
			return c.store(line, &reply)
		}
		return nil
	})
	if refusal := refusalIn(err); refusal != nil && refusal.Incomplete && b.course == cancelling && batch.setbacks >= b.job.Retries.max() {
		c.costUSD, err = max(c.costUSD, batch.ReservedUSD), nil
		b.notify(Warning, "batch", "Some answers of batch %s cannot be had, so they are given up. The next run sends their rows again.", batch.Step.ID)
	}
	if err != nil {
		return err
	}
	return c.finish()
}

func (c *collection) shapeOf(id string) (provider.BatchShape, bool) {
	if line, ours := c.batch.lineOf(id); ours {
		return c.shapes[c.lines[line].Shape], true
	}
	return provider.BatchShape{}, false
}

// finish learns from how the batch ended, and closes the books on it.
func (c *collection) finish() (err error) {
	batch, remote := c.batch, &c.batch.remote
	var stop error
	switch {
	case remote.OverQueueLimit && batch.Requests == 1 && len(c.lines[0].Items) == 1 && remote.QueueLimit > 0 && remote.QueueLimit < batch.Tokens:
		// It would never fit, and would keep the rows behind it waiting.
		err = c.store(0, &provider.Reply{Verdict: provider.FailRow, Failure: &record.Failure{Kind: record.TooLong, Message: remote.Failure.Message}})
	case remote.OverQueueLimit:
		stop = c.overflowed(batch)
	case remote.Failure != nil && !batch.Step.Cancelled:
		stop = c.rejected(batch)
	default:
		err = c.storeUnseen()
		c.accepted(batch)
		c.notify(Info, "batch", "Batch %s has ended, with %s of %s answered.", batch.Step.ID, human.Count(c.answered), human.Plural(c.items, c.noun()))
	}
	if err != nil {
		return err
	}
	if stop == nil && c.stop != nil {
		stop = c.giveUp(c.stop)
	}
	return cmp.Or(c.step(batch, func(s *journal.Step) { s.Collected, s.CostUSD = true, c.costUSD }), stop)
}

func (c *collection) storeUnseen() error {
	unanswered := &record.Failure{Kind: record.ServerError, Message: fmt.Sprintf("batch %s ended with no result for it", c.batch.Step.ID)}
	for line, seen := range c.seen {
		if !seen {
			if err := c.store(line, &provider.Reply{Verdict: provider.Retry, Failure: unanswered}); err != nil {
				return err
			}
		}
	}
	return nil
}

// store journals one line's result.
func (c *collection) store(line int, reply *provider.Reply) error {
	items := c.lines[line].Items
	if slot := c.answers.index.Find(items[0].Key); needed(slot) {
		c.groupOfSlot(slot).checkDimensions(reply)
	}
	usd, known := c.account(line, reply)
	if reply.Verdict == provider.Stop {
		c.stop = cmp.Or(c.stop, stopFor(time.Now(), c.batch.endpoint, reply))
		return nil // its items are simply unsent again
	}
	storedBefore := false
	for at := range items {
		slot := c.answers.index.Find(items[at].Key)
		if slot != nil && slot.Place().Offset > c.batch.Offset {
			storedBefore = true
		} else if err := c.storeItem(items, at, slot, reply); err != nil {
			return err
		}
	}
	if !storedBefore {
		c.lane.report.countReply(reply, usd, known)
	}
	return nil
}

// account adds a line to the batch's cost. Where that is not known, its share of the reservation stays spent.
func (c *collection) account(line int, reply *provider.Reply) (usd float64, known bool) {
	c.seen[line], c.items = true, c.items+len(c.lines[line].Items)
	usd, known = c.bill.cost(reply)
	c.costUSD, c.answered = c.costUSD+usd, c.answered+len(reply.Answers)
	if !known && mayCost(reply) {
		c.costUSD += c.batch.ReservedUSD / float64(c.batch.Requests)
	}
	return usd, known
}

// storeItem keeps every answer, even one that this run has no use for, and the failures that count.
func (c *collection) storeItem(items []journal.Item, at int, slot *journal.Slot, reply *provider.Reply) error {
	excused := reply.Verdict != provider.FailRow && (c.batch.Step.Cancelled || c.course != buying)
	if reply.Verdict != provider.Answered && (excused || !needed(slot)) {
		return nil
	}
	attempts, invalid, err := c.triesOf(slot)
	if err != nil {
		return err
	}
	var answer record.Answer
	var interim bool
	if attempts++; reply.Verdict == provider.Answered {
		answer = reply.Answers[at]
		interim = c.bill.complete(&answer, reply, attempts, invalid)
	} else {
		answer = failedAnswer(reply.Failure, invalid, record.Batch, attempts)
		// Halving would take a batch for each step, so the texts of a failed pack go again one to a line.
		interim = len(items) > 1 || c.mayRetry(reply, attempts)
	}
	var records journal.Records
	stored := records.Answer(&items[at], c.batch.endpoint.origin, &answer, interim)
	if answer.Status == record.OK {
		slot = c.answers.awaiting(items[at].Key)
	}
	if stored.Offset, err = c.state.Append(&records); err != nil || !needed(slot) {
		return err
	}
	if !interim {
		c.batch.items--
		c.tally.inBatches--
	}
	c.settle(slot, stored, &answer, interim)
	return nil
}

// triesOf returns an item's attempts so far, and its answer that broke the schema if this was the one more try.
func (c *collection) triesOf(slot *journal.Slot) (attempts int, invalid *record.Answer, err error) {
	switch {
	case slot == nil:
		return 0, nil, nil
	case has(slot, markCorrection):
		invalid, err = c.storedAnswer(slot)
		return invalid.Attempts, invalid, err
	default:
		return int(slot.Marks.Load() >> triesShift), nil, nil
	}
}

// mayRetry reports whether a request that failed goes again. With a deadline, one that is out of retries goes live.
func (c *collection) mayRetry(reply *provider.Reply, attempts int) bool {
	switch {
	case reply.Verdict == provider.FailRow:
		return false
	case attempts <= c.job.Retries.max():
		return true
	case c.job.Deadline.IsZero() || c.job.Retries.max() == 0:
		return false
	}
	c.stop = cmp.Or(c.stop, stopf(ErrAllFailing, "some requests keep failing in batches (%s)", describe(reply.Failure)))
	return true
}
