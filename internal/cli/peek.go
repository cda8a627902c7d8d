package cli

import (
	"bufio"
	"bytes"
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
		buffered := bufio.NewReaderSize(input.Reader, peekBytes)
		input.Reader = buffered
		start, _ := buffered.Peek(peekBytes)
		rows, _ = source.NewReader(bytes.NewReader(bytes.Clone(start)), stdio, options)
	} else if info, err := os.Stat(input.Path); err == nil && info.Mode().IsRegular() {
		rows, _ = source.Open(input.Path, options)
	}
	return rows
}
