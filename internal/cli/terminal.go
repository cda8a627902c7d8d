package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/batchllm/batchllm/internal/human"
)

// columnsOf returns a function that measures a terminal, or nil if w is not one.
func columnsOf(w io.Writer) func() int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return func() int {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
		return helpColumns
	}
}

// A screen keeps a model's text from steering the terminal. It must be given whole lines.
type screen struct{ terminal io.Writer }

func (s screen) Write(lines []byte) (int, error) {
	if _, err := s.terminal.Write(human.EscapeLines(lines)); err != nil {
		return 0, err
	}
	return len(lines), nil
}
