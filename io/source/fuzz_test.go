package source

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every target also has drain's checks: no panic, and each row valid JSON on one line.

func compacted(t *testing.T, values []string) []string {
	t.Helper()
	var out []string
	for _, text := range values {
		value := jsontext.Value(text)
		if err := value.Compact(); err != nil {
			t.Fatalf("%q is no row: %v", text, err)
		}
		out = append(out, string(value))
	}
	return out
}

// A valid array gives the elements that the JSON library finds, and so do those elements when indented.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`[{"a":"\"]"},"b",1,[{}]]`, "{\n \"a\": NaN\n}\n\"\\ud83d\"\r", "[\r\n{\"a\":\n[1]}]", `{'a':1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readString(t, "x.json", text)
		got := readString(t, "x.jsonl", text)
		var elements []jsontext.Value
		if json.Unmarshal([]byte(text), &elements) != nil || elements == nil || len(text) > maxDepth {
			return
		}
		var want, objects []string
		for _, element := range elements {
			want = append(want, string(element))
			if element.Kind() == '{' && element.Indent() == nil {
				objects = append(objects, string(element))
			}
		}
		if !slices.Equal(compacted(t, got.events), compacted(t, want)) {
			t.Errorf("got %q, want %q", got.events, want)
		}
		if got := readString(t, "x.jsonl", strings.Join(objects, "\n")); !slices.Equal(compacted(t, got.events), compacted(t, objects)) {
			t.Errorf("got %q, want %q", got.events, objects)
		}
	})
}

// Whatever one line holds, the rows around it are read.
func FuzzJSONLine(f *testing.F) {
	for _, seed := range []string{`{"a":[`, `{"a":"\ud83d`, `[`, "\xef\xbb\xbf {"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		const good = `{"prompt":"fine"}`
		events := readString(t, "x.jsonl", good+"\n"+line+"\n"+good+"\n"+good).events
		if len(events) < 3 || events[0] != good || !slices.Equal(events[len(events)-2:], []string{good, good}) {
			t.Errorf("got %q", events)
		}
	})
}

// Any bytes can be read as a table, and cells written by encoding/csv come back as they were.
func FuzzTable(f *testing.F) {
	f.Add("Title\n\nsep=;\na;\"b\"\"\r\n\";\n1;2", "x", byte(0))
	f.Add("a,b\n\"1", " \"y\", ", byte(2))
	f.Fuzz(func(t *testing.T, first, second string, choice byte) {
		readString(t, "x.csv", first)
		if both := first + "x" + second; !utf8.ValidString(both) || strings.ContainsFunc(both, func(r rune) bool { return r < '\t' || r >= '\r' && r < ' ' }) {
			return
		}
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma, writer.UseCRLF = rune(separators[choice%4]), choice&4 != 0
		if err := writer.WriteAll([][]string{{"id", "a", "b"}, {"1", first, second}}); err != nil {
			t.Fatal(err)
		}
		events := readStream(t, "x.csv", &file, Options{}).events
		var row map[string]string
		if len(events) != 1 || json.Unmarshal([]byte(events[0]), &row) != nil || row["a"] != first || row["b"] != second {
			t.Errorf("got %q", events)
		}
	})
}

// Nothing is replaced: a row holds U+FFFD only if the input spells it.
func FuzzText(f *testing.F) {
	f.Add("a\r\n\nb\xe9\r", byte(0))
	f.Add(utf16Of("é\n😀"), byte(1))
	f.Fuzz(func(t *testing.T, text string, choice byte) {
		o := Options{Encoding: []string{"", "utf-8", "utf-16be", "windows-1252", "shift_jis"}[choice%5]}
		got := readStream(t, "x.txt", strings.NewReader(text), o)
		spelled := strings.Contains(text, replacement) || strings.Contains(text, "\xfd\xff") || strings.Contains(text, "\xff\xfd")
		if !spelled && strings.Contains(strings.Join(got.events, ""), replacement) {
			t.Errorf("got %q", got.events)
		}
	})
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"nested-snappy", "nested-zstd-v2", "numbers", "times", "int96", "duckdb"} {
		f.Add(fixtureBytes(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		readStream(t, "x.parquet", bytes.NewReader(data), Options{})
	})
}
