// Package journal keeps a job's answers, spending and runs on disk, so that a rerun skips what is done.
//
// A record survives a killed process once Append returns, and a power cut once Sync returns.
// Open cuts off a half-written last record, and a damaged record costs that record alone.
// Requests in flight during a crash are sent again. docs/state.md gives the format.
package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/batchllm/batchllm/internal/durable"
)

const (
	journalName = "journal"
	lockName    = "lock"
	version     = "batchllm journal 1"
	// lockPatience outlasts the instant for which InUse holds the lock.
	lockPatience = 100 * time.Millisecond
)

// ErrLocked means that another process has the job.
var ErrLocked = errors.New("another process is running this job")

// A Journal is one job's state. Its methods may be called from many goroutines.
type Journal struct {
	// History is what the journal held when it was opened.
	History History

	dir  string
	file *os.File
	lock *flock.Flock
	// empty says that the file held nothing when it was opened.
	empty bool

	appending sync.Mutex
	size      atomic.Int64

	syncing sync.Mutex
	synced  int64
	syncErr error
}

// Open locks the state in a folder, which it makes if need be. The lock dies with the process.
func Open(dir string) (_ *Journal, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	j := &Journal{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if _, err := j.lock.TryLockContext(ctx, lockPatience/10); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	if err := j.load(os.O_RDWR | os.O_CREATE); err != nil {
		return nil, err
	}
	if err := j.file.Truncate(j.Size()); err != nil {
		return nil, err
	}
	if j.empty = j.Size() == 0; j.empty {
		_, err = j.Append(versionRecord())
	}
	return j, err
}

// View opens the state for reading, with no lock. The error is fs.ErrNotExist if there is none.
func View(dir string) (*Journal, error) {
	j := &Journal{dir: dir}
	if err := j.load(os.O_RDONLY); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// InUse reports whether a process has the state open for writing.
func InUse(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func versionRecord() *Records {
	var records Records
	records.add(kindVersion, []byte(version))
	return &records
}

func (j *Journal) load(flag int) (err error) {
	if j.file, err = os.OpenFile(filepath.Join(j.dir, journalName), flag, 0o600); err != nil {
		return err
	}
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	found, err := scan(j.file, info.Size(), j.History.replay)
	if err != nil {
		return fmt.Errorf("%s: %w", j.file.Name(), err)
	}
	if found.end == 0 && info.Size() > int64(headSize+len(version)) {
		return fmt.Errorf("%s is not a batchllm journal; move it away to start the job afresh", j.file.Name())
	}
	j.History.Damaged = found.damaged
	j.size.Store(found.end)
	return nil
}

// Dir returns the state's folder.
func (j *Journal) Dir() string { return j.dir }

// Size returns the offset that the next record will have.
func (j *Journal) Size() int64 { return j.size.Load() }

// Append stores records with one write, and returns the offset of the first.
// What a failed write leaves behind is overwritten by the next.
func (j *Journal) Append(records *Records) (int64, error) {
	if records.err != nil {
		return 0, records.err
	}
	j.appending.Lock()
	defer j.appending.Unlock()
	offset := j.Size()
	if _, err := j.file.WriteAt(records.data, offset); err != nil {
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
	if j.empty && j.synced == 0 && j.syncErr == nil {
		j.syncErr = durable.SyncDir(j.dir)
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
		_ = os.Remove(j.file.Name())
		_ = os.Remove(j.lock.Path())
		defer os.Remove(j.dir)
	}
	return errors.Join(err, j.lock.Close())
}
