package cli

import (
	"bytes"
	"io"
	"os"

	"github.com/batchllm/batchllm/internal/compose"
	"github.com/batchllm/batchllm/io/source"
)

const (
	peekRows  = 100
	peekBytes = 4 << 20
)

// modelOfFirstRows returns the first model that the input's first rows name, or "".
// It reports no faults, since the job's own check will, with all their detail.
func (in *invocation) modelOfFirstRows() string {
	rows := in.openForPeek()
	if rows == nil {
		return ""
	}
	defer rows.Close()
	composer, err := compose.New(compose.Options{
		Kind: in.job.Kind, Template: in.job.Rows.Template, Field: in.job.Rows.Field, Table: rows.Info().Table,
	})
	if err != nil {
		return ""
	}
	for range peekRows {
		row, err := rows.Next()
		if err != nil {
			break
		}
		if model := composer.Read(row.JSON).Request.Model; model != "" {
			return model
		}
	}
	return ""
}

// openForPeek opens the start of the input without using it up. It returns nil where that cannot be done.
func (in *invocation) openForPeek() *source.Reader {
	input := &in.job.Input
	options := source.Options{Format: input.Format, Encoding: input.Encoding}
	var rows *source.Reader
	if input.Reader != nil {
		rows, _ = source.NewReader(startOf(&input.Reader), stdio, options)
	} else if info, err := os.Stat(input.Path); err == nil && info.Mode().IsRegular() {
		rows, _ = source.Open(input.Path, options)
	}
	return rows
}

// startOf returns the first bytes of a stream, and leaves them in it. A redirected file stays
// a file, so that the runner can still see whether the output would replace it.
func startOf(stream *io.Reader) io.Reader {
	if file, ok := (*stream).(*os.File); ok {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			return io.NewSectionReader(file, offset, peekBytes)
		}
	}
	start, err := io.ReadAll(io.LimitReader(*stream, peekBytes))
	if err == nil && len(start) < peekBytes {
		*stream = bytes.NewReader(start) // a terminal would wait for a second end of input
	} else {
		*stream = io.MultiReader(bytes.NewReader(start), *stream)
	}
	return bytes.NewReader(start)
}
