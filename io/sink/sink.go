// Package sink writes a job's results, in the order given, as JSONL, CSV, the
// lines of OpenAI's Batch API, or a NumPy matrix with its index.
//
// A File grows under the name OUT.partial and takes OUT's place only on
// Commit, so OUT is never half written. Memory does not grow with the output.
package sink

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/io/record"
)

// The formats.
const (
	JSONL  = "jsonl"
	CSV    = "csv"
	OpenAI = "openai"
	NPY    = "npy"
)

// Options say what to write.
type Options struct {
	// Format is one of the formats. Empty means that the path's extension decides.
	Format string
	Kind   record.Kind
	// KeepFields narrows the copy of the input to these top-level fields. A name with no
	// exact match is matched in any case. Nil keeps all, and an empty list none.
	KeepFields []string

	// The rest shape a CSV's header. Columns are the input's, in order, and
	// OutputFields are the top-level fields of the answers' schema.
	Columns, OutputFields []string
	Samples, Chunks       bool
}

// A Writer takes results from one goroutine, and never keeps them.
// Once it has failed to write, it fails for good.
type Writer interface {
	Write(*record.Result) error
	Flush() error
}

var errMatrixNeedsFile = errors.New("a .npy matrix is written with an index beside it, so it needs a file: use -o vectors.npy")

// Format returns the format in which path will be written. The path of a stream is "" or "-".
func Format(path, format string, kind record.Kind) (string, error) {
	if folder, name := filepath.Split(path); folder != "" && name == "" {
		return "", errFolder(path)
	}
	extension := strings.ToLower(filepath.Ext(path))
	if cure := cureForExtension(extension); cure != "" {
		return "", fmt.Errorf("%s: batchllm does not write %s files; %s", path, extension, cure)
	}
	format = strings.ToLower(format)
	if format == "" {
		format = JSONL
		if extension == ".csv" || extension == ".npy" {
			format = extension[1:]
		}
	}
	switch {
	case !slices.Contains([]string{JSONL, CSV, OpenAI, NPY}, format):
		return "", fmt.Errorf("--output-format %q is not one of jsonl, csv, openai and npy", format)
	case format == NPY && kind != record.Embed:
		return "", errors.New("a .npy file holds vectors, which only `batchllm embed` makes; write answers to a .jsonl or .csv file")
	case format == NPY && (path == "" || path == "-"):
		return "", errMatrixNeedsFile
	}
	return format, nil
}

// cureForExtension is empty unless the extension promises a kind of file that no format is.
func cureForExtension(extension string) string {
	switch extension {
	case ".xlsx", ".xls", ".ods", ".tsv":
		return "name a .csv file, which every spreadsheet opens"
	case ".parquet", ".arrow", ".feather":
		return "name a .jsonl file, which pandas, Polars and DuckDB read"
	case ".gz", ".zst", ".bz2", ".xz", ".zip":
		return "name a .jsonl or .csv file, and compress it afterwards"
	case ".npz":
		return "name a .npy file"
	default:
		return ""
	}
}

// NewWriter writes any format but npy to a stream.
func NewWriter(w io.Writer, o Options) (Writer, error) {
	format, err := Format("", o.Format, o.Kind)
	if err != nil {
		return nil, err
	}
	return newLineWriter(w, format, o), nil
}

// Notes returns whole sentences, for the user, on what the format could not hold of the results so far.
func Notes(w Writer) []string {
	switch w := w.(type) {
	case *File:
		return Notes(w.writer)
	case *lineWriter:
		if table, ok := w.encoder.(*csvEncoder); ok {
			return table.notes()
		}
	}
	return nil
}
