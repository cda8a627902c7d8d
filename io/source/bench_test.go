package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// BenchmarkRead reports MB/s of uncompressed input, for short prompts and for long documents.
func BenchmarkRead(b *testing.B) {
	const sentence = "The café's review, in short: quick service and fair prices. "
	for _, size := range []struct {
		name            string
		sentences, rows int
	}{{"short", 3, 20000}, {"long", 500, 200}} {
		text := strings.Repeat(sentence, size.sentences)
		lines := func(format string) string {
			var all strings.Builder
			for id := range size.rows {
				fmt.Fprintf(&all, format, id, text)
			}
			return all.String()
		}
		run := func(name string, plainBytes int, open func() (*Reader, error)) {
			b.Run(name+"/"+size.name, func(b *testing.B) { benchmarkReader(b, plainBytes, size.rows, open) })
		}
		stream := func(name, data string, plainBytes int) {
			run(name, plainBytes, func() (*Reader, error) { return NewReader(strings.NewReader(data), name, Options{}) })
		}
		plain := func(name, data string) { stream(name, data, len(data)) }

		jsonl := lines(`{"id":%d,"prompt":"%s"}` + "\n")
		plain("lines.jsonl", jsonl)
		plain("array.json", "["+lines(`{"id":%d,"prompt":"%s"},`)+"]")
		plain("indented.json", lines("{\n  \"id\": %d,\n  \"prompt\": \"%s\"\n}\n"))
		plain("table.csv", "id,prompt\n"+lines("%d,\"%s\"\n"))
		plain("table.tsv", "id\tprompt\n"+lines("%d\t%s\n"))
		plain("lines.txt", lines("%d %s\n"))
		plain("utf16.txt", utf16Of(lines("%d %s\n")))
		stream("lines.jsonl.gz", compress(b, ".gz", jsonl), len(jsonl))
		stream("lines.jsonl.zst", compress(b, ".zst", jsonl), len(jsonl))
		file := parquetOf(b, text, size.rows)
		run("table.parquet", len(jsonl), func() (*Reader, error) { return Open(file, Options{}) })
	}
}

func BenchmarkFolder(b *testing.B) {
	const files, fileBytes = 500, 8 << 10
	dir := b.TempDir()
	for i := range files {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".md")), bytes.Repeat([]byte("a word.\n"), fileBytes/8), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	benchmarkReader(b, files*fileBytes, files, func() (*Reader, error) { return Open(dir, Options{}) })
}

func parquetOf(b *testing.B, text string, count int) string {
	type row struct {
		ID     int    `parquet:"id"`
		Prompt string `parquet:"prompt,snappy,plain"`
	}
	rows := make([]row, count)
	for id := range rows {
		rows[id] = row{id, text}
	}
	path := filepath.Join(b.TempDir(), "table.parquet")
	if err := parquet.WriteFile(path, rows); err != nil {
		b.Fatal(err)
	}
	return path
}

func benchmarkReader(b *testing.B, plainBytes, rows int, open func() (*Reader, error)) {
	b.SetBytes(int64(plainBytes))
	b.ReportAllocs()
	for b.Loop() {
		reader, err := open()
		if err != nil {
			b.Fatal(err)
		}
		for range rows {
			if row, err := reader.Next(); err != nil || row.Problem != nil {
				b.Fatal(err, row.Problem)
			}
		}
		if _, err := reader.Next(); !errors.Is(err, io.EOF) {
			b.Fatalf("after the last row: %v", err)
		}
		reader.Close()
	}
}
