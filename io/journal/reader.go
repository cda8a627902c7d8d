package journal

import (
	"fmt"
	"slices"

	"github.com/batchllm/batchllm/io/record"
)

// readAhead is the least that a Reader takes at once while answers are wanted in about their stored order.
const readAhead = 64 << 10

// A Reader fetches answers by their places. It is for one goroutine.
type Reader struct {
	journal *Journal
	// window holds the bytes from windowAt on, and single an answer that lay elsewhere.
	window, single []byte
	windowAt       int64
	// previous is the offset of the last answer read, or 0.
	previous int64
	vector   []float32
}

// Reader returns a new reader of the journal.
func (j *Journal) Reader() *Reader { return &Reader{journal: j} }

// Answer reads the answer at a place. Its slices are valid until the next call.
func (r *Reader) Answer(place Place, answer *record.Answer) error {
	f, err := r.fetch(place.Offset, int64(place.Size))
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.journal.path(), err)
	}
	if !f.intact() || f.kind() != kindAnswer {
		return fmt.Errorf("%s was damaged during the run, at byte %d", r.journal.path(), place.Offset)
	}
	err = decodeAnswer(f.payload(), r.vector, answer)
	if answer.Embedding != nil {
		r.vector = answer.Embedding
	}
	return err
}

func (r *Reader) fetch(offset, size int64) (_ frame, err error) {
	following := r.previous > 0 && offset > r.previous && offset-r.previous < readAhead
	r.previous = offset
	if at := offset - r.windowAt; at >= 0 && at+size <= int64(len(r.window)) {
		return r.window[at : at+size], nil
	}
	if !following {
		r.single, err = r.fill(r.single, offset, size)
		return r.single, err
	}
	r.windowAt = offset
	if r.window, err = r.fill(r.window, offset, max(size, min(readAhead, r.journal.Size()-offset))); err != nil {
		return nil, err
	}
	return r.window[:size], nil
}

func (r *Reader) fill(buffer []byte, offset, size int64) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	read, err := r.journal.file.ReadAt(buffer, offset)
	return buffer[:read], err
}
