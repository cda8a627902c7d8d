package sink

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/batchllm/batchllm/io/record"
)

// Merged counts the lines of a merge.
type Merged struct{ OK, Truncated, Errors int }

// Merge streams the outputs of shards into one, in the order of their rows. The lines of one
// row keep their order. Shards and output must all be JSONL or all be matrices.
// The caller goes on to Commit or Discard the file.
func Merge(ctx context.Context, shards []string, into *File) (Merged, error) {
	if into.format != JSONL && into.format != NPY {
		return Merged{}, fmt.Errorf("merge joins JSONL or .npy shards into a file of the same format, and cannot write %s", into.format)
	}
	var queue shardQueue
	for _, path := range shards {
		s := &shard{path: path}
		defer s.close()
		if err := s.open(into.format); err != nil {
			return Merged{}, err
		}
		if err := s.advance(); err == nil {
			queue = append(queue, s)
		} else if !errors.Is(err, io.EOF) {
			return Merged{}, err
		}
	}
	heap.Init(&queue)
	return queue.drain(ctx, into)
}

// A shardQueue is a heap of the shards that have lines left, the lowest row first.
type shardQueue []*shard

func (q shardQueue) Len() int           { return len(q) }
func (q shardQueue) Less(i, j int) bool { return q[i].row < q[j].row }
func (q shardQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *shardQueue) Push(s any)        { *q = append(*q, s.(*shard)) }

func (q *shardQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (q *shardQueue) drain(ctx context.Context, into *File) (Merged, error) {
	var merged Merged
	var previous *shard
	previousRow := 0
	for q.Len() > 0 {
		if err := ctx.Err(); err != nil {
			return merged, err
		}
		s := (*q)[0]
		if s.row == previousRow && s != previous {
			return merged, fmt.Errorf("row %d is in both %s and %s; give each shard once, all from runs of the same input", s.row, previous.path, s.path)
		}
		previous, previousRow = s, s.row
		if err := copyLine(s, into); err != nil {
			return merged, err
		}
		merged.count(s.status)

		if err := s.advance(); errors.Is(err, io.EOF) {
			heap.Pop(q)
		} else if err != nil {
			return merged, err
		} else {
			heap.Fix(q, 0)
		}
	}
	return merged, nil
}

func (m *Merged) count(status record.Status) {
	switch status {
	case record.OK:
		m.OK++
	case record.Truncated:
		m.Truncated++
	default:
		m.Errors++
	}
}

func copyLine(from *shard, into *File) error {
	if matrix, ok := into.writer.(*matrixWriter); ok {
		return copyVector(from, matrix)
	}
	lines := into.writer.(*lineWriter)
	lines.pending = append(lines.pending, from.line...)
	return lines.flushIfFull()
}

// copyVector copies an index line and its vector, if it has one, which gets a new place.
func copyVector(from *shard, into *matrixWriter) error {
	rest := from.line
	if old := from.place; old.value != nil {
		place, room, err := into.addRow(from.row, from.shape.dimensions)
		if err != nil {
			return fmt.Errorf("%s: %w", from.path, err)
		}
		if err := from.readVector(room); err != nil {
			return err
		}
		into.index.pending = strconv.AppendInt(append(into.index.pending, rest[:old.end-len(old.value)]...), int64(place), 10)
		rest = rest[old.end:]
	}
	into.index.pending = append(into.index.pending, rest...)
	return into.flushIfFull()
}
