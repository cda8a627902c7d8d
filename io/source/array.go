package source

import (
	"errors"
	"fmt"
)

var errArrayCutShort = errors.New("the file ends before the closing ] of its JSON array; it may be cut short, so export it again")

// An arrayScanner streams the elements of one JSON array.
type arrayScanner struct {
	jsonChecker
	in      *window
	started bool
}

func (s *arrayScanner) next() (Row, error) {
	if err := s.toElement(); err != nil {
		return Row{}, err
	}
	place := s.in.place()
	length, state := s.in.frame(0)
	text := s.in.data[:length]
	switch {
	case state == frameFailed && isCutShort(text):
		return Row{}, s.in.failure()
	case state == frameOpen && isCutShort(text):
		return Row{}, place.wrap(errArrayCutShort)
	case state != frameWhole:
		// With its brackets or quotes out of step, nothing shows where the next row starts.
		return Row{}, place.wrap(diagnose(place, s.in.data[:min(length+1, len(s.in.data))]))
	}
	lines := countLines(text)
	s.in.advance(length, lines)
	return s.row(place, text, lines > 0), nil
}

// toElement steps over the bracket or comma before an element.
func (s *arrayScanner) toElement() error {
	c, err := s.nextByte()
	if err != nil {
		return err
	}
	if c != ']' {
		if s.started && c != ',' {
			return s.in.place().wrap(fmt.Errorf("found %q where a comma or the closing ] should follow a row; mend the JSON here", s.in.data[:1]))
		}
		s.started = true
		s.in.advance(1, 0)
		if c, err = s.nextByte(); err != nil || c != ']' {
			return err
		}
	}
	s.in.advance(1, 0)
	return s.finish()
}

// nextByte skips white space and shows the byte after it.
func (s *arrayScanner) nextByte() (byte, error) {
	for {
		if space := leadingSpace(s.in.data); space < len(s.in.data) {
			s.in.skip(space)
			return s.in.data[0], nil
		}
		if s.in.ended() {
			return 0, s.in.place().wrap(errArrayCutShort)
		}
		if !s.in.more() {
			return 0, s.in.failure()
		}
	}
}

// finish returns io.EOF if nothing follows the array.
func (s *arrayScanner) finish() error {
	for {
		line, size, err := s.in.peekLine()
		if err != nil {
			return err
		}
		if !isBlank(line) {
			return s.in.place().wrap(errors.New("more text follows the end of the JSON array; keep all rows in one array, or one on each line"))
		}
		s.in.advance(size, 1)
	}
}
