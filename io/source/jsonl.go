package source

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// newJSONScanner goes by the text, because JSON and JSONL often bear each other's extension.
func newJSONScanner(in *window, named format) scanner {
	if startsArray(in.peek(lookAheadBytes), named) {
		return &arrayScanner{in: in}
	}
	return &lineScanner{in: in}
}

// startsArray tells one array of rows from JSONL whose first line happens to start with a bracket.
func startsArray(head []byte, named format) bool {
	head = trimSpace(head)
	if !bytes.HasPrefix(head, []byte("[")) {
		return false
	}
	first, size, _ := cutLine(head, true)
	rest := trimSpace(head[size:])
	if isBlank(rest) {
		return true
	}
	if _, state := frameValue(first); state == frameWhole {
		return false
	}
	second, size, _ := cutLine(rest, true)
	after := trimSpace(rest[size:])
	goesOn := len(after) > 0 && (after[0] == ',' || after[0] == ']')
	return named == formatJSON || goesOn || !isObject(second)
}

// A lineScanner reads JSONL, and objects that run over several lines.
type lineScanner struct {
	jsonChecker
	in *window
	// searched is the offset up to which the end of an object was sought in vain.
	// Not searching there again keeps a file of broken lines linear.
	searched int64
}

func (s *lineScanner) next() (Row, error) {
	for {
		place := s.in.place()
		line, size, err := s.in.peekLine()
		if err != nil {
			return Row{}, err
		}
		text := trimSpace(trimMark(line))
		if isBlank(text) {
			s.in.advance(size, 1)
			continue
		}
		// An indented object nearly always starts with a line like this, which cannot be a row.
		if last := text[len(text)-1]; last != '{' {
			if value, ok := s.accept(place, text, false); ok {
				s.in.advance(size, 1)
				return Row{Place: place, JSON: value}, nil
			}
		}
		return s.unfinishedLine(place, line, size)
	}
}

// unfinishedLine reads on from a line that is not a row by itself.
func (s *lineScanner) unfinishedLine(place Place, line []byte, size int) (Row, error) {
	mark := len(line) - len(trimMark(line))
	indent := leadingSpace(line[mark:])
	start := mark + indent
	if line[start] == '{' && s.in.offset+int64(start) >= s.searched {
		length, state := s.in.frame(start)
		text := s.in.data[start : start+length]
		if state == frameWhole && start+length > size {
			if value, ok := s.accept(place, text, true); ok {
				s.in.skip(start + length)
				return Row{Place: place, JSON: value}, nil
			}
		}
		if state == frameFailed && isCutShort(text) {
			return Row{}, s.in.failure()
		}
		s.searched = s.in.offset + int64(start+length)
	}
	end := s.brokenExtent(size, indent)
	text := trimSpace(s.in.data[start:end])
	s.in.skip(end)
	return brokenJSON(place, text), nil
}

// brokenExtent takes in the indented lines under a broken one, and the brace
// that closes them, so that the pieces of one object never pass for rows.
func (s *lineScanner) brokenExtent(firstSize, indent int) int {
	for end := firstSize; ; {
		line, size, whole := cutLine(s.in.data[end:], s.in.ended())
		if !whole && s.in.more() {
			continue
		}
		text := trimSpace(line)
		switch {
		case !whole, len(text) == 0, end == firstSize && jsontext.Value(text).IsValid():
			return end
		case leadingSpace(line) > indent:
			end += size
		case end > firstSize && text[0] == '}':
			return end + leadingSpace(line) + 1
		default:
			return end
		}
	}
}
