package journal

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/batchllm/batchllm/io/record"
)

const (
	slotsPerPage = 1 << 12
	// smallestAnswer is less than any stored answer, so a smaller gap between two holds no other.
	smallestAnswer = int64(headSize + fixedItemSize + 30)
)

// An Index finds the place of an answer by its key, in under 44 bytes an item, none of them
// pointers. One goroutine changes it; another may read a slot that Marks shows to be settled.
type Index struct {
	pages []*[slotsPerPage]Slot
	count int
	// table is open-addressed, and holds slot numbers plus one.
	table []uint32
}

// A Slot is what is known of one key.
type Slot struct {
	key    record.Key
	offset int64
	size   uint32
	// Marks are the caller's own.
	Marks atomic.Uint32
}

// Key returns the slot's key.
func (s *Slot) Key() record.Key { return s.key }

// Place returns where the slot's answer is. It is zero if there is none.
func (s *Slot) Place() Place { return Place{s.offset, s.size} }

// Move points the slot at an answer.
func (s *Slot) Move(place Place) { s.offset, s.size = place.Offset, place.Size }

// Slot returns a slot by the number that Add gave it.
func (x *Index) Slot(number uint32) *Slot { return &x.pages[number/slotsPerPage][number%slotsPerPage] }

// Find returns a key's slot, or nil.
func (x *Index) Find(key record.Key) *Slot {
	if x.count == 0 {
		return nil
	}
	if held := *x.probe(key); held != 0 {
		return x.Slot(held - 1)
	}
	return nil
}

// Add returns a key's slot and its number, making an empty one if need be.
func (x *Index) Add(key record.Key) (*Slot, uint32) {
	if 4*x.count >= 3*len(x.table) {
		x.grow()
	}
	cell := x.probe(key)
	if *cell == 0 {
		if x.count%slotsPerPage == 0 {
			x.pages = append(x.pages, new([slotsPerPage]Slot))
		}
		x.Slot(uint32(x.count)).key = key
		x.count++
		*cell = uint32(x.count)
	}
	return x.Slot(*cell - 1), *cell - 1
}

// home needs no hash function, since a key is a hash already.
func (x *Index) home(key *record.Key) int {
	return int(binary.LittleEndian.Uint64(key[:]) & uint64(len(x.table)-1))
}

func (x *Index) probe(key record.Key) *uint32 {
	for at := x.home(&key); ; at = (at + 1) & (len(x.table) - 1) {
		if cell := &x.table[at]; *cell == 0 || x.Slot(*cell-1).key == key {
			return cell
		}
	}
}

func (x *Index) grow() {
	x.table = make([]uint32, max(64, 2*len(x.table)))
	for number := range uint32(x.count) {
		at := x.home(&x.Slot(number).key)
		for x.table[at] != 0 {
			at = (at + 1) & (len(x.table) - 1)
		}
		x.table[at] = number + 1
	}
}

// Spans returns the fewest stretches that hold the answers of the slots with a mark, and no others.
func (x *Index) Spans(mark uint32) []Span {
	var spans []Span
	for number := range uint32(x.count) {
		if slot := x.Slot(number); slot.size > 0 && slot.Marks.Load()&mark != 0 {
			spans = joinSpan(spans, Span{slot.offset, slot.offset + int64(slot.size)})
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	joined := spans[:0]
	for _, span := range spans {
		joined = joinSpan(joined, span)
	}
	return joined
}

func joinSpan(spans []Span, next Span) []Span {
	if last := len(spans) - 1; last >= 0 && next.From >= spans[last].From && next.From-spans[last].To < smallestAnswer {
		spans[last].To = max(spans[last].To, next.To)
		return spans
	}
	return append(spans, next)
}
