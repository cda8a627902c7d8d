package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/batchllm/batchllm/internal/human"
)

// A parquetScanner puts rows together from a file's columns, holding one page of each.
type parquetScanner struct {
	name   string
	file   *parquet.File
	schema parquetSchema
	// nextGroup is the row group to read once the rows left of this one are done.
	nextGroup int
	left      int64
	count     int
	row       rowBuilder
}

func (r *Reader) startParquet(stream io.Reader, name, scratchDir string) error {
	place := Place{name: name}
	data, err := r.randomAccess(stream, name, scratchDir)
	if err != nil {
		return place.wrap(err)
	}
	var head [sniffBytes]byte
	n, _ := data.ReadAt(head[:], 0) // A file too short for this is no Parquet, or is read again below.
	if string(head[:3]) != "PAR" {
		if err := refuseKnownBinary(head[:n]); err != nil {
			return place.wrap(err)
		}
		return place.wrap(errors.New("this is not a Parquet file; if it is a Git LFS pointer, fetch the real file, and otherwise name its --format"))
	}
	s := &parquetScanner{name: name}
	if err := s.open(data); err != nil {
		return place.wrap(err)
	}
	r.scanner = s
	r.closers = append(r.closers, s.schema.release)
	for _, column := range s.schema.root.children {
		r.info.Columns = append(r.info.Columns, column.name)
	}
	return nil
}

// randomAccess copies a stream to a scratch file unless it is a file already: Parquet is read from its end.
func (r *Reader) randomAccess(stream io.Reader, name, scratchDir string) (*io.SectionReader, error) {
	if file, ok := stream.(*os.File); ok && compressionNamed(name) == uncompressed {
		stat, statErr := file.Stat()
		if at, err := file.Seek(0, io.SeekCurrent); err == nil && statErr == nil && stat.Mode().IsRegular() {
			return io.NewSectionReader(file, at, stat.Size()-at), nil
		}
	}
	source := buffered(stream)
	if compressionOf(peek(source)) != uncompressed {
		return nil, errors.New("compressed files are read only in the text formats; unpack this one first")
	}
	scratch, err := os.CreateTemp(scratchDir, "batchllm-*.parquet")
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch copy of the Parquet data: %w", err)
	}
	// Where an open file can lose its name, not even a kill leaves the copy behind.
	if os.Remove(scratch.Name()) != nil {
		r.closers = append(r.closers, func() error { return os.Remove(scratch.Name()) })
	}
	r.closers = append(r.closers, scratch.Close)
	size, err := io.Copy(scratch, source)
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch copy of the Parquet data: %w", err)
	}
	return io.NewSectionReader(scratch, 0, size), nil
}

func damagedParquet(cause error) error {
	return fmt.Errorf("the Parquet data is cut short, damaged or encrypted (%s); copy or export the file again",
		human.Clean(human.Clip(cause.Error(), 200)))
}

// catchDamage is deferred around the library, which panics on some damaged files.
func catchDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damagedParquet(fmt.Errorf("%v", cause))
	}
}

func (s *parquetScanner) open(data *io.SectionReader) (err error) {
	defer catchDamage(&err)
	s.file, err = parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return damagedParquet(err)
	}
	return s.schema.load(s.file)
}

func (s *parquetScanner) next() (Row, error) {
	s.count++
	place := Place{name: s.name, row: s.count}
	switch err := s.assemble(); {
	case errors.Is(err, io.EOF):
		return Row{}, io.EOF
	case err != nil:
		return Row{}, place.wrap(err)
	case s.row.problem != nil:
		return brokenRow(place, s.row.out, s.row.problem), nil //nolint:nilerr // The row carries it.
	case s.schema.hasMaps && !s.row.out.IsValid():
		return brokenRow(place, s.row.out, errors.New("a map holds the same key twice; keep one of the two")), nil
	}
	return Row{Place: place, JSON: s.row.out}, nil
}

func (s *parquetScanner) assemble() (err error) {
	defer catchDamage(&err)
	for s.left <= 0 {
		if err := s.startGroup(); err != nil {
			return err
		}
	}
	s.left--
	return s.row.build(s.schema.root)
}

func (s *parquetScanner) startGroup() error {
	for _, column := range s.schema.columns {
		if column.pages != nil && column.hasValue() {
			return damagedParquet(fmt.Errorf("column %q has more values than there are rows", column.path))
		}
	}
	if s.nextGroup == len(s.file.RowGroups()) {
		return io.EOF
	}
	group, stated := s.file.RowGroups()[s.nextGroup], s.file.Metadata().RowGroups[s.nextGroup]
	s.nextGroup++
	if s.left = group.NumRows(); s.left <= 0 {
		return nil
	}
	for i, column := range s.schema.columns {
		// A page is unpacked whole, so its size has to be judged beforehand.
		if chunk := stated.Columns[i].MetaData; max(chunk.TotalUncompressedSize, 2*chunk.NumValues)/s.left > maxWindowBytes {
			return fmt.Errorf("in column %q of the group of %s that starts here, %w", column.path, human.Plural(int(s.left), "row"), errRowTooLarge)
		}
		column.start(group.ColumnChunks()[i])
	}
	return nil
}

func (s *parquetScanner) notes() []string {
	var notes []string
	for _, column := range s.schema.columns {
		name := strconv.Quote(column.path)
		if column.notFinite > 0 {
			notes = append(notes, fmt.Sprintf("JSON has no NaN or infinity, so column %s has null for %s.", name, human.Plural(column.notFinite, "such value")))
		}
		if column.notText > 0 {
			notes = append(notes, fmt.Sprintf("Binary data that is not text is read as base64: %s in column %s.", human.Plural(column.notText, "value"), name))
		}
	}
	return notes
}
