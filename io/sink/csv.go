package sink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

const (
	byteOrderMark = "\uFEFF" // without it, Excel reads a legacy code page
	takenPrefix   = "batchllm_"
	excelCellSize = 32767 // characters
)

// A csvEncoder writes a table that a spreadsheet opens safely.
type csvEncoder struct {
	header          []string
	inputs, outputs columns
	samples, chunks bool
	fields          splitter
	cells           []string

	// These count the rows that notes speaks of.
	withReasoning, withSurplus, withLongCell int
}

// columns gives the place of each of an object's fields among some neighbouring cells.
type columns map[string]int

func newCSVEncoder(o Options) *csvEncoder {
	e := &csvEncoder{inputs: columns{}, outputs: columns{}, samples: o.Samples, chunks: o.Chunks}
	isColumn := func(name string) bool { return slices.Contains(o.Columns, name) }
	for _, name := range o.Columns {
		if (o.KeepFields == nil || keeps(o.KeepFields, name, isColumn)) && e.inputs.add(name) {
			e.header = append(e.header, name)
		}
	}
	if o.Samples {
		e.addResultColumns("sample")
	}
	if o.Chunks {
		e.addResultColumns("chunk", "start", "end", "text")
	}
	for _, name := range o.OutputFields {
		if e.outputs.add(name) {
			e.addResultColumns(name)
		}
	}
	if o.Kind == record.Embed {
		e.addResultColumns("embedding")
	} else if len(e.outputs) == 0 {
		e.addResultColumns("output")
	}
	e.addResultColumns("status", "error")
	return e
}

func (c columns) add(name string) (isNew bool) {
	if _, repeated := c[name]; repeated {
		return false
	}
	c[name] = len(c)
	return true
}

func (e *csvEncoder) addResultColumns(names ...string) {
	for _, name := range names {
		for slices.ContainsFunc(e.header, func(taken string) bool { return strings.EqualFold(taken, name) }) {
			name = takenPrefix + name
		}
		e.header = append(e.header, name)
	}
}

func (e *csvEncoder) appendHeader(dst []byte) []byte {
	return appendRecord(append(dst, byteOrderMark...), e.header)
}

func (e *csvEncoder) appendLine(dst []byte, result *record.Result) ([]byte, error) {
	e.cells = e.cells[:0]
	e.spread(result.Input, e.inputs)
	if at, ok := e.inputs[promptField]; ok && result.Input.Kind() == '"' && !isBrokenText(result) {
		e.cells[at] = plainText(result.Input)
	}
	if e.samples {
		e.cells = append(e.cells, strconv.Itoa(result.Sample))
	}
	if chunk := result.Chunk; e.chunks && chunk != nil {
		e.cells = append(e.cells, strconv.Itoa(chunk.Number), strconv.Itoa(chunk.Start), strconv.Itoa(chunk.End), chunk.Text)
	} else if e.chunks {
		e.cells = append(e.cells, "", "", "", "")
	}
	e.addAnswer(result)

	if result.Reasoning != "" {
		e.withReasoning++
	}
	if slices.ContainsFunc(e.cells, tooLongForExcel) {
		e.withLongCell++
	}
	return appendRecord(dst, e.cells), nil
}

// spread adds a cell for each column, and reports whether the object had a field with no column.
func (e *csvEncoder) spread(object jsontext.Value, into columns) (surplus bool) {
	first := len(e.cells)
	e.cells = append(e.cells, make([]string, len(into))...)
	for m := range e.fields.each(object) {
		if at, ok := into[string(m.name)]; ok {
			e.cells[first+at] = plainText(m.value)
		} else {
			surplus = true
		}
	}
	return surplus
}

