package runner

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const uploadName = "upload"

// A drafter finds the items that are in no batch.
type drafter struct {
	pass pass
	// resumes holds the next batch back after a refusal.
	resumes time.Time
}

// A pass reads the groups in turn. It starts afresh when a batch lets go of its items.
type pass struct {
	group int
	queue *queue
	// One batch holds requests to one API. Those to any other are passed over, and the group is read again.
	api        record.API
	passedOver bool
}

// A draft is the requests of a batch, in a file of the state's.
type draft struct {
	file  *os.File
	bytes int64
	first *record.Request
	// strays says that the reply to an upload was lost.
	strays bool
}

func (d *draft) content() *io.SectionReader { return io.NewSectionReader(d.file, 0, d.bytes) }

func (d *draft) discard() {
	d.file.Close()
	os.Remove(d.file.Name())
}

func (batch *openBatch) dropDraft() {
	if batch.draft != nil {
		batch.draft.discard()
		batch.draft = nil
	}
}

// An order is a batch while it is being put together.
type order struct {
	journal.Batch
	draft
	writer *bufio.Writer
	lines  []journal.Line
	shapes []provider.BatchShape
	items  int
}

// customID names a line. The tag in it is how a batch is known where the provider keeps none of its own.
func customID(tag string, line int) string { return tag + "-" + strconv.Itoa(line) }

func (batch *openBatch) lineOf(id string) (line int, ours bool) {
	number, ours := strings.CutPrefix(id, batch.Tag+"-")
	line, err := strconv.Atoi(number)
	return line, ours && err == nil && line >= 0 && line < batch.Requests
}

// draftNext stores the intent to buy one more batch, if the provider's queue and the budget have room.
func (b *batcher) draftNext() error {
	drafted := slices.ContainsFunc(b.open, func(batch *openBatch) bool { return batch.draft != nil })
	if !b.unsent() || drafted || b.queueRoom() == 0 || time.Now().Before(b.drafter.resumes) {
		return nil
	}
	for p := &b.drafter.pass; p.group < len(b.groups); {
		if p.queue == nil {
			p.queue = b.newQueue(b.groups[p.group], everything)
			p.queue.batched = true
		}
		if found, err := b.draftFrom(p); err != nil || found || !p.queue.empty() {
			return err
		}
		if !p.passedOver {
			p.group++
		}
		*p = pass{group: p.group}
	}
	return nil
}

func (b *batcher) draftFrom(p *pass) (found bool, err error) {
	l := p.queue.lanes[0]
	o := &order{Batch: journal.Batch{
		Tag: strings.ToLower(rand.Text()), Provider: l.endpoint.client.Spec().Name, Endpoint: l.endpoint.address, API: l.endpoint.api,
		Model: l.model, Ahead: b.queued(), Price: l.price, Schema: b.job.Rows.Schema, LivePace: p.queue.storedPace(),
	}}
	if o.file, err = os.OpenFile(b.state.path(uploadName), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return false, err
	}
	defer func() {
		if !found {
			o.discard()
		}
	}()
	o.writer = bufio.NewWriterSize(o.file, 64<<10)
	if err := errors.Join(b.fill(o, p), o.writer.Flush()); err != nil || o.Requests == 0 {
		return false, err
	}

	stored, content := o.Batch, o.draft
	stored.At, stored.Offset, stored.Step.Tag = time.Now(), b.state.Size(), o.Tag
	var records journal.Records
	records.Batch(&stored, o.lines)
	if err := b.state.commit(&records); err != nil {
		return false, err
	}
	b.budget.reserved += stored.ReservedUSD
	b.state.history.Batches = append(b.state.history.Batches, &stored)
	batch, err := b.adopt(&stored, l.endpoint)
	batch.draft = &content
	return true, err
}

// fill adds packs to an order until one would pass a limit.
func (b *batcher) fill(o *order, from *pass) error {
	q, l, room := from.queue, from.queue.lanes[0], b.queueRoom()
	api, _ := l.endpoint.client.Batches()
	limits, packLimit := api.Limits(), l.packLimit()
	packLimit.tokens = min(packLimit.tokens, room)
	whole := size{math.MaxInt, room, limits.Bytes}
	if b.job.Kind == record.Embed {
		whole.items = limits.Inputs
	}
	var line []byte
	for o.Requests < limits.Requests {
		p, err := q.peek(packLimit, false)
		if p == nil {
			return err
		}
		call := p.call()
		shape := l.endpoint.client.BatchShape(call)
		if from.api != "" && shape.API != from.api {
			q.take(p)
			from.passedOver = true
			continue
		}
		from.api = shape.API
		if line, err = api.AppendLine(line[:0], customID(o.Tag, o.Requests), call); err == nil && len(line) > limits.Bytes {
			err = errors.New("the request is larger than a whole batch may be")
		}
		if err != nil {
			q.take(p)
			if err := b.fail(l, p.items, "", &record.Failure{Kind: record.BadRequest, Message: err.Error()}); err != nil {
				return err
			}
			continue
		}
		// With nothing else to wait for, a request is tried even if it seems too large for the queue.
		alone := o.Requests == 0 && b.uncollected() == 0
		worst := l.worstCost(p.items, record.Batch)
		switch affordable := b.budget.affords(o.ReservedUSD + worst); {
		case alone && !affordable:
			return b.budget.exhausted(worst)
		case !alone && (!affordable || !size{o.items + p.size.items, o.Tokens + p.size.tokens, int(o.bytes) + len(line)}.within(whole)):
			return nil
		}
		q.take(p)
		if err := o.add(p, shape, line, worst); err != nil {
			return err
		}
	}
	return nil
}

func (o *order) add(p *pack, shape provider.BatchShape, text []byte, worstUSD float64) error {
	line := journal.Line{Shape: slices.Index(o.shapes, shape), Items: make([]journal.Item, len(p.items))}
	if line.Shape < 0 {
		encoded, err := json.Marshal(shape)
		if err != nil {
			return err
		}
		line.Shape, o.shapes, o.Shapes = len(o.shapes), append(o.shapes, shape), append(o.Shapes, encoded)
	}
	for at, it := range p.items {
		line.Items[at] = it.Item
	}
	if o.lines = append(o.lines, line); o.first == nil {
		o.first = &p.items[0].request
	}
	o.Requests++
	o.items += p.size.items
	o.Tokens += p.size.tokens
	o.bytes += int64(len(text))
	o.ReservedUSD += worstUSD
	_, err := o.writer.Write(text)
	return err
}
