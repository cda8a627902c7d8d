package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/source"
)

const (
	sheafRows    = 256
	sheafBytes   = 128 << 10
	mostScanners = 8
)

func (r *run) openInput() (*source.Reader, error) {
	in := r.job.Input
	if !exactlyOne(in.Path != "", in.Reader != nil, in.Rows != nil) {
		return nil, stopf(ErrInvalidJob, "the job's Input needs exactly one of Path, Reader and Rows")
	}
	options := source.Options{Format: in.Format, Encoding: in.Encoding, Pictures: r.job.Kind == record.Chat, Skip: ownFiles(r.job.Output.Path)}
	var reader *source.Reader
	var err error
	switch {
	case in.Path != "":
		reader, err = source.Open(in.Path, options)
	case in.Reader == os.Stdin:
		reader, err = source.NewReader(in.Reader, "standard input", options)
	case in.Reader != nil:
		reader, err = source.NewReader(in.Reader, "input", options)
	default:
		reader = source.FromRows(in.Rows)
	}
	return reader, because(ErrInvalidInput, err)
}

// ownFiles tells a job's output and state from its input, when both are in one folder.
func ownFiles(out string) func(path string) bool {
	if out != "" {
		out, _ = filepath.Abs(out)
	}
	return func(path string) bool {
		path, _ = filepath.Abs(path)
		return strings.HasSuffix(path, stateSuffix) || out != "" && (path == out || strings.HasPrefix(path, out+"."))
	}
}

// A sheaf is a run of rows that one goroutine examines.
type sheaf struct {
	rows []examined
	text []byte
	done chan struct{}
}

// scan examines the rows on every core, and hands them to take in order, on the caller's goroutine.
// A row is valid only while take has it.
func (r *run) scan(ctx context.Context, input *source.Reader, heavy bool, examine func(*examined), take func(*examined) error) error {
	var workers errgroup.Group
	defer workers.Wait() //nolint:errcheck // examining cannot fail
	most := sheafRows
	if heavy {
		most = 1
	}
	var queue, spare []*sheaf
	for ended := false; !ended || len(queue) > 0; {
		if stop := r.interruption(ctx); stop != nil {
			return stop
		}
		if !ended && len(queue) < 2*min(runtime.GOMAXPROCS(0), mostScanners) && heldBytes(queue) < source.MaxRowBytes/2 {
			next := new(sheaf)
			if last := len(spare) - 1; last >= 0 {
				next, spare = spare[last], spare[:last]
			}
			err := next.fill(input, most)
			if ended = errors.Is(err, io.EOF); err != nil && !ended {
				return because(ErrInvalidInput, err)
			}
			queue = append(queue, next)
			workers.Go(func() error {
				for at := range next.rows {
					examine(&next.rows[at])
				}
				close(next.done)
				return nil
			})
			continue
		}
		<-queue[0].done
		for at := range queue[0].rows {
			if err := take(&queue[0].rows[at]); err != nil {
				return err
			}
		}
		if cap(queue[0].text) < 4*sheafBytes {
			spare = append(spare, queue[0])
		}
		queue[0], queue = nil, queue[1:]
	}
	return nil
}

func heldBytes(sheaves []*sheaf) (bytes int) {
	for _, s := range sheaves {
		bytes += len(s.text)
	}
	return bytes
}

func (s *sheaf) fill(input *source.Reader, most int) error {
	s.rows, s.text, s.done = s.rows[:0], s.text[:0], make(chan struct{})
	for len(s.rows) < most && len(s.text) < sheafBytes {
		row, err := input.Next()
		if err != nil {
			return err
		}
		start := len(s.text)
		s.text = append(s.text, row.JSON...)
		row.JSON = s.text[start:len(s.text):len(s.text)]
		s.rows = append(s.rows, examined{source: row})
	}
	return nil
}
