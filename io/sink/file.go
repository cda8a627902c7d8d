package sink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/batchllm/batchllm/io/record"
)

const (
	partialSuffix = ".partial"
	indexSuffix   = ".index.jsonl"
)

// A File is a Writer of an output on disk.
type File struct {
	format string
	writer Writer
	// drafts holds OUT, then a matrix's index.
	drafts []*draft

	closed   bool
	closeErr error
}

func finalNames(path string, o Options) []string {
	if format, _ := Format(path, o.Format, o.Kind); format == NPY {
		return []string{path, path + indexSuffix}
	}
	return []string{path}
}

// Paths lists every file that Create and Commit write, path first.
func Paths(path string, o Options) []string {
	var paths []string
	for _, name := range finalNames(path, o) {
		paths = append(paths, name, name+partialSuffix)
		if target, err := followLinks(name); err == nil && target != name {
			paths = append(paths, target, target+partialSuffix)
		}
	}
	return paths
}

// Create starts path + ".partial" afresh, making its folder if need be. It leaves path alone.
func Create(path string, o Options) (*File, error) {
	format, err := Format(path, o.Format, o.Kind)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	f := &File{format: format}
	var replaced fs.FileInfo // a new index is as private as its matrix
	for _, name := range finalNames(path, o) {
		if info, err := statOutput(name); err == nil {
			replaced = info
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, f.Discard())
		}
		d, err := newDraft(name, replaced)
		if err != nil {
			return nil, errors.Join(err, f.Discard())
		}
		f.drafts = append(f.drafts, d)
	}
	if format == NPY {
		f.writer = newMatrixWriter(f.drafts[0], f.drafts[1], o)
	} else {
		f.writer = newLineWriter(f.drafts[0], format, o)
	}
	return f, nil
}

// Write adds one result.
func (f *File) Write(result *record.Result) error { return f.writer.Write(result) }

// Flush makes all results so far visible in the .partial.
func (f *File) Flush() error { return f.writer.Flush() }

// Close flushes and syncs the .partial, and leaves it in place. It may be called again.
func (f *File) Close() (Stamp, error) {
	if !f.closed {
		f.closed, f.closeErr = true, f.Flush()
		for _, d := range f.drafts {
			if err := d.close(); f.closeErr == nil {
				f.closeErr = err
			}
		}
	}
	if f.closeErr != nil {
		return "", f.closeErr
	}
	var sums []string
	for _, d := range f.drafts {
		sums = append(sums, d.sum.String())
	}
	return joinStamp(sums), nil
}

// Commit puts the .partial in the output's place, durably. It refuses a file that was not written whole.
func (f *File) Commit() error {
	if _, err := f.Close(); err != nil {
		return err
	}
	for _, step := range f.commitSteps() {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// commitSteps removes the old matrix before its index changes, and puts the new one in last:
// wherever a kill falls, a matrix that exists has its own index beside it.
func (f *File) commitSteps() []func() error {
	out := f.drafts[0]
	if f.format != NPY {
		return []func() error{out.stage, out.install}
	}
	index := f.drafts[1]
	return []func() error{out.stage, index.stage, out.removeOld, index.install, out.install}
}

// Discard closes and removes the .partial, for an output that is of no use unfinished.
func (f *File) Discard() error {
	var problems []error
	for _, d := range f.drafts {
		d.file.Close()
		problems = append(problems, removeIfThere(d.file.Name()))
	}
	return errors.Join(problems...)
}
