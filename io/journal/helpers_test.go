package journal

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

var (
	noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	here = OriginOf("https://api.example.com/v1")
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func keyOf(n int) (key record.Key) {
	binary.LittleEndian.PutUint64(key[:], uint64(n)*0x9e3779b97f4a7c15)
	return key
}

// say adds an answer whose key follows from its text, a number.
func say(r *Records, n int) Place {
	return r.Answer(&Item{Key: keyOf(n)}, here, &record.Answer{Status: record.OK, Text: strconv.Itoa(n), Billed: true}, false)
}

func open(t testing.TB, dir string) *Journal {
	t.Helper()
	j, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

func view(t testing.TB, dir string) *Journal {
	t.Helper()
	j, err := View(dir)
	check(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

func reopen(t testing.TB, j *Journal) *Journal {
	t.Helper()
	check(t, j.Close())
	return open(t, j.dir)
}

// write appends what build adds, and returns its offset.
func write(t testing.TB, j *Journal, build func(*Records)) int64 {
	t.Helper()
	var records Records
	build(&records)
	offset, err := j.Append(&records)
	check(t, err)
	return offset
}

// store appends one answer, and returns the stretch that holds it.
func store(t testing.TB, j *Journal, n int) Span {
	t.Helper()
	return Span{write(t, j, func(r *Records) { say(r, n) }), j.Size()}
}

func plant(t testing.TB, dir string, data []byte) string {
	t.Helper()
	// os.WriteFile would empty the file first, which makes ext4 flush it on closing.
	file, err := os.OpenFile(filepath.Join(dir, journalName), os.O_WRONLY|os.O_CREATE, 0o600)
	check(t, err)
	_, err = file.Write(data)
	check(t, errors.Join(err, file.Truncate(int64(len(data))), file.Close()))
	return dir
}

func contents(t testing.TB, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, journalName))
	check(t, err)
	return data
}

// A stored is an answer as it was read back.
type stored struct {
	Entry
	answer record.Answer
}

func readAll(t testing.TB, j *Journal) (all []stored) {
	t.Helper()
	check(t, j.Entries(func(entry *Entry) { all = append(all, stored{Entry: *entry}) }))
	for at := range all {
		check(t, j.Reader().Answer(all[at].Place, &all[at].answer))
	}
	return all
}

// said lists the numbers that say stored, and checks that each is under its own key.
func said(t testing.TB, j *Journal) (numbers []int) {
	t.Helper()
	for _, s := range readAll(t, j) {
		n, err := strconv.Atoi(s.answer.Text)
		check(t, err)
		equal(t, "key", s.Key, keyOf(n))
		numbers = append(numbers, n)
	}
	return numbers
}
