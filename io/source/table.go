package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/batchllm/batchllm/internal/human"
)

// A tableScanner makes an object of strings from each row of CSV or TSV.
type tableScanner struct {
	in      *window
	sep     separator
	columns []column
	// spaced is set when the header has a space after each separator.
	spaced bool

	row          tableRow
	out, scratch []byte

	layoutNotes                 []string
	repeatedHeaders, joinedRows tally
}

type column struct {
	header string
	// key is the quoted name and a colon, or nil for a column that is left out.
	key []byte
}

func (s *tableScanner) next() (Row, error) {
	for {
		place, text, err := s.readRow()
		if err != nil {
			return Row{}, err
		}
		if s.repeatsHeader() {
			s.repeatedHeaders.add(place)
			continue
		}
		if err := s.encode(); err != nil {
			return brokenRow(place, trimSpace(text), err), nil
		}
		if s.row.lines > 1 && s.looksLikeRows(text) {
			s.joinedRows.add(place)
		}
		return Row{Place: place, JSON: s.out}, nil
	}
}

// readRow splits the next row that is not empty into s.row.
func (s *tableScanner) readRow() (place Place, text []byte, err error) {
	for {
		place = s.in.place()
		whole := s.sep.split(&s.row, s.in.data, s.in.ended())
		text = s.in.data[:s.row.size]
		switch {
		case len(text) > MaxRowBytes && len(trimSpace(text[MaxRowBytes:])) > 0:
			return place, nil, s.tooLarge()
		case !whole && !s.in.more():
			return place, nil, s.in.failure()
		case !whole:
			continue
		case len(text) == 0:
			return place, nil, io.EOF
		case s.row.lost:
			return place, nil, place.wrap(s.row.fault)
		}
		s.in.advance(s.row.size, s.row.lines)
		if !s.row.isEmpty() {
			return place, text, nil
		}
	}
}

func (s *tableScanner) tooLarge() error {
	if errors.Is(s.row.fault, errUnclosedQuote) {
		return s.in.place().wrap(fmt.Errorf("a quote is never closed, or %w", errRowTooLarge))
	}
	return s.in.place().wrap(errRowTooLarge)
}

// repeatsHeader spots the header of a second file that was joined to the first.
func (s *tableScanner) repeatsHeader() bool {
	if s.row.fault != nil || len(s.columns) < 2 || s.row.extent() != len(s.columns) {
		return false
	}
	for i, column := range s.columns {
		if string(trimSpace(s.row.cells[i].text)) != column.header {
			return false
		}
	}
	return true
}

// looksLikeRows spots two stray quotes that happen to pair up: every line between them is as wide as the table.
func (s *tableScanner) looksLikeRows(text []byte) bool {
	sep := []byte{byte(s.sep), ' '}
	for len(text) > 0 {
		line, size, _ := cutLine(text, true)
		if bytes.Count(line, sep[:1])-bytes.Count(line, sep) != len(s.columns)-1 {
			return false
		}
		text = text[size:]
	}
	return len(s.columns) > 1
}

func (s *tableScanner) encode() (err error) {
	if err := s.checkShape(); err != nil {
		return err
	}
	spaced := s.spaced && s.row.isSpaced()
	s.out = append(s.out[:0], '{')
	for i, column := range s.columns {
		cell := s.row.cells[i]
		if column.key == nil {
			if !isBlank(cell.text) {
				return fmt.Errorf("column %d has a value but no name; give it one in the header", i+1)
			}
			continue
		}
		if spaced && i > 0 && !cell.quoted && len(cell.text) > 0 {
			cell.text = cell.text[1:]
		}
		if len(s.out) > 1 {
			s.out = append(s.out, ',')
		}
		if s.out, err = appendText(append(s.out, column.key...), cell.value(&s.scratch)); err != nil {
			return err
		}
	}
	s.out = append(s.out, '}')
	return nil
}

// checkShape refuses a ragged row, since nothing shows which of its cells have slipped.
func (s *tableScanner) checkShape() error {
	switch {
	case s.row.fault != nil:
		return s.row.fault
	case len(s.row.cells) < len(s.columns):
		return fmt.Errorf("the row has %s but the header has %d; add the missing ones, even if empty, or put a cell with a line break in quotes",
			human.Plural(len(s.row.cells), "cell"), len(s.columns))
	case s.row.extent() > len(s.columns):
		return fmt.Errorf("the row has %s but the header has %d; put a cell that holds %s in quotes, name the extra column, or delete a title above the header",
			human.Plural(s.row.extent(), "cell"), len(s.columns), s.sep.plural())
	}
	return nil
}

// isSpaced reports whether a space follows every separator.
func (row *tableRow) isSpaced() bool {
	bare := false
	for _, cell := range row.cells[1:] {
		if !cell.quoted && len(cell.text) > 0 {
			if cell.text[0] != ' ' {
				return false
			}
			bare = true
		}
	}
	return bare
}

func (s *tableScanner) note(sentence string) { s.layoutNotes = append(s.layoutNotes, sentence) }

func (s *tableScanner) notes() []string {
	notes := slices.Clone(s.layoutNotes)
	if s.repeatedHeaders.count > 0 {
		notes = append(notes, fmt.Sprintf("The header comes again and is skipped in %s.", s.repeatedHeaders))
	}
	if s.joinedRows.count > 0 {
		notes = append(notes, fmt.Sprintf("A quoted cell takes in lines that look like rows of their own in %s. "+
			`If its quotes are part of the text, put the cell in quotes and write them as "".`, s.joinedRows))
	}
	return notes
}
