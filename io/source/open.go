package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

type format int

const (
	formatJSONL format = iota
	formatJSON
	formatCSV
	formatTSV
	formatParquet
	formatText
)

// formatNamed knows the values of --format and the extensions, which are the same words.
func formatNamed(name string) (format, bool) {
	switch strings.ToLower(strings.TrimPrefix(name, ".")) {
	case "jsonl", "ndjson":
		return formatJSONL, true
	case "json":
		return formatJSON, true
	case "csv":
		return formatCSV, true
	case "tsv", "tab":
		return formatTSV, true
	case "parquet", "pq":
		return formatParquet, true
	case "text", "txt":
		return formatText, true
	}
	return formatJSONL, false
}

func chooseFormat(name, asked string) (format, error) {
	if asked != "" {
		chosen, ok := formatNamed(asked)
		if !ok {
			return 0, fmt.Errorf("unknown --format %q; use jsonl, json, csv, tsv, parquet or text", asked)
		}
		return chosen, nil
	}
	if compressionNamed(name) != uncompressed {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	chosen, ok := formatNamed(filepath.Ext(name))
	if !ok && kindOfFile(name) == textFile {
		return 0, errors.New("this is a document, not a file of rows; " +
			"give its folder to make each document a row, or add --format text to make each line one")
	}
	return chosen, nil
}

// Open reads a file, a named pipe or a folder.
func Open(path string, o Options) (*Reader, error) {
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		return openFolder(path, o)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, Place{name: path}.wrap(fmt.Errorf("cannot open the input: %w", withoutPath(err)))
	}
	reader, err := NewReader(file, path, o)
	if err != nil {
		file.Close()
		return nil, err
	}
	reader.closers = append([]func() error{file.Close}, reader.closers...)
	if stat, err := file.Stat(); err == nil && stat.Mode().IsRegular() {
		reader.info.Dir = filepath.Dir(path)
	}
	return reader, nil
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// NewReader reads a stream. Messages call it name, and the extension of name is heeded like a file's.
func NewReader(r io.Reader, name string, o Options) (*Reader, error) {
	chosen, err := chooseFormat(name, o.Format)
	if err != nil {
		return nil, Place{name: name}.wrap(err)
	}
	reader := &Reader{info: Info{Dir: "."}}
	if chosen == formatParquet {
		err = reader.startParquet(r, name, o.ScratchDir)
	} else {
		err = reader.startText(r, name, chosen, o.Encoding)
	}
	if err != nil {
		reader.Close()
		return nil, err
	}
	return reader, nil
}

func (r *Reader) startText(stream io.Reader, name string, chosen format, encoding string) error {
	in, err := r.openText(stream, name, encoding)
	if err != nil {
		return Place{name: name}.wrap(err)
	}
	switch chosen {
	case formatCSV, formatTSV:
		return r.startTable(in, chosen)
	case formatText:
		r.scanner = &textScanner{in: in}
	default:
		r.scanner = newJSONScanner(in, chosen)
	}
	return nil
}

// openText stacks the layers under every text format: decompression, decoding and a window.
func (r *Reader) openText(stream io.Reader, name, encoding string) (*window, error) {
	decoder, err := newDecoder(encoding)
	if err != nil {
		return nil, err
	}
	plain, err := r.decompress(buffered(stream), name)
	if err != nil {
		return nil, err
	}
	if err := refuseKnownBinary(peek(plain)); err != nil {
		return nil, err
	}
	in := &window{name: name, line: 1, source: decoder.reader(plain)}
	return in, refuseBinary(in.peek(sniffBytes))
}
