package source

import (
	"bytes"
	"io"
)

const (
	readBytes = 64 << 10
	// lookAheadBytes is how much of a file may decide its layout.
	lookAheadBytes = 256 << 10
	// maxWindowBytes holds the largest row and what shows that it has ended.
	maxWindowBytes = MaxRowBytes + readBytes
)

// A window is the unread text of a stream. Scanners look at it, ask for more
// until it holds a whole row, and then advance past the row.
type window struct {
	name   string
	source io.Reader
	// data is the unread part of buffer. Slices of it are good until the next call of more.
	data, buffer []byte
	// line and offset are those of data's first byte.
	line   int
	offset int64
	// err is why there is no more; io.EOF at the proper end.
	err error
}

func (w *window) place() Place { return Place{name: w.name, line: w.line} }

// more at least doubles data where it can, so that a scanner may start over
// after each call and still be linear. It reports whether data grew.
func (w *window) more() bool {
	held := len(w.data)
	if w.err != nil || held == maxWindowBytes {
		return false
	}
	want := min(max(2*held, readBytes), maxWindowBytes)
	if want > len(w.buffer) {
		size := 2 * want
		if size > maxWindowBytes/4 {
			size = maxWindowBytes // One last step leaves less garbage than several.
		}
		w.buffer = make([]byte, size)
	}
	filled := copy(w.buffer, w.data)
	for filled < want && w.err == nil {
		var n int
		n, w.err = w.source.Read(w.buffer[filled:want])
		filled += n
	}
	w.data = w.buffer[:filled]
	return filled > held || w.ended()
}

// ended reports whether data is all that is left of a stream that ended properly.
func (w *window) ended() bool { return w.err == io.EOF } //nolint:errorlint // A wrapped EOF is a broken stream.

// failure explains why more failed before the row had ended.
func (w *window) failure() error {
	if w.err == nil || w.ended() {
		return w.place().wrap(errRowTooLarge)
	}
	last := w.place()
	last.line += countLines(w.data)
	return last.wrap(withoutPath(w.err))
}

func (w *window) peek(size int) []byte {
	for len(w.data) < size && w.more() {
	}
	return w.data[:min(size, len(w.data))]
}

func (w *window) advance(size, lines int) {
	w.data = w.data[size:]
	w.offset += int64(size)
	w.line += lines
}

// skip advances over text that may hold line ends.
func (w *window) skip(size int) { w.advance(size, countLines(w.data[:size])) }

// peekLine returns the next line and its size with the line end, or io.EOF.
func (w *window) peekLine() (line []byte, size int, err error) {
	for {
		line, size, whole := cutLine(w.data, w.ended())
		switch {
		case len(line) > MaxRowBytes:
			return nil, 0, w.place().wrap(errRowTooLarge)
		case whole && size == 0:
			return nil, 0, io.EOF
		case whole:
			return line, size, nil
		case !w.more():
			return nil, 0, w.failure()
		}
	}
}

// cutLine finds the first line, which ends in LF, CRLF, CR or the end of the input.
func cutLine(data []byte, atEOF bool) (line []byte, size int, whole bool) {
	end := indexLineEnd(data)
	switch {
	case end < 0:
		return data, len(data), atEOF
	case data[end] == '\n':
		return data[:end], end + 1, true
	case end+1 == len(data):
		return data[:end], end + 1, atEOF
	case data[end+1] == '\n':
		return data[:end], end + 2, true
	}
	return data[:end], end + 1, true
}

// indexLineEnd finds the first CR or LF. It goes block by block, or a file
// that has only one of them would be searched to its end for the other.
func indexLineEnd(data []byte) int {
	const blockBytes = 2048
	for start := 0; start < len(data); start += blockBytes {
		block := data[start:min(start+blockBytes, len(data))]
		lf := bytes.IndexByte(block, '\n')
		if lf >= 0 {
			block = block[:lf]
		}
		if cr := bytes.IndexByte(block, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return -1
}

func countLines(text []byte) int {
	lines := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(text, []byte("\r\n"))
	}
	return lines
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func leadingSpace(text []byte) int {
	count := 0
	for count < len(text) && isSpace(text[count]) {
		count++
	}
	return count
}

func trimSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text[leadingSpace(text):]
}

// trimMark drops the byte order mark that is left in the middle when files are joined.
func trimMark(line []byte) []byte { return bytes.TrimPrefix(line, []byte(byteOrderMark)) }

// isBlank also covers the Ctrl-Z that DOS tools put at the end of a file.
func isBlank(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || string(text) == "\x1a"
}
