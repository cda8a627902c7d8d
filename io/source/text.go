package source

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A textScanner makes a string of each line that is not blank.
type textScanner struct {
	in      *window
	out     []byte
	started bool
	// resembles is what the first line looks like if not like a prompt, and format reads that.
	resembles, format string
}

func (s *textScanner) next() (Row, error) {
	for {
		place := s.in.place()
		line, size, err := s.in.peekLine()
		if err != nil {
			return Row{}, err
		}
		s.in.advance(size, 1)
		if line = trimMark(line); isBlank(line) {
			continue
		}
		if !s.started {
			s.started = true
			s.resembles, s.format = resemblance(line)
		}
		if s.out, err = appendText(s.out[:0], line); err != nil {
			return brokenRow(place, line, err), nil
		}
		return Row{Place: place, JSON: s.out}, nil
	}
}

func (s *textScanner) notes() []string {
	if s.format == "" {
		return nil
	}
	return []string{fmt.Sprintf("%s starts with %s, but is read as plain text, each line as it stands. "+
		"To read its fields, add --format %s.", Place{name: s.in.name}, s.resembles, s.format)}
}

// resemblance spots another format under the name .txt, which Excel gives to its tab-separated exports.
func resemblance(line []byte) (what, format string) {
	const header = "what looks like a table's header"
	if isObject(line) {
		return "a JSON object", "jsonl"
	}
	if bytes.ContainsRune(trimSpace(line), '\t') {
		return header, "tsv"
	}
	start := preview{text: line, whole: true}
	if rows := start.sample(start.chooseSeparator(',')); len(rows) > 0 && rows[0].isFamiliar() && !rows[0].spaced {
		return header, "csv"
	}
	return "", ""
}

func isObject(text jsontext.Value) bool { return text.Kind() == '{' && text.IsValid() }
