package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockName = "lock"
	// The tries outlast the instant for which InUse holds the lock.
	lockTries = 10
	lockPause = 10 * time.Millisecond
)

// ErrLocked means that another process has the job.
var ErrLocked = errors.New("another process is running this job")

// acquire makes the folder and locks it. Since Close removes a state that was never used,
// the folder or the lock's file can vanish between any two steps.
func acquire(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, lockName))
	for tries := 1; ; tries++ {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		locked, err := lock.TryLock()
		if locked && isCurrent(lock) {
			return lock, nil
		}
		lock.Close()
		if err == nil {
			err = ErrLocked
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if tries == lockTries {
			return nil, err
		}
		time.Sleep(lockPause)
	}
}

// isCurrent reports whether the locked file is still the one that other processes will find.
func isCurrent(lock *flock.Flock) bool {
	held, heldErr := lock.Stat()
	named, namedErr := os.Stat(lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// InUse reports whether a process has the state open for writing.
func InUse(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
