package sink

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/batchllm/batchllm/io/record"
)

const (
	// npyHeaderBytes has room for any shape, and aligns the data as NumPy asks.
	npyHeaderBytes = 128
	// npyMagic is the signature, version 1.0, and the length of the rest of the header.
	npyMagic   = "\x93NUMPY\x01\x00\x76\x00"
	npyLayout  = "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }"
	floatBytes = 4

	// matrixRowName is the index's name for a vector's place in the matrix, from 0.
	matrixRowName = "matrix_row"
)

type shape struct{ rows, dimensions int }

func (s shape) header() [npyHeaderBytes]byte {
	layout := fmt.Sprintf(npyLayout, s.rows, s.dimensions)
	return [npyHeaderBytes]byte(fmt.Appendf(nil, "%s%-*s\n", npyMagic, npyHeaderBytes-len(npyMagic)-1, layout))
}

// readShape reads a header, and reports whether it is one that this package writes.
func readShape(r io.Reader) (s shape, ok bool) {
	var header [npyHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return s, false
	}
	_, err := fmt.Sscanf(string(header[len(npyMagic):]), npyLayout, &s.rows, &s.dimensions)
	return s, err == nil && s.rows >= 0 && s.dimensions >= 0 && s.header() == header
}

// A matrixWriter writes the vectors as a matrix, and a line for every result in the index.
type matrixWriter struct {
	file           *draft
	shape          shape
	vectors, index buffer
	lines          jsonlEncoder
}

func newMatrixWriter(matrix, index *draft, o Options) *matrixWriter {
	header := shape{}.header()
	return &matrixWriter{
		file:    matrix,
		vectors: buffer{out: matrix, pending: header[:]},
		index:   buffer{out: index},
		lines:   jsonlEncoder{keep: o.KeepFields},
	}
}

func (w *matrixWriter) Write(result *record.Result) error {
	start := len(w.index.pending)
	line := appendHead(w.index.pending, result)
	if result.Status != record.Error {
		place, room, err := w.addRow(result.Row, len(result.Embedding))
		if err != nil {
			return err
		}
		for i, value := range result.Embedding {
			binary.LittleEndian.PutUint32(room[i*floatBytes:], math.Float32bits(value))
		}
		line = appendInt(line, `,"`+matrixRowName+`":`, place)
	}
	w.index.pending = endLine(w.lines.appendTail(line, result), start)
	return w.flushIfFull()
}

// addRow returns the place of a new row of the matrix, and the bytes to fill with its vector.
func (w *matrixWriter) addRow(inputRow, dimensions int) (place int, room []byte, err error) {
	if dimensions == 0 {
		return 0, nil, fmt.Errorf("row %d has no vector to put in the matrix", inputRow)
	}
	if w.shape.rows > 0 && dimensions != w.shape.dimensions {
		return 0, nil, fmt.Errorf("the vector of row %d has %d dimensions and those before it have %d, so they cannot share a matrix; "+
			"use one --model and --dimensions for every row, or --output-format jsonl", inputRow, dimensions, w.shape.dimensions)
	}
	w.shape = shape{w.shape.rows + 1, dimensions}
	start, size := len(w.vectors.pending), dimensions*floatBytes
	w.vectors.pending = slices.Grow(w.vectors.pending, size)[:start+size]
	return w.shape.rows - 1, w.vectors.pending[start:], nil
}

func (w *matrixWriter) flushIfFull() error {
	if !w.vectors.full() && !w.index.full() {
		return nil
	}
	return w.Flush()
}

// Flush writes the vectors, then the shape that counts them, then the lines that
// point at them, so that an unfinished pair can be loaded at any moment.
func (w *matrixWriter) Flush() error {
	if err := w.vectors.Flush(); err != nil {
		return err
	}
	if w.vectors.err = w.file.rewriteHead(w.shape.header()); w.vectors.err != nil {
		return w.vectors.err
	}
	return w.index.Flush()
}
