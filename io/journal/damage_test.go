package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
)

type placedFrame struct {
	Span
	data string
}

func framesOf(t testing.TB, data []byte) (frames []placedFrame, found scanned) {
	t.Helper()
	found, err := scan(bytes.NewReader(data), int64(len(data)), func(offset int64, f frame) error {
		frames = append(frames, placedFrame{Span{offset, offset + int64(len(f))}, string(f)})
		return nil
	})
	check(t, err)
	return frames, found
}

// untouched returns the frames that lie wholly outside a stretch.
func untouched(frames []placedFrame, from, to int) []placedFrame {
	return slices.DeleteFunc(slices.Clone(frames), func(f placedFrame) bool { return f.From < int64(to) && f.To > int64(from) })
}

// survive opens a damaged journal and appends to it. It must then hold the wanted frames, and the new one.
func survive(t *testing.T, dir, damage string, data []byte, want []placedFrame) {
	t.Helper()
	j, err := Open(plant(t, dir, data))
	if err != nil {
		t.Fatalf("%s: %v", damage, err)
	}
	defer j.Close()
	answers, gaps, end := 0, 0, int64(0)
	for _, f := range want {
		if f.From > end {
			gaps++
		}
		if end = f.To; frame(f.data).kind() == kindAnswer {
			answers++
		}
	}
	equal(t, damage+": answers and gaps", []int{j.History.Answers, len(readAll(t, j)), j.History.Damaged}, []int{answers, answers, gaps})

	var added Records
	say(&added, 7)
	offset, err := j.Append(&added)
	check(t, err)
	if len(want) == 0 {
		want = []placedFrame{{Span{0, offset}, string(versionRecord().data)}}
	}
	after := contents(t, dir)
	got, found := framesOf(t, after)
	equal(t, damage, got, append(want, placedFrame{Span{want[len(want)-1].To, int64(len(after))}, string(added.data)}))
	equal(t, damage+": gaps afterwards", found.damaged, gaps)
}

func TestCutAtEveryByte(t *testing.T) {
	whole, dir := sampleJournal(t), t.TempDir()
	frames, _ := framesOf(t, whole)
	for size := range len(whole) + 1 {
		survive(t, dir, fmt.Sprint("cut at ", size), whole[:size], untouched(frames, size, len(whole)))
	}
}

func TestAnyByteFlipped(t *testing.T) {
	whole, dir := sampleJournal(t), t.TempDir()
	frames, _ := framesOf(t, whole)
	for at := range whole {
		data := bytes.Clone(whole)
		data[at] ^= 1 << (at % 8)
		survive(t, dir, fmt.Sprint("flipped at ", at), data, untouched(frames, at, at+1))
	}
}

// A wrong length that passed for right would cost the records after it too.
func TestAnyValueInAHead(t *testing.T) {
	var r Records
	for n := range 4 {
		say(&r, n)
	}
	frames, _ := framesOf(t, r.data)
	for at := int(frames[1].From); at < int(frames[1].From)+headSize; at++ {
		for range 255 {
			r.data[at]++
			got, _ := framesOf(t, r.data)
			equal(t, fmt.Sprintf("byte %d as %#x", at, r.data[at]), got, untouched(frames, at, at+1))
		}
		r.data[at]++
	}
}

func TestZerosFromAPowerCut(t *testing.T) {
	whole, dir := sampleJournal(t), t.TempDir()
	frames, _ := framesOf(t, whole)
	for from := 0; from < len(whole); from += 13 {
		for _, to := range []int{min(from+200, len(whole)), len(whole) + 5000} {
			data := slices.Concat(whole[:from], make([]byte, to-from), whole[min(to, len(whole)):])
			want := slices.DeleteFunc(slices.Clone(frames), func(f placedFrame) bool { return string(data[f.From:f.To]) != f.data })
			survive(t, dir, fmt.Sprintf("zeros from %d to %d", from, to), data, want)
		}
	}
}

func TestRecordsLargerThanTheBuffer(t *testing.T) {
	r, dir := versionRecord(), t.TempDir()
	var texts []string
	for _, size := range []int{bufferSize - 300, 1, bufferSize, 3*bufferSize + 1, 1, 2 * bufferSize} {
		texts = append(texts, strings.Repeat(string(rune('a'+len(texts))), size))
		r.Answer(&sampleItem, here, &record.Answer{Text: texts[len(texts)-1]}, false)
	}
	var got []string
	for _, s := range readAll(t, view(t, plant(t, dir, r.data))) {
		got = append(got, s.answer.Text)
	}
	if !slices.Equal(got, texts) {
		t.Fatal("the texts did not come back as they were stored")
	}
	frames, _ := framesOf(t, r.data)
	for _, f := range frames {
		for _, at := range []int{int(f.From) + lengthAt, int(f.To) - 1} {
			survive(t, dir, fmt.Sprint("cut at ", at), r.data[:at], untouched(frames, at, len(r.data)))
			r.data[at] ^= 1
			survive(t, dir, fmt.Sprint("flipped at ", at), r.data, untouched(frames, at, at+1))
			r.data[at] ^= 1
		}
	}
}

