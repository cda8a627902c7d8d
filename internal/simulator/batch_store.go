package simulator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// A batchStore holds files and batches, oldest first. With a dir it also keeps each on disk,
// for one process at a time.
type batchStore struct {
	dir    string
	mu     sync.Mutex
	loaded bool
	all    []*batch
	files  []*file
}

type file struct {
	ID, Name, Purpose string
	Created           time.Time
	Content           []byte
}

const batchSuffix, fileSuffix = ".batch", ".file"

// load reads what earlier processes left, once.
func (s *batchStore) load() (err error) {
	if s.loaded || s.dir == "" {
		return nil
	}
	if s.all, err = loadAll(s.dir, batchSuffix, func(b *batch) time.Time { return b.Created }); err != nil {
		return err
	}
	s.files, err = loadAll(s.dir, fileSuffix, func(f *file) time.Time { return f.Created })
	s.loaded = err == nil
	return err
}

func loadAll[T any](dir, suffix string, created func(*T) time.Time) ([]*T, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*T
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), suffix) {
			continue
		}
		path, thing := filepath.Join(dir, entry.Name()), new(T)
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, thing, jsonv1.FormatDurationAsNano(true)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, thing)
	}
	slices.SortStableFunc(all, func(a, b *T) int { return created(a).Compare(created(b)) })
	return all, nil
}

// keep replaces a file in one step, so that a kill leaves either the old one or the new.
func keep[T any](dir, name string, thing *T) error {
	if dir == "" {
		return nil
	}
	data, err := json.Marshal(thing, jsonv1.FormatDurationAsNano(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *batchStore) save(b *batch) error { return keep(s.dir, b.ID+batchSuffix, b) }

func (s *batchStore) addFile(name, purpose string, content []byte) (*file, error) {
	f := &file{newID("file-"), name, purpose, time.Now(), content}
	if err := keep(s.dir, f.ID+fileSuffix, f); err != nil {
		return nil, err
	}
	s.files = append(s.files, f)
	return f, nil
}

func (s *batchStore) file(id string) *file {
	if i := slices.IndexFunc(s.files, func(f *file) bool { return f.ID == id }); i >= 0 {
		return s.files[i]
	}
	return nil
}

func (s *batchStore) removeFile(f *file) error {
	s.files = slices.DeleteFunc(s.files, func(other *file) bool { return other == f })
	if s.dir == "" {
		return nil
	}
	return os.Remove(filepath.Join(s.dir, f.ID+fileSuffix))
}

func (s *batchStore) uploads() int {
	count := 0
	for _, f := range s.files {
		if f.Purpose == uploadPurpose {
			count++
		}
	}
	return count
}
