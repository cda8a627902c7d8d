// Package source reads a job's input as a stream of JSON rows: JSONL, JSON,
// CSV, TSV, Parquet, plain text, or a folder of texts or pictures.
//
// Memory follows the largest row, not the size of the input. What can be read
// in only one way is read; what is ambiguous or broken gets an error that
// names the place, the cause and the cure.
package source

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// MaxRowBytes is the size of the largest row. A larger one ends the reading, since it may never end itself.
const MaxRowBytes = 64 << 20

var errRowTooLarge = fmt.Errorf("the row is larger than the limit of %d MB; split it or remove it", MaxRowBytes>>20)

// Options say how to read an input. The zero value goes by the input's name.
type Options struct {
	// Format is jsonl, json, csv, tsv, parquet or text. Empty means that the extension decides, and else JSONL.
	Format string
	// Encoding names a legacy code page. Empty means UTF-8, or UTF-16 after its byte order mark.
	Encoding string
	// Pictures lets a folder be a folder of pictures.
	Pictures bool
	// Skip leaves a file or folder out of a folder's rows. Its argument starts with the path given to Open.
	Skip func(path string) bool
	// ScratchDir holds the copy of Parquet that arrives through a pipe. Empty means the system's own.
	ScratchDir string
}

// A Row is one row of the input.
type Row struct {
	// Number counts from 1.
	Number int
	Place  Place
	// JSON is one valid value on one line. It is good until the next call of Next.
	JSON jsontext.Value
	// Problem says why the row is broken and how to mend it. JSON is then the start of its text,
	// as a string, or for a file in a folder an object with only its id.
	Problem error
}

// A Place is where a row starts.
type Place struct {
	name      string
	line, row int
}

// String gives "prompts.jsonl:1842", "x.parquet row 7" or "docs/a.md".
func (p Place) String() string {
	name := human.Clean(p.name)
	switch {
	case p.line > 0:
		return name + ":" + strconv.Itoa(p.line)
	case p.row > 0:
		return name + " row " + strconv.Itoa(p.row)
	}
	return name
}

// wrap never lets a failure pass for io.EOF, which would cut the input short unnoticed.
func (p Place) wrap(err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("%s: %w", p, err)
}

// A tally counts something that a note will tell of.
type tally struct {
	count int
	first Place
}

func (t *tally) add(place Place) {
	if t.count++; t.count == 1 {
		t.first = place
	}
}

// String gives "3 rows, first at prompts.jsonl:7".
func (t tally) String() string {
	return human.Plural(t.count, "row") + ", first at " + t.first.String()
}

// brokenRow stands in for a row that can be stepped over.
func brokenRow(place Place, text []byte, problem error) Row {
	const shownRunes = 200
	start := human.Clip(string(text[:min(len(text), 4*shownRunes+4)]), shownRunes)
	quoted, _ := jsontext.AppendQuote(nil, start) // Invalid bytes show as U+FFFD.
	return Row{Place: place, JSON: quoted, Problem: problem}
}

// Info describes an input as a whole.
type Info struct {
	// Table marks CSV and TSV, whose cells are all strings and whose names were typed by people.
	Table bool
	// Columns are the names in a table or a Parquet file, in order.
	Columns []string
	// Dir is the folder that relative paths in the rows start from.
	Dir string
	// For a folder, TextField names the field that holds a file's text, or PictureField a picture's path.
	TextField, PictureField string
}

// A scanner reads one format. It leaves the numbering to the Reader.
type scanner interface {
	next() (Row, error)
	notes() []string
}

// A Reader yields the rows of one input, to one goroutine.
type Reader struct {
	scanner scanner
	info    Info
	closers []func() error
	count   int
	err     error
}

// Next returns the next row, or io.EOF. Any other error names its place and ends the reading.
func (r *Reader) Next() (Row, error) {
	if r.err != nil {
		return Row{}, r.err
	}
	row, err := r.scanner.next()
	if err != nil {
		r.err = err
		return Row{}, err
	}
	r.count++
	row.Number = r.count
	return row, nil
}

// Info describes the input.
func (r *Reader) Info() Info { return r.info }

// Notes are sentences that tell what was skipped, mended or assumed. They are complete after io.EOF.
func (r *Reader) Notes() []string { return r.scanner.notes() }

// Close releases what the Reader opened. It leaves the reader given to NewReader open.
func (r *Reader) Close() error {
	var err error
	for _, release := range slices.Backward(r.closers) {
		err = errors.Join(err, release())
	}
	r.closers = nil
	if r.err == nil {
		r.err = errors.New("the input is closed")
	}
	return err
}

// FromRows reads rows that a program makes. An error from the iterator ends the reading.
func FromRows(rows iter.Seq2[record.Row, error]) *Reader {
	pull, stop := iter.Pull2(rows)
	return &Reader{
		scanner: &iteratorScanner{pull: pull},
		info:    Info{Dir: "."},
		closers: []func() error{func() error { stop(); return nil }},
	}
}

type iteratorScanner struct {
	jsonChecker
	pull  func() (record.Row, error, bool)
	count int
}

func (s *iteratorScanner) next() (Row, error) {
	text, err, ok := s.pull()
	if !ok {
		return Row{}, io.EOF
	}
	s.count++
	place := Place{name: "input", row: s.count}
	if err == nil && len(text) > MaxRowBytes {
		err = errRowTooLarge
	}
	if err != nil {
		return Row{}, place.wrap(err)
	}
	text = trimSpace(text)
	return s.row(place, text, indexLineEnd(text) >= 0), nil
}
