package runner

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/spool"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
)

// sinkNap lets answers gather, so that the sink wakes and writes once for many.
const sinkNap = 25 * time.Millisecond

// A delivery joins the spool to the journal, row by row. The journal is the reorder buffer:
// however long one row takes, those behind it wait on disk.
type delivery struct {
	*run
	out    *output
	sent   <-chan struct{}
	reader *journal.Reader
	result record.Result
	// fault is the output's first error. The lines are still counted after it.
	fault error
}

// deliver writes each line as soon as those before it are written. Once sent is closed it skips the unfinished.
func (r *run) deliver(out *output, sent <-chan struct{}) error {
	d := delivery{run: r, out: out, sent: sent, reader: r.state.Reader()}
	for cursor := r.spool.Cursor(0, r.spool.Size()); ; {
		row, err := cursor.Next()
		if errors.Is(err, io.EOF) {
			d.flush()
			return d.fault
		}
		if err == nil {
			err = d.deliverRow(row)
		}
		if err != nil {
			return because(ErrStorage, err)
		}
	}
}

func (d *delivery) deliverRow(row *spool.Row) error {
	line := record.Result{Row: row.Number, ID: row.ID, Input: row.JSON}
	if row.Shown != nil {
		line.Input = row.Shown
	}
	if row.Failure != nil {
		for sample := range max(1, d.job.Rows.Samples) {
			d.result = line
			d.result.Answer, d.result.Sample = record.Failed(row.Failure), min(sample+1, d.job.Rows.Samples)
			d.write()
		}
	}
	for at := range row.Items {
		item := &row.Items[at]
		slot := d.answers.index.Slot(item.Slot)
		if !d.await(slot) {
			continue
		}
		d.result = line
		if err := d.reader.Answer(slot.Place(), &d.result.Answer); err != nil {
			return err
		}
		if d.result.Sample, d.result.Copy = item.Sample, item.Repeat; item.Repeat {
			d.result.Usage, d.result.CostUSD, d.result.Priced = record.Usage{}, 0, false
		}
		if item.Chunk.Number > 0 {
			d.result.Chunk = &item.Chunk
		}
		d.write()
	}
	return nil
}

// await reports whether a slot got its answer before the sending ended.
func (d *delivery) await(slot *journal.Slot) bool {
	for !has(slot, markDone) {
		select {
		case <-d.sent:
			return has(slot, markDone)
		default:
			d.flush()
		}
		select {
		case <-d.sent:
		case <-d.settled:
			select {
			case <-d.sent:
			case <-time.After(sinkNap):
			}
		}
	}
	return true
}

func (d *delivery) write() {
	d.out.lines.count(&d.result)
	if d.fault == nil {
		d.fault = d.reportFault(because(ErrStorage, d.out.writer.Write(&d.result)))
	}
}

func (d *delivery) flush() {
	if d.fault == nil {
		d.fault = d.reportFault(because(ErrStorage, d.out.writer.Flush()))
	}
}

// A lineCount sums up the lines of an output.
type lineCount struct {
	ok, truncated, errors int
	causes                []Cause
}

func (c *lineCount) count(line *record.Result) {
	switch line.Status {
	case record.OK:
		c.ok++
	case record.Truncated:
		c.truncated++
	default:
		c.errors++
		c.explain(line)
	}
}

func (c *lineCount) explain(line *record.Result) {
	const messageShown, inputShown = 500, 300
	failure := line.Error
	at := slices.IndexFunc(c.causes, func(cause Cause) bool { return cause.Kind == failure.Kind && cause.HTTPStatus == failure.HTTPStatus })
	if at < 0 {
		at, c.causes = len(c.causes), append(c.causes, Cause{Kind: failure.Kind, HTTPStatus: failure.HTTPStatus})
	}
	cause := &c.causes[at]
	if cause.Count++; line.Billed {
		cause.Billed++
	}
	if len(cause.Examples) < examplesShown {
		start := line.Input[:min(len(line.Input), 8*inputShown)]
		cause.Examples = append(cause.Examples, Example{line.Row, human.Clip(failure.Message, messageShown), human.Clip(string(start), inputShown)})
	}
}
