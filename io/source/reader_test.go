package source

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/batchllm/batchllm/io/record"
)

// A reading is all that came out of a Reader.
type reading struct {
	// events has a good row's JSON, "PLACE! problem" for a broken one, and "stop! error" for a fatal error.
	events []string
	places []string
	notes  string
	info   Info
}

// drain reads to the end, and checks what is promised of every row.
func drain(t testing.TB, reader *Reader, err error) reading {
	t.Helper()
	if err != nil {
		return reading{events: []string{"stop! " + err.Error()}}
	}
	defer reader.Close()
	got := reading{info: reader.Info()}
	for {
		row, err := reader.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				got.events = append(got.events, "stop! "+err.Error())
			}
			got.notes = strings.Join(reader.Notes(), "\n")
			return got
		}
		if !row.JSON.IsValid() || indexLineEnd(row.JSON) >= 0 || row.Number != len(got.events)+1 {
			t.Fatalf("row %d came as number %d with JSON %.200q", len(got.events)+1, row.Number, row.JSON)
		}
		event := string(row.JSON)
		if row.Problem != nil {
			event = row.Place.String() + "! " + row.Problem.Error()
		}
		got.events, got.places = append(got.events, event), append(got.places, row.Place.String())
	}
}

func readStream(t testing.TB, name string, stream io.Reader, o Options) reading {
	t.Helper()
	reader, err := NewReader(stream, name, o)
	return drain(t, reader, err)
}

func readString(t testing.TB, name, text string) reading {
	t.Helper()
	return readStream(t, name, strings.NewReader(text), Options{})
}

func readPath(t testing.TB, path string, o Options) reading {
	t.Helper()
	reader, err := Open(path, o)
	return drain(t, reader, err)
}

// expect compares rows exactly. For a message, want is its start, then "…", then a part of the rest.
func (r reading) expect(t testing.TB, want ...string) {
	t.Helper()
	matches := func(got, want string) bool {
		start, part, isMessage := strings.Cut(want, "…")
		return got == want || isMessage && strings.HasPrefix(got, start) && strings.Contains(got, part)
	}
	if !slices.EqualFunc(r.events, want, matches) {
		t.Errorf("got\n%.2000s\nwant\n%.2000s", strings.Join(r.events, "\n"), strings.Join(want, "\n"))
	}
}

func (r reading) expectNote(t testing.TB, part string) {
	t.Helper()
	if !strings.Contains(r.notes, part) || part == "" && r.notes != "" {
		t.Errorf("notes = %q, want %q", r.notes, part)
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFormatChoice(t *testing.T) {
	const text = "\"a\"\n\"b\"\n"
	jsonl, table, lines := []string{`"a"`, `"b"`}, []string{`{"a":"b"}`}, []string{`"\"a\""`, `"\"b\""`}
	tests := []struct {
		name, format string
		want         []string
	}{
		{"standard input", "", jsonl},
		{"/dev/fd/63", "", jsonl},
		{"out.jsonl.partial", "", jsonl},
		{"DATA.CSV", "", table},
		{"x.Tsv", "", table},
		{"x.TXT", "", lines},
		{"x.txt", "CSV", table},
		{"x.md", "text", lines},
		{"x.md", "", []string{"stop! x.md: …give its folder"}},
		{"x.csv", "xml", []string{"stop! x.csv: …use jsonl, json"}},
	}
	for _, tt := range tests {
		t.Run(tt.name+" "+tt.format, func(t *testing.T) {
			readStream(t, tt.name, strings.NewReader(text), Options{Format: tt.format}).expect(t, tt.want...)
		})
	}
}

func TestOpenFile(t *testing.T) {
	dir := writeFiles(t, map[string]string{"in.csv": "id,prompt\n1,a\n"})
	got := readPath(t, filepath.Join(dir, "in.csv"), Options{})
	got.expect(t, `{"id":"1","prompt":"a"}`)
	if !got.info.Table || got.info.Dir != dir || !slices.Equal(got.info.Columns, []string{"id", "prompt"}) {
		t.Errorf("Info = %+v", got.info)
	}
	if _, err := Open(filepath.Join(dir, "none.csv"), Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestEmptyInputHasNoRows(t *testing.T) {
	for _, name := range []string{"x.jsonl", "x.json", "x.csv", "x.txt"} {
		for _, text := range []string{"", byteOrderMark, " \r\n\n"} {
			readString(t, name, text).expect(t)
		}
	}
}

func TestReadErrorIsNeverTheEnd(t *testing.T) {
	for name, start := range map[string]string{"x.jsonl": "{\n", "x.json": "[", "x.csv": "a,b\n1,", "x.txt": "half a li"} {
		for _, cause := range []error{io.ErrUnexpectedEOF, errors.Join(io.EOF)} {
			stream := io.MultiReader(strings.NewReader(start), iotest.ErrReader(cause))
			readStream(t, name, stream, Options{}).expect(t, "stop! "+name+"…EOF")
		}
	}
}

func TestPlainText(t *testing.T) {
	got := readString(t, "x.txt", "\ufeff007\r\n\r\n  say \"hi\"\t\rcaf\xe9\n{\"a\":1}\n\x1a")
	got.expect(t, `"007"`, `"  say \"hi\"\t"`, "x.txt:4! …--encoding", `"{\"a\":1}"`)
	got.expectNote(t, "")
	readString(t, "x.txt", `{"prompt":"a"}`).expectNote(t, "--format jsonl")
	readString(t, "x.txt", utf16Of("sku\treview\r\n1\tgood\r\n")).expectNote(t, "--format tsv")
	readString(t, "x.txt", "id;prompt\n1;a\n").expectNote(t, "--format csv")
	readString(t, "x.txt", "Given an image, text, or a sound, name it.\n").expectNote(t, "")
}

func TestFromRows(t *testing.T) {
	rows := func(yield func(record.Row, error) bool) {
		for _, row := range []string{"{\n \"n\": 1.0\n}\n", `{"a":`, "", `"b"`} {
			if !yield(record.Row(row), nil) {
				return
			}
		}
		yield(nil, io.EOF)
	}
	drain(t, FromRows(rows), nil).expect(t,
		`{"n":1.0}`, "input row 2! …ends too soon", "input row 3! …empty", `"b"`, "stop! input row 5: EOF")
}

func TestCloseStopsAnIterator(t *testing.T) {
	stopped := false
	reader := FromRows(func(yield func(record.Row, error) bool) {
		stopped = !yield(record.Row(`"a"`), nil)
	})
	if _, err := reader.Next(); err != nil {
		t.Fatal(err)
	}
	if err := reader.Close(); err != nil || !stopped {
		t.Errorf("Close = %v, and stopped = %v", err, stopped)
	}
}
