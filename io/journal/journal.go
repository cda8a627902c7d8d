// Package journal keeps a job's answers, spending and runs on disk, so that a rerun skips what is done.
//
// A record survives a killed process once Append returns, and a power cut once Sync returns.
// Open cuts off a half-written last record, and a damaged record costs that record alone.
// Requests in flight during a crash are sent again. docs/state.md gives the format.
package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/batchllm/batchllm/internal/durable"
)

const (
	journalName = "journal"
	version     = "batchllm journal 1"
)

// storage is what a journal needs of its file.
type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// A Journal is one job's state. Its methods may be called from many goroutines.
type Journal struct {
	// History is what the journal held when it was opened.
	History History

	dir  string
	file storage
	// lock is nil in a view.
	lock *flock.Flock
	// empty says that the file held nothing when it was opened.
	empty bool

	appending sync.Mutex
	size      atomic.Int64
	appendErr error

	syncing sync.Mutex
	synced  int64
	syncErr error
}

// Open locks the state in a folder, which it makes if need be. The lock dies with the process.
func Open(dir string) (*Journal, error) {
	lock, err := acquire(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: dir, lock: lock}
	if err := j.recover(); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// recover loads the journal and clears away what a crash left behind.
func (j *Journal) recover() error {
	torn, err := j.load(os.O_RDWR | os.O_CREATE)
	if err == nil && torn {
		err = j.file.Truncate(j.Size())
	}
	if err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(j.dir, prunedName))
	if j.empty = j.Size() == 0; j.empty {
		_, err = j.Append(versionRecord())
	}
	return err
}

// View opens the state for reading, with no lock. The error is fs.ErrNotExist if there is none.
func View(dir string) (*Journal, error) {
	j := &Journal{dir: dir}
	if _, err := j.load(os.O_RDONLY); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func versionRecord() *Records {
	var records Records
	records.add(kindVersion, []byte(version))
	return &records
}

// load replays the records, and reports whether the file goes on after the last.
func (j *Journal) load(flag int) (torn bool, err error) {
	file, err := os.OpenFile(j.path(), flag, 0o600)
	if err != nil {
		return false, err
	}
	j.file = file
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	found, err := scan(file, info.Size(), j.History.replay)
	if err == nil && found.end == 0 {
		err = checkUnborn(io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", j.path(), err)
	}
	j.History.Damaged = found.damaged
	j.size.Store(found.end)
	return found.end < info.Size(), nil
}

// checkUnborn accepts a file with no record only if a crash can have left it:
// part of the first record, and then the zeros of blocks that were never written.
func checkUnborn(file io.Reader) error {
	for buffer, first := make([]byte, 4<<10), versionRecord().data; ; first = nil {
		size, err := io.ReadFull(file, buffer)
		if !bytes.HasPrefix(first, bytes.TrimRight(buffer[:size], "\x00")) {
			return errors.New("it is not a batchllm journal; move it away to start the job afresh")
		}
		if err != nil {
			return unlessEnd(err)
		}
	}
}

func (j *Journal) path() string { return filepath.Join(j.dir, journalName) }

// Dir returns the state's folder.
func (j *Journal) Dir() string { return j.dir }

// Size returns the offset that the next record will have.
func (j *Journal) Size() int64 { return j.size.Load() }

// Append stores records with one write, and returns the offset of the first.
// A write that fails stores none of them.
func (j *Journal) Append(records *Records) (int64, error) {
	if records.err != nil {
		return 0, records.err
	}
	j.appending.Lock()
	defer j.appending.Unlock()
	if j.appendErr != nil {
		return 0, j.appendErr
	}
	offset := j.Size()
	if _, err := j.file.WriteAt(records.data, offset); err != nil {
		// Whole records of a partial write could outlast a shorter one, and so seem newer than it.
		if j.file.Truncate(offset) != nil {
			j.appendErr = err
		}
		return 0, err
	}
	j.size.Add(int64(len(records.data)))
	return offset, nil
}

// Sync makes all that was appended so far survive a power cut. Callers that overlap share one
// fsync. After a failure it fails for good, since the kernel may have dropped the unwritten pages.
func (j *Journal) Sync() error {
	wanted := j.Size()
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.syncErr != nil || j.synced >= wanted {
		return j.syncErr
	}
	size := j.Size()
	j.syncErr = j.file.Sync()
	if j.synced == 0 && j.syncErr == nil {
		// Whichever run made the file and its folder may not have lived to store their names.
		j.syncErr = errors.Join(durable.SyncDir(j.dir), durable.SyncDir(filepath.Dir(j.dir)))
	}
	j.synced = size
	return j.syncErr
}

// Close releases the state. It does not sync. A state in which nothing was ever stored is removed.
func (j *Journal) Close() error {
	var err error
	if j.file != nil {
		err = j.file.Close()
	}
	if j.lock == nil {
		return err
	}
	if j.empty && j.Size() <= int64(versionRecord().Len()) {
		// The journal goes under the lock, so that it is never one that another process has begun.
		_ = os.Remove(j.path())
		_ = os.Remove(j.lock.Path())
		defer os.Remove(j.dir)
	}
	return errors.Join(err, j.lock.Close())
}
