package source

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

func utf16Of(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func compress(t testing.TB, extension, text string) string {
	t.Helper()
	var packed bytes.Buffer
	var writer io.WriteCloser = gzip.NewWriter(&packed)
	if extension == ".zst" {
		writer, _ = zstd.NewWriter(&packed)
	}
	_, err := io.WriteString(writer, text)
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestEncodings(t *testing.T) {
	tests := []struct {
		name, encoding, text string
		want                 []string
	}{
		{"UTF-16", "", utf16Of("é😀\r\n\ufffd"), []string{`"é😀"`, `"` + replacement + `"`}},
		{"UTF-16 big-endian", "", "\xfe\xff\x00a", []string{`"a"`}},
		{"half a pair in UTF-16", "", utf16Of("a\n") + "\x3d\xd8b\x00", []string{`"a"`, "x.txt:2! …not valid"}},
		{"half a unit in UTF-16", "", utf16Of("a") + "b", []string{"x.txt:1! …not valid"}},
		{"UTF-16 with no mark", "", utf16Of("hello")[2:], []string{"stop! x.txt: …--encoding utf-16le"}},
		{"UTF-16 by name", "utf-16le", utf16Of("hello")[2:], []string{`"hello"`}},
		{"UTF-32", "", "\xff\xfe\x00\x00a\x00\x00\x00b\x00\x00\x00", []string{"stop! x.txt: …UTF-32"}},
		{"code page", "windows-1252", "caf\xe9 \x80", []string{`"café €"`}},
		{"multibyte code page", "Shift_JIS", "\x93\xfa\x96\x7b", []string{`"日本"`}},
		{"a mark beats the option", "latin1", "\ufeffé", []string{`"é"`}},
		{"not in the code page", "shift_jis", "a\n\x93\n", []string{`"a"`, "x.txt:2! …not valid"}},
		{"not UTF-8 by name", "utf-8", "caf\xe9", []string{"x.txt:1! …not valid"}},
		{"not UTF-8 after its mark", "", "\ufeff\ufffd\ncaf\xe9", []string{`"` + replacement + `"`, "x.txt:2! …not valid"}},
		{"unknown name", "klingon", "a", []string{"stop! x.txt: …unknown --encoding"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			o := Options{Encoding: tt.encoding}
			readStream(t, "x.txt", strings.NewReader(tt.text), o).expect(t, tt.want...)
			readStream(t, "x.txt", iotest.OneByteReader(strings.NewReader(tt.text)), o).expect(t, tt.want...)
		})
	}
}

func TestBinaryFilesAreNamed(t *testing.T) {
	for head, cause := range map[string]string{
		"PK\x03\x04\x14":                       ".xlsx",
		"\xd0\xcf\x11\xe0\xa1":                 ".xls ",
		"PAR1\x15\x04":                         "--format parquet",
		"%PDF-1.7":                             "PDF",
		"\x89PNG\r\n":                          "--image",
		"\x80\x04\x95\x01\x02\x03\x04":         "binary data",
		strings.Repeat("a", 257) + "ustar\x00": "tar archive",
	} {
		for _, name := range []string{"x.xlsx", "x.csv", "x.txt"} {
			readString(t, name, head).expect(t, "stop! "+name+": …"+cause)
		}
	}
}

func TestCompressed(t *testing.T) {
	for _, extension := range []string{".gz", ".zst"} {
		readString(t, "X.CSV"+strings.ToUpper(extension), compress(t, extension, utf16Of("a;b\n1;2\n"))).expect(t, `{"a":"1","b":"2"}`)
		readString(t, "a pipe", compress(t, extension, "\"a\"\n")+compress(t, extension, "\"b\"\n")).expect(t, `"a"`, `"b"`)
		readString(t, "x.jsonl"+extension, `"a"`).expect(t, "stop! …take "+extension+" off")
	}
}

func TestArchiveCutAnywhereIsAnError(t *testing.T) {
	for _, extension := range []string{".gz", ".zst"} {
		first := compress(t, extension, "\"a\"\n\"b\"\n")
		whole := first + compress(t, extension, "\"c\"\n")
		for _, name := range []string{"x.jsonl", "x.csv", "x.txt"} {
			for size := range len(whole) {
				events := readString(t, name+extension, whole[:size]).events
				if size != len(first) && (len(events) == 0 || !strings.HasPrefix(events[len(events)-1], "stop! ")) {
					t.Errorf("%s cut to %d of %d bytes gave %q", name+extension, size, len(whole), events)
				}
			}
		}
	}
}

// endless repeats a text for ever, and counts the bytes that were taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	letters := strings.Repeat("a", 4096)
	tests := []struct {
		name, start, filler string
		want                []string
	}{
		{"line.jsonl", "\"a\"\n{\"p\":\"", letters, []string{`"a"`, "stop! line.jsonl:2: …64 MB"}},
		{"indented.json", "{\n\"p\": [\n", `"` + letters + "\",\n", []string{"stop! indented.json:1: …64 MB"}},
		{"array.json", "[\"a\",\n\"", letters, []string{`"a"`, "stop! array.json:2: …64 MB"}},
		{"quoted.csv", "a,b\n1,\"", letters + "\n", []string{"stop! quoted.csv:2: …never closed, or the row is larger"}},
		{"x.txt.gz", compress(t, ".gz", "a\n"), compress(t, ".gz", strings.Repeat(letters, 256)), []string{`"a"`, "stop! x.txt.gz:2: …64 MB"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			rest := &endless{text: tt.filler}
			readStream(t, tt.name, io.MultiReader(strings.NewReader(tt.start), rest), Options{}).expect(t, tt.want...)
			if rest.taken > MaxRowBytes+1<<20 {
				t.Errorf("read %d bytes before refusing", rest.taken)
			}
		})
	}
}

func TestRowOfExactlyTheLimit(t *testing.T) {
	row := func(size int) io.Reader {
		letters := &endless{text: strings.Repeat("a", 4096)}
		return io.MultiReader(strings.NewReader(`"`), io.LimitReader(letters, int64(size-2)), strings.NewReader("\"\r\n"))
	}
	reader, err := NewReader(io.MultiReader(row(MaxRowBytes), row(MaxRowBytes+1)), "x.jsonl", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := reader.Next(); err != nil || len(got.JSON) != MaxRowBytes {
		t.Errorf("the largest row gave %d bytes, %v", len(got.JSON), err)
	}
	if _, err := reader.Next(); !errors.Is(err, errRowTooLarge) {
		t.Errorf("one byte more gave %v", err)
	}
}

// The window is refilled in the middle of a row, at each of its bytes in turn.
func TestRowsAcrossRefills(t *testing.T) {
	tests := []struct{ name, before, after, want string }{
		{"x.jsonl", `"`, "\"\r\n{\r\n\"a\":\"\\\"\"}\r\n", `{"a":"\""}`},
		{"x.json", `["`, "\",\r\n{\"a\":\"\\\"\"}\r\n]", `{"a":"\""}`},
		{"x.csv", "a,b\r\n1,", "\r\n\"\"\"\r\n\" ,\"\"\r\n", `{"a":"\"\n","b":""}`},
	}
	for _, tt := range tests {
		for shift := range len(tt.after) {
			got := readString(t, tt.name, tt.before+strings.Repeat("a", lookAheadBytes-len(tt.before)-shift)+tt.after)
			wantPlace := map[bool]string{true: ":3", false: ":2"}[got.info.Table]
			if len(got.events) != 2 || got.events[1] != tt.want || got.places[1] != tt.name+wantPlace {
				t.Errorf("%s, shifted by %d: got %.50q at %v", tt.name, shift, got.events, got.places)
			}
		}
	}
}
