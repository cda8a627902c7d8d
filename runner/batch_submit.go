package runner

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const uploadName = "upload"

// A draft is a batch that is being written.
type draft struct {
	journal.Batch
	file  *os.File
	bytes int64
	items int
	first *record.Request
}

// customID names a line. The tag in it is how a batch is known where the provider keeps none of its own.
func customID(tag string, line int) string { return fmt.Sprintf("%s-%d", tag, line) }

// submit buys batches for the items that are in none, as far as the provider's queue and the budget allow.
func (b *batcher) submit(ctx context.Context) error {
	for _, g := range b.groups {
		if b.left() == b.tally.inBatches {
			return nil
		}
		for q, more := b.newQueue(g, everything), true; more; {
			room := b.queueRoom()
			if room == 0 || b.interrupted(ctx) || time.Now().Before(b.nextSubmit) {
				return nil
			}
			var err error
			if more, err = b.submitOne(ctx, q, room); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batcher) interrupted(ctx context.Context) bool { return b.job.interruption(ctx) != nil }

func (b *batcher) queued() (tokens int) {
	for _, batch := range b.open {
		if !batch.Step.Collected {
			tokens += batch.Tokens
		}
	}
	return tokens
}

// queueRoom returns the tokens that the next batch may hold, or 0 if that is too few to be worth a batch.
func (b *batcher) queueRoom() int {
	if b.queueTokens == 0 {
		return math.MaxInt
	}
	if room := b.queueTokens - b.queued(); room > b.queueTokens/4 {
		return room
	}
	return 0
}

// submitOne buys one batch, and reports whether there was anything to put in it.
func (b *batcher) submitOne(ctx context.Context, q *queue, room int) (bool, error) {
	l := q.lanes[0]
	file, err := os.OpenFile(b.state.path(uploadName), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return false, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	d := &draft{file: file, Batch: journal.Batch{
		Tag: "batchllm-" + strings.ToLower(rand.Text()[:20]), Provider: l.endpoint.client.Spec().Name, Endpoint: l.endpoint.address, API: l.endpoint.api,
		Model: l.model, Ahead: b.queued(), Price: l.price, Schema: b.job.Rows.Schema,
	}}
	if err := b.fill(d, q, room); err != nil || len(d.Lines) == 0 {
		return false, err
	}

	d.At, d.Offset, d.Step.Tag = time.Now(), b.state.Size(), d.Tag
	var records journal.Records
	records.Batch(&d.Batch)
	if err := b.state.commit(&records); err != nil {
		return false, err
	}
	b.budget.reserved += d.ReservedUSD
	b.state.history.Batches = append(b.state.history.Batches, &d.Batch)
	return true, b.buy(ctx, b.adopt(&d.Batch, l.endpoint), d)
}

// fill writes packs into a draft until one would pass a limit.
func (b *batcher) fill(d *draft, q *queue, room int) error {
	l := q.lanes[0]
	api, _ := l.endpoint.client.Batches()
	limits, packLimit := api.Limits(), l.packLimit()
	packLimit.tokens = min(packLimit.tokens, room)
	writer := bufio.NewWriterSize(d.file, 64<<10)
	var line []byte
	for len(d.Lines) < limits.Requests {
		p, err := q.peek(packLimit, false)
		if p == nil {
			return cmp.Or(err, writer.Flush())
		}
		call := p.call()
		if line, err = api.AppendLine(line[:0], customID(d.Tag, len(d.Lines)), call); err == nil && len(line) > limits.Bytes {
			err = errors.New("the request is larger than a whole batch may be")
		}
		if err != nil {
			q.take(p)
			if err := b.fail(l, p.items, "", &record.Failure{Kind: record.BadRequest, Message: err.Error()}); err != nil {
				return err
			}
			continue
		}
		full := int(d.bytes)+len(line) > limits.Bytes || d.Tokens+p.size.tokens > room || limits.Inputs > 0 && d.items+len(p.items) > limits.Inputs
		// One batch holds requests to one API.
		if len(d.Lines) > 0 && (full || isResponses(d.first) != isResponses(call.Requests[0])) {
			break
		}
		worst := b.worstCost(l, p.items, record.Batch)
		if !b.budget.affords(d.ReservedUSD + worst) {
			if len(d.Lines) == 0 && b.queued() == 0 {
				return b.budget.exhausted(worst)
			}
			break
		}
		q.take(p)
		if _, err := writer.Write(line); err != nil {
			return err
		}
		if err := d.add(p, l.endpoint.client.BatchShape(call)); err != nil {
			return err
		}
		d.bytes, d.ReservedUSD = d.bytes+int64(len(line)), d.ReservedUSD+worst
	}
	return writer.Flush()
}

func isResponses(request *record.Request) bool { return request.WrittenFor == record.ResponsesAPI }

func (d *draft) add(p *pack, shape provider.BatchShape) error {
	encoded, err := json.Marshal(shape)
	line := journal.Line{Shape: slices.IndexFunc(d.Shapes, func(known jsontext.Value) bool { return string(known) == string(encoded) })}
	if line.Shape < 0 {
		line.Shape, d.Shapes = len(d.Shapes), append(d.Shapes, encoded)
	}
	for _, it := range p.items {
		line.Items = append(line.Items, it.Item)
	}
	d.Lines, d.first = append(d.Lines, line), cmp.Or(d.first, &p.items[0].request)
	d.items, d.Tokens = d.items+len(p.items), d.Tokens+p.size.tokens
	return err
}

// buy uploads and creates a batch whose intent is stored. Creating is never repeated unless the
// provider has plainly refused it: when the reply is lost, the batch is looked for instead.
func (b *batcher) buy(ctx context.Context, batch *openBatch, d *draft) error {
	timed, cancel := context.WithTimeout(ctx, longestCreation)
	defer cancel()
	step := batch.Step
	var err error
	if step.FileID, err = batch.api.Upload(timed, d.Tag, io.NewSectionReader(d.file, 0, d.bytes)); err != nil {
		return b.withdraw(batch, err)
	}
	if err := b.step(batch, step); err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		batch.remote, err = batch.api.Create(timed, provider.BatchOrder{Tag: d.Tag, FileID: step.FileID, Lines: io.NewSectionReader(d.file, 0, d.bytes), First: d.first})
		if err == nil {
			break
		}
		refusal, ok := errors.AsType[*provider.BatchError](err)
		if batch.doubtSince = time.Now(); !ok || !refusal.Refused() {
			return err
		}
		// An upload may take a moment to be ready, and is not worth sending again for that.
		if verdict := refusal.Reply.Verdict; refusal.OverQueueLimit || verdict != provider.Retry && verdict != provider.Throttled || tries >= b.job.Retries.max() ||
			b.sleepUntil(ctx, time.Now().Add(b.job.Retries.Backoff.Delay(tries, min(refusal.Reply.RetryAfter, latestPoll)))) != nil {
			return b.withdraw(batch, err)
		}
	}
	batch.endpoint.hasAnswered, batch.nextPoll = true, time.Now().Add(soonestPoll)
	step.ID = batch.remote.ID
	b.notify(Info, "batch", "Submitted batch %s with %s.", step.ID, human.Plural(d.items, b.noun()))
	return b.step(batch, step)
}

// withdraw gives up a batch that was certainly not created. The next round deletes its upload.
func (b *batcher) withdraw(batch *openBatch, cause error) error {
	step := batch.Step
	step.Collected = true
	if refusal, ok := errors.AsType[*provider.BatchError](cause); ok && refusal.OverQueueLimit {
		step.QueueTokens, cause = b.shrink(batch)
	}
	return cmp.Or(b.step(batch, step), cause)
}

// shrink judges the provider's queue from a batch that did not fit in it.
func (b *batcher) shrink(batch *openBatch) (queueTokens int, err error) {
	if len(batch.Lines) == 1 && batch.Ahead == 0 {
		// Nothing of this job was in the way, so other programs have filled the queue.
		b.nextSubmit = time.Now().Add(latestPoll)
		b.notify(Warning, "batch", "The provider's batch queue is full of other work; trying again in %s.", human.Duration(latestPoll))
		if b.queueFullSince = cmp.Or(b.queueFullSince, time.Now()); time.Since(b.queueFullSince) >= cmp.Or(b.job.Retries.MaxWait, DefaultMaxWait) {
			return b.queueTokens, stopf(ErrMaxWait, "the provider's batch queue has had no room for %s", human.Duration(time.Since(b.queueFullSince)))
		}
		return b.queueTokens, nil
	}
	// Batches ahead of it that were refused as well say no more than this one does.
	b.queueTokens = min(cmp.Or(b.queueTokens, math.MaxInt), max(1, batch.Ahead, (batch.Ahead+batch.Tokens)/2))
	b.notify(Info, "batch", "A batch did not fit the provider's queue, so the rest goes in waves of about %s tokens.", human.Compact(b.queueTokens))
	return b.queueTokens, nil
}
