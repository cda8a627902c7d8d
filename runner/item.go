package runner

import (
	"bytes"
	"errors"
	"io"

	"github.com/batchllm/batchllm/internal/compose"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/internal/spool"
	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
)

// An item is one request's worth of a row, on its way to an answer.
type item struct {
	journal.Item
	slot    *journal.Slot
	row     int
	request record.Request
	// tokens is the rough estimate of its input, and bound the most it can be billed as, once that is needed.
	tokens, bound int
	// bytes is about what it takes in memory.
	bytes    int
	attempts int
	// invalid is its answer that broke the schema, while the one more try is due.
	invalid *record.Answer
}

// An itemReader yields a group's items that still lack an answer, in input order.
type itemReader struct {
	*run
	group    *group
	cursor   *spool.Cursor
	row      *spool.Row
	next     int
	composed *compose.Row
}

func (r *run) items(g *group) *itemReader {
	return &itemReader{run: r, group: g, cursor: r.spool.Cursor(g.from, g.to), row: new(spool.Row)}
}

// read returns the next item, or nil when there are no more.
func (ir *itemReader) read() (*item, error) {
	for {
		for ir.row.Group == ir.group.number && ir.next < len(ir.row.Items) {
			spooled := &ir.row.Items[ir.next]
			ir.next++
			if slot := ir.answers.index.Slot(spooled.Slot); !spooled.Repeat && !has(slot, markDone|markBatched) {
				if it, err := ir.build(spooled, slot); it != nil || err != nil {
					return it, because(ErrStorage, err)
				}
			}
		}
		row, err := ir.cursor.Next()
		if errors.Is(err, io.EOF) {
			ir.row.Items = nil
			return nil, nil
		} else if err != nil {
			return nil, because(ErrStorage, err)
		}
		ir.row, ir.next, ir.composed = row, 0, nil
	}
}

// build returns nil for an item that it has had to fail.
func (ir *itemReader) build(spooled *spool.Item, slot *journal.Slot) (*item, error) {
	if ir.composed == nil {
		ir.composed = new(ir.run.read(bytes.Clone(ir.row.JSON)))
	}
	it := &item{slot: slot, row: ir.row.Number, tokens: spooled.Tokens, attempts: int(slot.Marks.Load() >> triesShift)}
	it.Key, it.Copy, it.request = slot.Key(), spooled.Copy, withText(ir.composed.Request, spooled.Chunk.Text)
	var key record.Key
	if ir.composed.Failure == nil {
		key, it.Fingerprint = ir.composer.Identify(ir.composed, spooled.Chunk.Text)
	}
	if identity.Copy(key, it.Copy) != it.Key {
		// The spool cannot change, but a picture that it names can.
		changed := &record.Failure{Kind: record.InvalidRow, Message: "its picture changed while the job ran; run the job again"}
		return nil, ir.fail(ir.group.lanes[0], []*item{it}, "", changed)
	}
	it.bytes = requestBytes(&it.request)
	if !has(slot, markCorrection) {
		return it, nil
	}
	invalid, err := ir.storedAnswer(slot)
	if err == nil {
		it.correct(invalid)
	}
	return it, err
}

func (r *run) storedAnswer(slot *journal.Slot) (*record.Answer, error) {
	answer := new(record.Answer)
	return answer, r.state.Reader().Answer(slot.Place(), answer)
}

// correct makes the item the one more try after an answer that broke the schema.
func (it *item) correct(invalid *record.Answer) {
	it.invalid, it.attempts = invalid, max(it.attempts, invalid.Attempts)
	it.request = compose.Correction(it.request, invalid.Text, invalid.Error)
	it.tokens, it.bound, it.bytes = tokens.Estimate(&it.request), 0, requestBytes(&it.request)
}

func requestBytes(request *record.Request) int {
	size := len(request.Text) + len(request.Schema)
	for _, message := range request.Messages {
		size += len(message.Text) + len(message.Parts)
	}
	for _, param := range request.Params {
		size += len(param.Value)
	}
	return size
}

// settle records where an item's answer is. Unless that is an interim one, the item is done.
func (r *run) settle(slot *journal.Slot, at journal.Place, answer *record.Answer, interim bool) {
	place(slot, at, marksOf(answer.Billed, interim, answer.Attempts))
	if interim || !has(slot, markClaimed) {
		return
	}
	r.groupOfSlot(slot).left--
	if answer.Status != record.OK {
		r.tally.errors++
	}
	select {
	case r.settled <- struct{}{}:
	default:
	}
}

func (r *run) groupOfSlot(slot *journal.Slot) *group {
	return r.groups[slot.Marks.Load()>>groupShift%maxGroups]
}

func failedAnswer(failure *record.Failure, invalid *record.Answer, route record.Route, attempts int) record.Answer {
	answer := record.Failed(failure)
	if answer.Route = route; invalid != nil {
		// What was paid for says more than the failure to correct it.
		answer = *invalid
	}
	answer.Attempts = attempts
	return answer
}

// fail ends items with a failure that was not billed.
func (r *run) fail(l *lane, items []*item, route record.Route, failure *record.Failure) error {
	for _, it := range items {
		answer := failedAnswer(failure, it.invalid, route, it.attempts)
		var records journal.Records
		at := records.Answer(&it.Item, l.endpoint.origin, &answer, false)
		var err error
		if at.Offset, err = r.state.Append(&records); err != nil {
			return because(ErrStorage, err)
		}
		r.settle(it.slot, at, &answer, false)
	}
	return nil
}