func TestBytesOfAReplyAreNotTakenForARecord(t *testing.T) {
	var inner Records
	say(&inner, 1)
	r, dir := versionRecord(), t.TempDir()
	r.Answer(&sampleItem, here, &record.Answer{Text: string(inner.data), Model: "model-a"}, false)
	frames, _ := framesOf(t, r.data)
	survive(t, dir, "cut", r.data[:len(r.data)-1], frames[:1:1])
	r.data[len(r.data)-1] ^= 1
	survive(t, dir, "flipped", r.data, frames[:1:1])
}

type countingReader struct {
	io.ReaderAt
	calls, bytes int
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.calls, c.bytes = c.calls+1, c.bytes+len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestGarbageIsReadOnce(t *testing.T) {
	const size = 4 * bufferSize
	headOf := func(length uint32) []byte {
		head := beginFrame(nil, kindAnswer)
		binary.LittleEndian.PutUint32(head[lengthAt:], length)
		binary.LittleEndian.PutUint32(head[checkAt:], checksum(0, head[:checkAt]))
		return head
	}
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, pattern := range map[string][]byte{
		"noise": noise, "zeros": {0}, "marks": []byte(mark), "half marks": {mark[0]},
		"long heads": headOf(size / 2), "short heads": headOf(bufferSize - 2*headSize), "endless heads": headOf(1 << 31),
	} {
		data := append([]byte{0}, bytes.Repeat(pattern, size/len(pattern))...)
		reader := &countingReader{ReaderAt: bytes.NewReader(data)}
		found, err := scan(reader, int64(len(data)), func(int64, frame) error { return nil })
		check(t, err)
		if found.end != 0 || reader.bytes > len(data) || reader.calls > 10 {
			t.Errorf("%s: found %+v by reading %d of %d bytes in %d calls", name, found, reader.bytes, len(data), reader.calls)
		}
	}
}

func TestFileThatShrinksDuringAScan(t *testing.T) {
	r := versionRecord()
	end := int64(r.Len())
	r.Progress(make([]byte, 2*bufferSize))
	for _, left := range []int64{end, end + 5, end + headSize + 5} {
		found, err := scan(bytes.NewReader(r.data[:left]), int64(r.Len()), func(int64, frame) error { return nil })
		check(t, err)
		equal(t, "found", found, scanned{end: end})
	}
}

// FuzzRecords gives the scanner any bytes, and each decoder any payload.
func FuzzRecords(f *testing.F) {
	f.Add(sampleJournal(f))
	frames, _ := framesOf(f, sampleJournal(f))
	for _, sample := range frames {
		f.Add([]byte(sample.data[headSize:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frames, _ := framesOf(t, data)
		var end int64
		for _, got := range frames {
			if got.From < end || got.data != string(data[got.From:got.To]) || !frame(got.data).intact() {
				t.Fatalf("scan gave %+v after a record that ended at %d", got, end)
			}
			end = got.To
		}
		var history History
		for _, k := range []kind{kindVersion, kindStart, kindReserve, kindSettle, kindBatch, kindStep, kindOutput, kindEnd} {
			var r Records
			r.add(k, data)
			_ = history.replay(0, r.data) // most are refused, and none may panic
		}
		decodeSpans(data)
		var batch Records
		batch.add(kindBatch, data)
		_, _ = (&Journal{file: countedFile{counter: &countingReader{ReaderAt: bytes.NewReader(batch.data)}}}).Lines(new(Batch))

		var first, second record.Answer
		if decodeAnswer(data, nil, &first) != nil {
			return
		}
		var entry Entry
		entry.read(&packed.Reader{Rest: data})
		var again Records
		again.Answer(&entry.Item, entry.Origin, &first, entry.Interim)
		check(t, decodeAnswer(frame(again.data).payload(), nil, &second))
		equal(t, "text and failure", []any{second.Text, second.Error, second.Usage}, []any{first.Text, first.Error, first.Usage})
	})
}
