package runner

import (
	"math"
	"slices"
)

// hashes holds millions of short hashes, by their last byte. One list would leave
// a hole of its own size in the heap each time that it grew.
type hashes [math.MaxUint8 + 1][]uint64

func (h *hashes) add(hash uint64) { h[uint8(hash)] = append(h[uint8(hash)], hash) }

func (h *hashes) count() (all int) {
	for _, list := range h {
		all += len(list)
	}
	return all
}

// sort readies them for has, and drops the repeats.
func (h *hashes) sort() {
	for at, list := range h {
		slices.Sort(list)
		h[at] = slices.Compact(list)
	}
}

func (h *hashes) has(hash uint64) bool {
	_, found := slices.BinarySearch(h[uint8(hash)], hash)
	return found
}
