// Package spool holds a checked copy of a job's rows for the length of one run. The sender and
// the sink each read it at their own pace, so an input that changes meanwhile changes nothing.
package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
)

const bufferSize = 64 << 10

// A Row is one row of the input, and the lines of output that it yields.
type Row struct {
	Number int
	JSON   jsontext.Value
	ID     jsontext.Value
	// Shown is what the output shows in place of JSON, or nil.
	Shown jsontext.Value
	// Failure is why the row is never sent. It then has no Items.
	Failure *record.Failure
	// Group numbers the rows that can share a queue.
	Group int
	Items []Item
}

// An Item is a row, or one of its chunks or samples.
type Item struct {
	// Slot is its key's number in the index.
	Slot uint32
	// Copy counts the equal requests before it that have answers of their own.
	Copy int
	// Repeat says that an earlier item has the same slot, and is the one that is sent.
	Repeat bool
	Tokens int
	Sample int
	Chunk  record.Chunk
}

// A Spool is written once from start to end, and then read by any number of cursors.
type Spool struct {
	file   *os.File
	writer *bufio.Writer
	buffer []byte
	size   int64
}

// Create makes an empty spool at a path.
func Create(path string) (*Spool, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a kill leaves the copy behind.
	_ = os.Remove(path)
	return &Spool{file: file, writer: bufio.NewWriterSize(file, bufferSize)}, nil
}

// Size returns the offset that the next row will have.
func (s *Spool) Size() int64 { return s.size }

// Write adds a row.
func (s *Spool) Write(row *Row) error {
	data := append(s.buffer[:0], 0, 0, 0, 0)
	data = packed.AppendInt(packed.AppendInt(data, row.Number), row.Group)
	data = packed.AppendText(packed.AppendText(packed.AppendText(data, row.JSON), row.ID), row.Shown)
	data = packed.AppendInt(data, len(row.Items))
	for _, item := range row.Items {
		repeat := 0
		if item.Repeat {
			repeat = 1
		}
		for _, n := range [...]int{int(item.Slot), item.Copy, repeat, item.Tokens, item.Sample, item.Chunk.Number, item.Chunk.Start, item.Chunk.End} {
			data = packed.AppendInt(data, n)
		}
		data = packed.AppendText(data, item.Chunk.Text)
	}
	if row.Failure != nil {
		data = packed.AppendText(packed.AppendText(data, row.Failure.Kind), row.Failure.Message)
	}
	binary.LittleEndian.PutUint32(data, uint32(len(data)-4))
	s.buffer, s.size = data, s.size+int64(len(data))
	_, err := s.writer.Write(data)
	return err
}

// Seal ends the writing.
func (s *Spool) Seal() error {
	s.buffer = nil
	return s.writer.Flush()
}

// Close removes the spool.
func (s *Spool) Close() error {
	err := s.file.Close()
	if removal := os.Remove(s.file.Name()); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}

// A Cursor reads a sealed spool in order.
type Cursor struct {
	reader *bufio.Reader
	buffer []byte
	row    Row
}

// Cursor returns a cursor over the rows between two offsets.
func (s *Spool) Cursor(from, to int64) *Cursor {
	return &Cursor{reader: bufio.NewReaderSize(io.NewSectionReader(s.file, from, to-from), int(min(to-from, bufferSize)))}
}

// Next returns the next row, which is valid until the call after, or io.EOF.
func (c *Cursor) Next() (*Row, error) {
	c.buffer = slices.Grow(c.buffer[:0], 4)[:4]
	if _, err := io.ReadFull(c.reader, c.buffer); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(c.buffer))
	c.buffer = slices.Grow(c.buffer[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, c.buffer); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	r := packed.Reader{Rest: c.buffer}
	c.row = Row{Number: r.Int(), Group: r.Int(), JSON: r.Bytes(), ID: r.Bytes(), Shown: r.Bytes(), Items: c.row.Items[:0]}
	for range r.Int() {
		c.row.Items = append(c.row.Items, Item{
			Slot: uint32(r.Int()), Copy: r.Int(), Repeat: r.Int() == 1, Tokens: r.Int(), Sample: r.Int(),
			Chunk: record.Chunk{Number: r.Int(), Start: r.Int(), End: r.Int(), Text: r.Text()},
		})
	}
	if len(r.Rest) > 0 {
		c.row.Failure = &record.Failure{Kind: record.FailureKind(r.Text()), Message: r.Text()}
	}
	return &c.row, r.Err
}
