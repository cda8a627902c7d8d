package sink

import (
	"io"

	"github.com/batchllm/batchllm/io/record"
)

// flushBytes is how much output gathers before it is written.
const flushBytes = 256 << 10

// An encoder is one format of text.
type encoder interface {
	// appendLine appends a result with its line ending.
	appendLine(dst []byte, result *record.Result) ([]byte, error)
}

// A lineWriter hands its stream whole lines only, so that a kill leaves no torn one.
type lineWriter struct {
	buffer
	encoder encoder
}

func newLineWriter(w io.Writer, format string, o Options) *lineWriter {
	lines := &lineWriter{buffer: buffer{out: w}}
	switch format {
	case CSV:
		table := newCSVEncoder(o)
		lines.encoder, lines.pending = table, table.appendHeader(nil)
	case OpenAI:
		lines.encoder = &openAIEncoder{kind: o.Kind}
	default:
		lines.encoder = &jsonlEncoder{keep: o.KeepFields}
	}
	return lines
}

func (w *lineWriter) Write(result *record.Result) error {
	pending, err := w.encoder.appendLine(w.pending, result)
	if err != nil {
		return err
	}
	w.pending = pending
	return w.flushIfFull()
}

// A buffer is appended to in place, which saves the copy that a bufio.Writer makes.
type buffer struct {
	out     io.Writer
	pending []byte
	err     error
}

func (b *buffer) full() bool { return len(b.pending) >= flushBytes || b.err != nil }

func (b *buffer) flushIfFull() error {
	if !b.full() {
		return nil
	}
	return b.Flush()
}

func (b *buffer) Flush() error {
	if b.err == nil && len(b.pending) > 0 {
		_, b.err = b.out.Write(b.pending)
	}
	b.pending = b.pending[:0]
	return b.err
}
