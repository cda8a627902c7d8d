// Package record holds the types that every stage of a job shares: a row of
// input, the request made from it, the answer, and the line of output.
package record

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Row is one row of input as JSON: an object, or a string that is the prompt.
type Row []byte

// NewRow encodes a struct, map or string as a row.
func NewRow[T any](value T) (Row, error) {
	return json.Marshal(value, json.Deterministic(true))
}

// A Result is one line of output.
type Result struct {
	// Row is the row's place in the whole input, from 1.
	Row int
	// ID is the row's own id, digit for digit, or nil.
	ID jsontext.Value
	// Sample counts from 1 in a job that asks for samples, and is otherwise 0.
	Sample int
	// Chunk is nil unless the job splits its texts.
	Chunk *Chunk
	// Input is the row as the input has it. Beside a Chunk it lacks the whole text.
	Input jsontext.Value
	// Copy marks a repeat that shares an earlier line's answer. It has no usage or cost.
	Copy bool

	Answer
}

// A Chunk is one piece of a row's text.
type Chunk struct {
	// Number counts from 1 within the row.
	Number int
	// Start and End are offsets in Unicode code points: Python's text[start:end] is Text.
	Start, End int
	Text       string
}
