// Package durable makes changes to a folder survive a power cut.
package durable

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// SyncDir stores the folder's entries: a new or renamed file is not safe until then.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be synced there
	}
	dir, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil // nor can one that may be written to but not listed
	} else if err != nil {
		return err
	}
	defer dir.Close()
	// Nor can it on some network and FUSE file systems.
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
