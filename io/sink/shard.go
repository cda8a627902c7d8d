package sink

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/batchllm/batchllm/io/record"
)

const (
	// shardBufferBytes is small, since a merge may read thousands of shards at once.
	shardBufferBytes = 32 << 10
	maxLineBytes     = 1 << 30
)

// A shard is a cursor on one of the outputs that are being merged.
type shard struct {
	path   string
	files  []*os.File
	lines  *bufio.Scanner
	fields splitter

	// vectors is nil unless the shard is a matrix.
	vectors     *bufio.Reader
	shape       shape
	vectorsRead int

	// These describe the current line.
	line       []byte
	lineNumber int
	row        int
	status     record.Status
	place      member
}

func (s *shard) open(format string) error {
	file, err := s.openFile(s.path)
	if err != nil {
		return err
	}
	var isMatrix bool
	s.shape, isMatrix = readShape(io.NewSectionReader(file, 0, npyHeaderBytes))
	switch {
	case isMatrix && format != NPY:
		return fmt.Errorf("%s is a matrix, so the merged file must be one too: end its name in .npy", s.path)
	case !isMatrix && format == NPY:
		return fmt.Errorf("%s is not a matrix that batchllm wrote; JSONL shards merge into a .jsonl file", s.path)
	case isMatrix:
		if err := s.openVectors(file); err != nil {
			return err
		}
		if file, err = s.openFile(s.path + indexSuffix); err != nil {
			return err
		}
	}
	s.lines = bufio.NewScanner(file)
	s.lines.Buffer(make([]byte, shardBufferBytes), maxLineBytes)
	s.lines.Split(scanLinesWithEnds)
	return nil
}

func (s *shard) openFile(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		s.files = append(s.files, file)
	}
	return file, err
}

func (s *shard) openVectors(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := info.Size() - npyHeaderBytes
	if float64(size) != float64(s.shape.rows)*float64(s.shape.dimensions)*floatBytes { // floats cannot overflow
		return fmt.Errorf("%s is not the size that its header says; run that shard again", s.path)
	}
	s.vectors = bufio.NewReaderSize(io.NewSectionReader(file, npyHeaderBytes, size), shardBufferBytes)
	return nil
}

func (s *shard) close() {
	for _, file := range s.files {
		file.Close()
	}
}

func scanLinesWithEnds(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
		return end, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// advance moves to the next line, and returns io.EOF after the last.
func (s *shard) advance() error {
	if !s.lines.Scan() {
		if err := s.lines.Err(); err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
		if s.vectorsRead != s.shape.rows {
			return s.mismatch()
		}
		return io.EOF
	}
	previousRow := s.row
	s.line = s.lines.Bytes()
	s.lineNumber++
	s.readHead()
	switch {
	case s.row < 1 || s.status == "":
		return s.fault("this is not a line of batchllm's JSONL output; shards in CSV or OpenAI's format cannot be merged, " +
			"so run each again with --output-format jsonl, which buys no answer twice")
	case !bytes.HasSuffix(s.line, []byte("\n")):
		return s.fault("the file is cut short; run that shard again")
	case s.row < previousRow:
		return s.fault("the rows are out of order; run that shard again")
	case s.vectors != nil && s.status != record.Error && s.place.value == nil:
		return s.mismatch()
	}
	return nil
}

// readHead reads no more of the line than a merge needs.
func (s *shard) readHead() {
	s.row, s.status, s.place = 0, "", member{}
	for m := range s.fields.each(s.line) {
		switch string(m.name) {
		case "row":
			s.row, _ = strconv.Atoi(string(m.value))
		case "status":
			s.status = record.Status(plainText(m.value))
			if s.vectors == nil || s.status == record.Error {
				return
			}
		case matrixRowName:
			s.place = m
			return
		}
	}
}

// readVector fills room with the current line's vector.
func (s *shard) readVector(room []byte) error {
	if place, err := strconv.Atoi(string(s.place.value)); err != nil || place != s.vectorsRead || place >= s.shape.rows {
		return s.mismatch()
	}
	s.vectorsRead++
	if _, err := io.ReadFull(s.vectors, room); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return nil
}

func (s *shard) fault(problem string) error {
	return fmt.Errorf("%s:%d: %s", s.files[len(s.files)-1].Name(), s.lineNumber, problem)
}

func (s *shard) mismatch() error {
	return fmt.Errorf("%s does not match its index, %s; run that shard again", s.path, s.path+indexSuffix)
}
