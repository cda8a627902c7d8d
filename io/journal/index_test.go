package journal

import (
	"flag"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/batchllm/batchllm/io/record"
)

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		check(t, seed.Value.Set("1"))
	}
	rapid.Check(t, property)
}

func TestIndexIsAMap(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		var index Index
		numbers := map[record.Key]uint32{}
		for range rapid.IntRange(0, 400).Draw(t, "steps") {
			// Few homes, the table's last among them, so that probes are long and wrap around.
			key := record.Key{0: rapid.SampledFrom([]byte{0, 1, 0x7f, 0xff}).Draw(t, "home"), 15: rapid.Byte().Draw(t, "rest")}
			want, known := numbers[key]
			if found := index.Find(key); (found != nil) != known || known && found != index.Slot(want) {
				t.Fatalf("Find(%x) = %v; known: %v", key, found, known)
			}
			if !known {
				want = uint32(len(numbers))
				numbers[key] = want
			}
			if slot, number := index.Add(key); number != want || slot != index.Slot(want) || slot.Key() != key {
				t.Fatalf("Add(%x) gives slot %d with key %x, want slot %d", key, number, slot.Key(), want)
			}
		}
	})
}

func TestLargeIndexIsSmallAndItsSlotsStayPut(t *testing.T) {
	const count = 3<<15 + 1 // its table has just grown
	var index Index
	first, _ := index.Add(keyOf(0))
	for n := range count {
		slot, _ := index.Add(keyOf(n))
		slot.Move(Place{int64(n) << 20, uint32(n)})
	}
	for n := range count {
		if got, want := index.Find(keyOf(n)).Place(), (Place{int64(n) << 20, uint32(n)}); got != want {
			t.Fatalf("key %d is at %v, want %v", n, got, want)
		}
	}
	if first != index.Find(keyOf(0)) {
		t.Error("the first slot has moved")
	}
	if size := len(index.pages)*int(unsafe.Sizeof(*index.pages[0])) + 4*len(index.table); size > 44*count {
		t.Errorf("%d bytes an item", size/count)
	}
}

func TestSpansHoldTheMarkedAnswersAndNoOthers(t *testing.T) {
	const wanted, other = 1, 2
	checkSeeded(t, func(t *rapid.T) {
		r := versionRecord()
		var places []Place
		for range rapid.IntRange(1, 30).Draw(t, "answers") {
			places = append(places, r.Answer(new(Item), here, &record.Answer{AnsweredAt: noon}, false))
			r.Settle(0, 1)
		}
		var index Index
		marked := map[Place]bool{}
		// Slots may share an answer, or have none.
		for n, place := range rapid.SliceOf(rapid.SampledFrom(append(places, Place{}))).Draw(t, "slots") {
			slot, _ := index.Add(keyOf(n))
			slot.Move(place)
			slot.Marks.Store(rapid.SampledFrom([]uint32{wanted, other, wanted | other}).Draw(t, "marks"))
			marked[place] = marked[place] || slot.Marks.Load()&wanted != 0
		}
		var want []Span
		for at, place := range places {
			if end := place.Offset + int64(place.Size); marked[place] && at > 0 && marked[places[at-1]] {
				want[len(want)-1].To = end
			} else if marked[place] {
				want = append(want, Span{place.Offset, end})
			}
		}
		var list Records
		list.Reuse(index.Spans(wanted))
		if got := decodeSpans(frame(list.data).payload()); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkIndex(b *testing.B) {
	for name, count := range map[string]int{"thousand": 1e3, "million": 1e6} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var index Index
				for n := range count {
					index.Add(keyOf(n))
				}
			}
		})
	}
}
