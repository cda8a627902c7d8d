package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
)

// The lengths of a row's text, in bytes.
const promptBytes, essayBytes, documentBytes = 200, 950, 8000

const (
	promptLine = `{"id":%d,"city":"Zürich","prompt":"%s"}` + "\n"
	textLine   = `{"id":%d,"text":"%s"}` + "\n"
)

type (
	maker   func(path string, rows int) error
	content func(w io.Writer, rows int) error
)

var inputs = map[string]maker{
	"prompts.jsonl":   file(lines("", promptLine, promptBytes)),
	"essays.jsonl":    file(lines("", promptLine, essayBytes)),
	"texts.jsonl":     file(lines("", textLine, promptBytes)),
	"texts.csv":       file(lines("id,text\n", "%d,\"%s\"\n", promptBytes)),
	"texts.txt":       file(lines("", "%d %s\n", promptBytes)),
	"texts.json":      file(jsonArray),
	"texts.parquet":   file(parquetTable),
	"texts.jsonl.gz":  file(compressed(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil })),
	"texts.jsonl.zst": file(compressed(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) })),
	"documents":       folder(".md", document),
	"pictures":        folder(".png", picture),
}

// makeInput makes an input unless it is there, and returns its size.
func makeInput(dir, name string, rows int) (size int64, err error) {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, schemaFile), []byte(schema), 0o600), inputs[name](path, rows)); err != nil {
			return 0, err
		}
	}
	err = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}

var words = strings.Fields(`the a of and to in was it for with but not very we they had service delivery price quality
	staff order arrived late quickly friendly broken café refund packaging recommend again never excellent disappointing
	battery screen kitchen weekend manager waited minutes replacement instructions comfortable unexpectedly 2030 naïve`)

// prose returns sentences that differ for each row, and are the same on every run.
func prose(row, size int) string {
	random := rand.New(rand.NewPCG(uint64(row), 0))
	var text strings.Builder
	for text.Len() < size {
		text.WriteString("Then")
		for range 4 + random.IntN(12) {
			text.WriteByte(' ')
			text.WriteString(words[random.IntN(len(words))])
		}
		text.WriteString(". ")
	}
	return strings.TrimSpace(text.String())
}

func file(write content) maker {
	return func(path string, rows int) error {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		w := bufio.NewWriter(f)
		return errors.Join(write(w, rows), w.Flush(), f.Sync(), f.Close())
	}
}

func lines(head, format string, textBytes int) content {
	return func(w io.Writer, rows int) error {
		_, err := io.WriteString(w, head)
		for row := 0; row < rows && err == nil; row++ {
			_, err = fmt.Fprintf(w, format, row, prose(row, textBytes))
		}
		return err
	}
}

func jsonArray(w io.Writer, rows int) error {
	if err := lines("[\n", textLine+",", promptBytes)(w, rows-1); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, textLine+"]", rows-1, prose(rows-1, promptBytes))
	return err
}

func compressed(wrap func(io.Writer) (io.WriteCloser, error)) content {
	return func(w io.Writer, rows int) error {
		compressor, err := wrap(w)
		if err != nil {
			return err
		}
		return errors.Join(lines("", textLine, promptBytes)(compressor, rows), compressor.Close())
	}
}

func parquetTable(w io.Writer, rows int) error {
	type record struct {
		ID   int    `parquet:"id"`
		Text string `parquet:"text,snappy"`
	}
	table := parquet.NewGenericWriter[record](w)
	for row := range rows {
		if _, err := table.Write([]record{{row, prose(row, promptBytes)}}); err != nil {
			return err
		}
	}
	return table.Close()
}

func folder(extension string, write func(w io.Writer, row int) error) maker {
	return func(path string, rows int) error {
		err := os.Mkdir(path, 0o700)
		for row := 0; row < rows && err == nil; row++ {
			var data bytes.Buffer
			err = errors.Join(write(&data, row), os.WriteFile(filepath.Join(path, fmt.Sprint(row, extension)), data.Bytes(), 0o600))
		}
		return err
	}
}

func document(w io.Writer, row int) (err error) {
	const paragraphs = 16
	for at := 0; at < paragraphs && err == nil; at++ {
		_, err = fmt.Fprintf(w, "%s\n\n", prose(row*paragraphs+at, documentBytes/paragraphs))
	}
	return err
}

// picture writes 64 kB of noise, which no compression shrinks.
func picture(w io.Writer, row int) error {
	noise, random := image.NewGray(image.Rect(0, 0, 256, 256)), rand.NewPCG(uint64(row), 0)
	for at := range noise.Pix {
		noise.Pix[at] = byte(random.Uint64())
	}
	return (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(w, noise)
}
