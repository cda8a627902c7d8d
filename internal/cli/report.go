package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/batchllm/batchllm/internal/report"
)

func (in *invocation) report(_ context.Context, args []string) error {
	out, status, err := in.inspect(args)
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := report.Write(&page, out, status); err != nil {
		return err
	}
	if in.output == stdio {
		return in.print(page.String())
	}
	path := cmp.Or(in.output, out+reportSuffix)
	if err := checkReplaceable(path, out); err != nil {
		return err
	}
	// The page quotes rows, so it is as private as the state that it comes from.
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	in.say("Wrote " + path)
	return nil
}

// checkReplaceable allows a new file, an empty one or an earlier report, and never the job's output.
func checkReplaceable(path, out string) error {
	if absolute(path) == absolute(out) {
		return fmt.Errorf("%s is the job's output; name another file with -o", path)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1024))
	if !bytes.Contains(start, []byte(report.Mark)) {
		return fmt.Errorf("%s exists and is not a report; name another file with -o", path)
	}
	return nil
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
}
