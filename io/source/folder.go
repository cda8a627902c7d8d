package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"

	"github.com/batchllm/batchllm/internal/human"
)

// A fileKind is what an entry of a folder turns out to be. Its text is the noun in the count of those skipped.
type fileKind string

const (
	textFile    fileKind = "text file"
	pictureFile fileKind = "picture"
	hiddenEntry fileKind = "hidden item"
	binaryFile  fileKind = "binary file"
	strayLink   fileKind = "unfollowed link"
	otherFile   fileKind = "other file"
)

const textField, pictureField = "text", "image"

func kindOfFile(name string) fileKind {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".txt", ".text", ".md", ".markdown", ".mdx", ".rst":
		return textFile
	case ".png", ".jpg", ".jpeg", ".gif", ".webp":
		return pictureFile
	}
	return otherFile
}

// An entry is a file of a folder, or a hidden folder that stands for all that is in it.
type entry struct {
	id   string
	kind fileKind
}

// A folderScanner makes a row of each file of one kind. Every access goes through root, so no link leads out.
type folderScanner struct {
	dir     string
	root    *os.Root
	skip    func(path string) bool
	decoder decoder
	wanted  fileKind
	pull    func() (entry, error, bool)
	skipped map[fileKind]tally
	raw     bytes.Buffer
	text    []byte
	out     []byte
}

func openFolder(dir string, o Options) (*Reader, error) {
	place := Place{name: dir}
	if chosen, _ := formatNamed(o.Format); o.Format != "" && chosen != formatText {
		return nil, place.wrap(errors.New("a folder is read as text files or pictures; leave out --format, or give one file"))
	}
	decoder, err := newDecoder(o.Encoding)
	if err != nil {
		return nil, place.wrap(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, place.wrap(fmt.Errorf("cannot open the folder: %w", withoutPath(err)))
	}
	s := &folderScanner{dir: dir, root: root, skip: o.Skip, decoder: decoder, wanted: textFile, skipped: map[fileKind]tally{}}
	reader := &Reader{scanner: s, info: Info{Dir: dir}}
	if o.Pictures && o.Format == "" && s.holdsMostlyPictures() {
		s.wanted, reader.info.PictureField = pictureFile, pictureField
	} else {
		reader.info.TextField = textField
	}
	var stop func()
	s.pull, stop = iter.Pull2(s.entries)
	reader.closers = []func() error{root.Close, func() error { stop(); return nil }}
	return reader, nil
}

// holdsMostlyPictures tells photos with a README from documents with illustrations.
func (s *folderScanner) holdsMostlyPictures() bool {
	counts := map[fileKind]int{}
	for found, err := range s.entries {
		if err != nil {
			break // It comes again when the rows are read.
		}
		counts[found.kind]++
	}
	return counts[pictureFile] > 0 && counts[pictureFile] >= counts[textFile]
}

func (s *folderScanner) path(id string) string { return filepath.Join(s.dir, filepath.FromSlash(id)) }

// entries walks the folder depth first, in the order of the names' bytes.
func (s *folderScanner) entries(yield func(entry, error) bool) {
	_ = fs.WalkDir(s.root.FS(), ".", func(id string, found fs.DirEntry, err error) error {
		if err != nil {
			yield(entry{}, Place{name: s.path(id)}.wrap(fmt.Errorf("cannot list the folder: %w", withoutPath(err))))
			return fs.SkipAll
		}
		if id == "." {
			return nil
		}
		own := s.skip != nil && s.skip(s.path(id))
		hidden := strings.HasPrefix(found.Name(), ".")
		if !own && (hidden || !found.IsDir()) && !yield(entry{id, s.classify(id, found)}, nil) {
			return fs.SkipAll
		}
		if found.IsDir() && (own || hidden) {
			return fs.SkipDir
		}
		return nil
	})
}

func (s *folderScanner) classify(id string, found fs.DirEntry) fileKind {
	switch {
	case strings.HasPrefix(found.Name(), "."):
		return hiddenEntry
	case found.Type()&fs.ModeSymlink != 0:
		// A link to a folder could only repeat files that the walk reaches anyway.
		if target, err := s.root.Stat(id); err != nil || !target.Mode().IsRegular() {
			return strayLink
		}
	case !found.Type().IsRegular():
		return otherFile
	}
	return kindOfFile(id)
}

func (s *folderScanner) next() (Row, error) {
	for {
		found, err, ok := s.pull()
		switch {
		case !ok:
			return Row{}, io.EOF
		case err != nil:
			return Row{}, err
		case found.kind != s.wanted:
			s.countSkipped(found)
			continue
		}
		place := Place{name: s.path(found.id)}
		switch err := s.encode(found.id); {
		case errors.Is(err, errBinaryFile):
			s.countSkipped(entry{found.id, binaryFile})
		case err != nil:
			return brokenFile(place, found.id, err), nil
		default:
			return Row{Place: place, JSON: s.out}, nil
		}
	}
}

// brokenFile keeps the id as a field, so that a CSV too says which file failed.
func brokenFile(place Place, id string, problem error) Row {
	row, _ := jsontext.AppendQuote([]byte(`{"id":`), id) // Invalid bytes show as U+FFFD.
	return Row{Place: place, JSON: append(row, '}'), Problem: problem}
}

func (s *folderScanner) encode(id string) (err error) {
	if s.out, err = appendText(append(s.out[:0], `{"id":`...), []byte(id)); err != nil {
		return errors.New("the file's name is not valid UTF-8; rename it")
	}
	field, value := pictureField, []byte(id)
	if s.wanted == textFile {
		field = textField
		if value, err = s.readText(id); err != nil {
			return err
		}
	}
	s.out, err = appendText(append(s.out, `,"`+field+`":`...), value)
	s.out = append(s.out, '}')
	return err
}

var errBinaryFile = errors.New("binary file")

func (s *folderScanner) readText(id string) ([]byte, error) {
	file, err := s.root.Open(id)
	if err != nil {
		return nil, fmt.Errorf("cannot open the file: %w", withoutPath(err))
	}
	defer file.Close()
	s.raw.Reset()
	if _, err := s.raw.ReadFrom(io.LimitReader(file, MaxRowBytes+1)); err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", withoutPath(err))
	}
	if s.text, _, err = transform.Append(s.decoder, s.text[:0], s.raw.Bytes()); err != nil {
		return nil, errNotText
	}
	switch {
	case bytes.IndexByte(s.text, 0) >= 0, isBinary(s.text[:min(len(s.text), sniffBytes)]):
		return nil, errBinaryFile
	case s.raw.Len() > MaxRowBytes:
		return nil, errRowTooLarge
	}
	return s.text, nil
}

func (s *folderScanner) countSkipped(found entry) {
	files := s.skipped[found.kind]
	files.add(Place{name: found.id})
	s.skipped[found.kind] = files
}

func (s *folderScanner) notes() []string {
	var counts []string
	for _, kind := range []fileKind{hiddenEntry, binaryFile, strayLink, textFile, pictureFile, otherFile} {
		files := s.skipped[kind]
		example := files.first.String()
		if files.count > 1 {
			example = "such as " + example
		}
		if files.count > 0 {
			counts = append(counts, fmt.Sprintf("%s (%s)", human.Plural(files.count, string(kind)), example))
		}
	}
	if len(counts) == 0 {
		return nil
	}
	note := fmt.Sprintf("The rows are the %ss in %s; skipped %s.", s.wanted, Place{name: s.dir}, strings.Join(counts, ", "))
	if s.skipped[textFile].count > 0 {
		note += " To read the text files instead, add --format text."
	}
	return []string{note}
}
