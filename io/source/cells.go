package source

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/batchllm/batchllm/internal/human"
)

// maxColumns is the width of an Excel sheet. It bounds the memory for a row of nothing but separators.
const maxColumns = 16384

var (
	errStrayQuote = errors.New(`a cell's closing quote is missing or has text after it; ` +
		`put the whole cell in quotes, and write a quote inside it as ""`)
	errUnclosedQuote = errors.New(`a quote in this row is never closed; close it, or put the cell in quotes and write the quote as ""`)
	errTooManyCells  = fmt.Errorf("the row has more than %s cells; check the file's separator and line ends", human.Count(maxColumns))
)

// A cell is a slice of the input, without the quotes around it.
type cell struct {
	text   []byte
	quoted bool
}

// A tableRow is the cells of one line of CSV, or of several where a quoted cell holds line breaks.
type tableRow struct {
	cells []cell
	// size counts the row's bytes with its line end, and lines its line ends.
	size, lines int
	// fault is set if the row is malformed, and lost too if nothing shows where the next row starts.
	fault error
	lost  bool
}

// A separator splits cells.
type separator byte

// noSeparator reads each line as one cell.
const noSeparator separator = '\n'

// split parses the first row of data into row, and reports whether data held all of it.
// Unlike encoding/csv it knows CR line ends, copies nothing, and leaves the bound on a row's size to its caller.
func (sep separator) split(row *tableRow, data []byte, atEOF bool) bool {
	*row = tableRow{cells: row.cells[:0]}
	at := len(data) - len(trimMark(data))
	for lineEnd := -1; ; at++ {
		if at > lineEnd {
			lineEnd = endOfLine(data, at)
		}
		var found cell
		found, at = sep.cutCell(row, data, at, lineEnd)
		row.cells = append(row.cells, found)
		if len(row.cells) > maxColumns {
			row.fault, row.lost = errTooManyCells, true
		}
		if row.fault != nil || at == len(data) || data[at] == '\n' || data[at] == '\r' {
			break
		}
	}
	_, rest, whole := cutLine(data[at:], atEOF)
	row.size = at + rest
	row.lost = row.lost || row.fault != nil && (row.lines > 0 || bytes.Count(data[:row.size], []byte(`"`))%2 == 1)
	row.lines++
	return whole
}

func endOfLine(data []byte, at int) int {
	if end := indexLineEnd(data[at:]); end >= 0 {
		return at + end
	}
	return len(data)
}

// cutCell reads the cell at start, and returns the offset of what ends it.
func (sep separator) cutCell(row *tableRow, data []byte, start, lineEnd int) (found cell, end int) {
	open := skipBlanks(data, start)
	if open == len(data) || data[open] != '"' {
		end = sep.endOfBareCell(data, start, lineEnd)
		return cell{text: data[start:end]}, end
	}
	closing := closingQuote(data, open)
	if closing < 0 {
		row.fault, row.lost = errUnclosedQuote, true
		return cell{}, len(data)
	}
	end = skipBlanks(data, closing+1)
	if end < len(data) && data[end] != byte(sep) && data[end] != '\n' && data[end] != '\r' {
		// Where no comma forces quoting, a text that merely starts with a quotation is written as it is.
		if bare := sep.endOfBareCell(data, start, lineEnd); closing < bare && (sep == '\t' || sep == noSeparator) &&
			bytes.IndexByte([]byte(separators), data[end]) < 0 {
			return cell{text: data[start:bare]}, bare
		}
		row.fault = errStrayQuote
	}
	if closing > lineEnd {
		row.lines += countLines(data[open:closing])
	}
	return cell{text: data[open+1 : closing], quoted: true}, end
}

func (sep separator) endOfBareCell(data []byte, start, lineEnd int) int {
	if length := bytes.IndexByte(data[start:lineEnd], byte(sep)); length >= 0 {
		return start + length
	}
	return lineEnd
}

func skipBlanks(data []byte, at int) int {
	for at < len(data) && data[at] == ' ' {
		at++
	}
	return at
}

// closingQuote finds the first quote after open that is not doubled, or returns -1.
func closingQuote(data []byte, open int) int {
	for at := open + 1; ; at += 2 {
		skipped := bytes.IndexByte(data[at:], '"')
		if skipped < 0 {
			return -1
		}
		if at += skipped; at+1 == len(data) || data[at+1] != '"' {
			return at
		}
	}
}

// value undoes the quoting, in scratch if need be. A line break becomes LF,
// so that saving a file on another system does not change what is asked.
func (c cell) value(scratch *[]byte) []byte {
	if !c.quoted || bytes.IndexByte(c.text, '"') < 0 && bytes.IndexByte(c.text, '\r') < 0 {
		return c.text
	}
	plain := (*scratch)[:0]
	for at := 0; at < len(c.text); at++ {
		next := c.text[at]
		if next == '"' || next == '\r' && at+1 < len(c.text) && c.text[at+1] == '\n' {
			at++
		}
		if next == '\r' {
			next = '\n'
		}
		plain = append(plain, next)
	}
	*scratch = plain
	return plain
}

// extent counts the cells up to the last that is not blank.
func (row *tableRow) extent() int {
	count := len(row.cells)
	for count > 0 && isBlank(row.cells[count-1].text) {
		count--
	}
	return count
}

func (row *tableRow) isEmpty() bool { return row.fault == nil && row.extent() == 0 }
