package runner

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/batchllm/batchllm/io/source"
)

// randomRows keeps the rows with the lowest hashes: the same ones each time, and
// a subset of those that a larger trial would choose.
type randomRows struct {
	want   int
	chosen []rankedRow
	// cutoff is the rank that a row must beat, once enough have been seen.
	cutoff uint64
}

type rankedRow struct {
	rank uint64
	row  source.Row
}

func (r *randomRows) offer(row source.Row) {
	if r.want == 0 {
		return
	}
	sum := sha256.Sum256(row.JSON)
	rank := binary.BigEndian.Uint64(sum[:])
	if r.cutoff > 0 && rank >= r.cutoff {
		return
	}
	row.JSON = bytes.Clone(row.JSON)
	if r.chosen = append(r.chosen, rankedRow{rank, row}); len(r.chosen)/2 >= r.want {
		r.trim()
	}
}

func (r *randomRows) trim() {
	if len(r.chosen) > r.want {
		slices.SortStableFunc(r.chosen, func(a, b rankedRow) int { return cmp.Compare(a.rank, b.rank) })
		r.chosen = slices.Delete(r.chosen, r.want, len(r.chosen))
		r.cutoff = r.chosen[r.want-1].rank
	}
}

func (r *randomRows) inOrder() []source.Row {
	r.trim()
	rows := make([]source.Row, len(r.chosen))
	for at, chosen := range r.chosen {
		rows[at] = chosen.row
	}
	slices.SortFunc(rows, func(a, b source.Row) int { return a.Number - b.Number })
	return rows
}
