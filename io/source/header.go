package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/batchllm/batchllm/internal/human"
)

// startTable works out how a CSV or TSV file was saved, and reads up to the end of its header.
func (r *Reader) startTable(in *window, named format) error {
	s := &tableScanner{in: in, sep: ','}
	if named == formatTSV {
		s.sep = '\t'
	}
	r.scanner, r.info.Table = s, true
	headerLine, below, err := s.findLayout()
	if err != nil {
		return err
	}
	for {
		place, _, err := s.readRow()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case place.line < headerLine:
			continue
		}
		if r.info.Columns, err = s.nameColumns(below); err != nil {
			return place.wrap(err)
		}
		return nil
	}
}

// findLayout settles the separator, and returns the header's line and the first rows below it.
func (s *tableScanner) findLayout() (headerLine int, below sample, err error) {
	switch head := trimSpace(s.in.peek(lookAheadBytes)); {
	case bytes.HasPrefix(head, []byte(`{"`)), bytes.HasPrefix(head, []byte(`[{`)):
		return 0, nil, s.in.place().wrap(errors.New("this is JSON, not a table; add --format jsonl"))
	case bytes.HasPrefix(head, []byte(codeFence)):
		return 0, nil, s.in.place().wrap(errCodeFence)
	}
	declared := s.readSeparatorLine()
	usual := s.sep
	text := s.in.peek(lookAheadBytes)
	start := preview{text: text, whole: s.in.ended() && len(text) == len(s.in.data), place: s.in.place()}
	if !declared {
		s.sep = start.chooseSeparator(usual)
	}
	rows := start.sample(s.sep)
	at, err := start.findHeader(rows)
	if err != nil || len(rows) == 0 {
		return 0, nil, err
	}
	header, below := rows[at], rows[at+1:]
	if at > 0 {
		s.note(fmt.Sprintf("The header is taken to be line %d; the title above it (%q) is skipped.", header.line, rows[0].opening()))
	}
	switch {
	case len(header.words) == 1:
		if below.countOfWidth(1) < len(below) {
			s.note(fmt.Sprintf("The header names one column, so each line is read whole, with any %s in it.", s.sep.plural()))
		}
		s.sep = noSeparator
	case s.sep != usual:
		s.note(fmt.Sprintf("The table's cells are separated by %s.", s.sep.plural()))
	}
	return header.line, below, nil
}

// readSeparatorLine obeys the first line that Excel understands, as in "sep=;".
func (s *tableScanner) readSeparatorLine() bool {
	line, size, _ := cutLine(s.in.data, true)
	sep, ok := bytes.CutPrefix(bytes.ToLower(bytes.ReplaceAll(line, []byte(`"`), nil)), []byte("sep="))
	if !ok || len(sep) == 0 || sep[0] == ' ' || sep[0] > '~' || len(bytes.Trim(sep, string(sep[:1])+" ")) > 0 {
		return false
	}
	s.sep = separator(sep[0])
	s.in.advance(size, 1)
	return true
}

func (sep separator) plural() string {
	switch sep {
	case ',':
		return "commas"
	case ';':
		return "semicolons"
	case '\t':
		return "tabs"
	}
	return strconv.QuoteRune(rune(sep))
}

// nameColumns takes the row just read as the header. A column with no name is
// left out, unless it has values and stands before a named one, like the index that pandas writes.
func (s *tableScanner) nameColumns(below sample) ([]string, error) {
	if s.row.fault != nil {
		return nil, s.row.fault
	}
	var names []string
	columnOf := map[string]int{}
	s.spaced = len(s.row.cells) > 1 && s.row.isSpaced()
	for i, cell := range s.row.cells[:s.row.extent()] {
		name := trimName(string(cell.value(&s.scratch)))
		s.columns = append(s.columns, column{header: name})
		if name == "" {
			if !below.fills(i) {
				continue
			}
			name = "column_" + strconv.Itoa(i+1)
			s.note(fmt.Sprintf("Column %d has no name in the header, and is called %s.", i+1, name))
		}
		if first, taken := columnOf[name]; taken {
			return nil, fmt.Errorf("columns %d and %d of the header are both named %q; rename one, or add a header if there is none",
				first, i+1, human.Clip(name, 60))
		}
		key, err := appendText(nil, []byte(name))
		if err != nil {
			return nil, err
		}
		s.columns[i].key = append(key, ':')
		names, columnOf[name] = append(names, name), i+1
	}
	return names, nil
}
