package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

func TestReaderInAnyOrder(t *testing.T) {
	const count = 5000
	j := open(t, t.TempDir())
	var places []Place
	start := write(t, j, func(r *Records) {
		for n := range count {
			places = append(places, say(r, n))
		}
	})
	counter := &countingReader{ReaderAt: j.file}
	j.file = countedFile{j.file, counter}
	random := rand.New(rand.NewPCG(1, 2))
	shuffled := random.Perm(count)
	for _, tt := range []struct {
		name      string
		order     func(int) int
		mostCalls int
	}{
		{"in order", func(i int) int { return i }, 20},
		{"as concurrent requests end", func(i int) int { return i ^ 7 }, 200},
		{"backwards", func(i int) int { return count - 1 - i }, count},
		{"shuffled", func(i int) int { return shuffled[i] }, count},
	} {
		reader := j.Reader()
		counter.calls = 0
		for i := range count {
			n := tt.order(i)
			var answer record.Answer
			check(t, reader.Answer(Place{start + places[n].Offset, places[n].Size}, &answer))
			equal(t, tt.name, answer.Text, fmt.Sprint(n))
		}
		if counter.calls > tt.mostCalls {
			t.Errorf("%s: %d reads for %d answers", tt.name, counter.calls, count)
		}
	}
}

type countedFile struct {
	storage
	counter *countingReader
}

func (c countedFile) ReadAt(p []byte, offset int64) (int, error) { return c.counter.ReadAt(p, offset) }

func TestReaderRefusesAnswersDamagedSinceOpening(t *testing.T) {
	j := open(t, t.TempDir())
	first, second := store(t, j, 1), store(t, j, 2)
	_, err := j.file.WriteAt([]byte("x"), first.To-1)
	check(t, errors.Join(err, j.file.Truncate(second.To-1)))
	for _, span := range []Span{first, second, {0, first.From}} {
		if err := j.Reader().Answer(Place{span.From, uint32(span.To - span.From)}, new(record.Answer)); err == nil {
			t.Errorf("%v gave an answer", span)
		}
	}
}

// BenchmarkAnswers stores, scans and fetches 1,000 answers at a time.
func BenchmarkAnswers(b *testing.B) {
	for name, answer := range map[string]*record.Answer{
		"chat":   {Status: record.OK, Text: strings.Repeat("word ", 40), Model: "model-a"},
		"vector": {Status: record.OK, Embedding: make([]float32, 1536), Model: "model-a"},
	} {
		j := open(b, b.TempDir())
		places, start := make([]Place, 1000), j.Size()
		var r Records
		run := func(step string, do func()) {
			do()
			b.Run(step+"/"+name, func(b *testing.B) {
				b.SetBytes(j.Size())
				b.ReportAllocs()
				for b.Loop() {
					do()
				}
			})
		}
		run("append", func() {
			j.size.Store(start)
			for at := range places {
				r.Reset()
				places[at] = r.Answer(&sampleItem, here, answer, false)
				var err error
				places[at].Offset, err = j.Append(&r)
				check(b, err)
			}
		})
		run("scan", func() { check(b, j.Entries(func(*Entry) {})) })
		run("fetch", func() {
			reader, got := j.Reader(), new(record.Answer)
			for _, place := range places {
				if err := reader.Answer(place, got); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
