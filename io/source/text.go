package source

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A textScanner makes a string of each line that is not blank.
type textScanner struct {
	in       *window
	out      []byte
	started  bool
	jsonLike bool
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
			s.started, s.jsonLike = true, isObject(line)
		}
		if s.out, err = appendText(s.out[:0], line); err != nil {
			return brokenRow(place, line, err), nil
		}
		return Row{Place: place, JSON: s.out}, nil
	}
}

func (s *textScanner) notes() []string {
	if !s.jsonLike {
		return nil
	}
	return []string{fmt.Sprintf("%s starts with a JSON object, but is read as plain text, each line as it stands. "+
		"To read its fields, add --format jsonl.", Place{name: s.in.name})}
}

func isObject(text jsontext.Value) bool { return text.Kind() == '{' && text.IsValid() }