// addAnswer adds the output, status and error. A reply that cannot fill a schema's columns is kept in the last.
func (e *csvEncoder) addAnswer(result *record.Result) {
	problem := describe(result.Error)
	if isBrokenText(result) {
		problem += "\nRow: " + plainText(result.Input)
	}
	switch {
	case len(e.outputs) == 0:
		e.cells = append(e.cells, wholeReply(result))
	case result.Value.Kind() == '{':
		if e.spread(appendCompact(nil, "", result.Value), e.outputs) || hasExtras(result) {
			e.withSurplus++
		}
	default:
		e.spread(nil, e.outputs)
		if reply := wholeReply(result); reply != "" {
			problem = strings.TrimPrefix(problem+"\nReply: "+reply, "\n")
		}
	}
	e.cells = append(e.cells, string(result.Status), problem)
}

// isBrokenText reports whether the input is the raw start of a row that could not be split into fields.
func isBrokenText(result *record.Result) bool {
	return result.Error != nil && result.Error.Kind == record.InvalidRow && result.Input.Kind() == '"'
}

func hasExtras(result *record.Result) bool {
	return len(result.ToolCalls)+len(result.Logprobs)+len(result.Choices) > 0
}

// wholeReply is the reply's text, or a JSON object where the reply is more than text.
func wholeReply(result *record.Result) string {
	switch {
	case hasExtras(result):
		object := appendExtras(appendOutput(nil, result), result)
		return "{" + string(object[len(","):]) + "}"
	case len(result.Embedding) > 0:
		return string(appendVector(nil, result.Embedding))
	case len(result.Value) > 0:
		return plainText(appendCompact(nil, "", result.Value))
	default:
		return result.Text
	}
}

func describe(failure *record.Failure) string {
	switch {
	case failure == nil:
		return ""
	case failure.HTTPStatus != 0:
		return fmt.Sprintf("%s (HTTP %d): %s", failure.Kind, failure.HTTPStatus, failure.Message)
	default:
		return fmt.Sprintf("%s: %s", failure.Kind, failure.Message)
	}
}

func tooLongForExcel(cell string) bool {
	return len(cell) > excelCellSize && utf8.RuneCountInString(cell) > excelCellSize
}

func (e *csvEncoder) notes() []string {
	var notes []string
	note := func(rows int, format string) {
		if rows > 0 {
			notes = append(notes, fmt.Sprintf(format, human.Plural(rows, "row")))
		}
	}
	const cure = " --output-format jsonl writes every part of an answer."
	note(e.withReasoning, "The CSV has no column for the model's reasoning, which %s had."+cure)
	note(e.withSurplus, "The CSV has columns only for the schema's own fields, and %s had more."+cure)
	note(e.withLongCell, "Excel holds 32,767 characters in a cell, and %s had a longer one. The CSV has it whole, but Excel will not show it properly.")
	return notes
}

// appendRecord quotes cells itself, since encoding/csv rewrites the line breaks inside them when it ends records with CRLF.
func appendRecord(dst []byte, cells []string) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !utf8.ValidString(cell) {
			cell = strings.ToValidUTF8(cell, "\uFFFD")
		}
		if couldBeFormula(cell) {
			cell = "'" + cell
		}
		// Spreadsheets may split at semicolons and tabs too.
		if strings.ContainsAny(cell, "\",;\t\r\n") {
			dst = append(append(append(dst, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"')
		} else {
			dst = append(dst, cell...)
		}
	}
	return append(dst, "\r\n"...)
}

func couldBeFormula(cell string) bool {
	if strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r") {
		return true
	}
	// Importers drop leading blanks and invisible characters, and fold full-width signs.
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	return strings.ContainsRune("=+-@＝＋－＠", first) && !isNumber(visible)
}

// isNumber accepts either locale's separators, an exponent and a percent sign: -1,234.5, -0,5, -1e-3, -5%.
func isNumber(text string) bool {
	text = strings.TrimSuffix(strings.TrimRight(text, " "), "%")
	if strings.Trim(text, "0123456789+-.,eE") != "" {
		return false
	}
	_, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	return err == nil
}
