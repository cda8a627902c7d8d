package source

import "bytes"

// maxDepth leaves room for the levels that a request or a line of output wraps around a row.
const maxDepth = 2000

type frameState int

const (
	frameWhole   frameState = iota
	frameOpen               // The text ended first.
	frameBroken             // The value cannot go on from here.
	frameTooDeep            // It is nested past maxDepth.
	frameFailed             // The window could not take in the rest.
)

// frame finds the end of the JSON value at start, reading as much as that takes.
func (w *window) frame(start int) (length int, state frameState) {
	for {
		length, state = frameValue(w.data[start:])
		switch {
		case length > MaxRowBytes:
			return MaxRowBytes, frameFailed
		case state != frameOpen || w.ended():
			return length, state
		case !w.more():
			return length, frameFailed
		}
	}
}

// frameValue finds where a JSON value ends by its quotes and brackets alone.
// Unlike a parser, it also finds the end of a value that holds a mistake.
func frameValue(text []byte) (length int, state frameState) {
	depth, previous := 0, byte(',')
	for at := 0; at < len(text); at++ {
		c := text[at]
		switch c {
		case ' ', '\t', '\n', '\r', ',':
			if depth == 0 {
				return endOfLiteral(at)
			}
			if c != ',' {
				continue
			}
		case '"':
			if at, state = endOfString(text, at); state != frameWhole {
				return at, state
			}
			if depth == 0 {
				return at + 1, frameWhole
			}
		case '{', '[':
			if previous != ',' && previous != ':' && previous != '[' {
				return at, frameBroken
			}
			if depth++; depth > maxDepth {
				return at, frameTooDeep
			}
		case '}', ']':
			if depth == 0 {
				return endOfLiteral(at)
			}
			if depth--; depth == 0 {
				return at + 1, frameWhole
			}
		}
		previous = c
	}
	return len(text), frameOpen
}

func endOfLiteral(at int) (int, frameState) {
	if at == 0 {
		return 0, frameBroken
	}
	return at, frameWhole
}

// endOfString finds the closing quote, which has to be on the same line as the opening one.
func endOfString(text []byte, open int) (int, frameState) {
	for at := open + 1; ; at++ {
		piece := text[at:]
		quote := bytes.IndexByte(piece, '"')
		if quote >= 0 {
			piece = piece[:quote]
		}
		if end := indexLineEnd(piece); end >= 0 {
			return at + end, frameBroken
		}
		if quote < 0 {
			return len(text), frameOpen
		}
		at += quote
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at, frameWhole
		}
	}
}

// isTooDeep costs two quick counts for all but rows with thousands of brackets.
func isTooDeep(text []byte) bool {
	if len(text) <= maxDepth || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxDepth {
		return false
	}
	_, state := frameValue(text)
	return state == frameTooDeep
}
