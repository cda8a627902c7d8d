package sink

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/batchllm/batchllm/internal/durable"
)

// A draft is a file on its way to replacing another.
type draft struct {
	file *os.File
	sum  checksum
	// target is the file to replace. Where the output is a symbolic link, it is what the link leads to.
	target string
}

// newDraft creates path's .partial, with the permissions of the file that it replaces, if that is not nil.
func newDraft(path string, replaced fs.FileInfo) (*draft, error) {
	target, err := followLinks(path)
	if err != nil {
		return nil, err
	}
	file, err := createLike(path+partialSuffix, replaced)
	if err != nil {
		return nil, err
	}
	return &draft{file: file, target: target}, nil
}

// statOutput refuses what cannot be replaced by a rename.
func statOutput(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errFolder(path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not an ordinary file; to write to a pipe or a device, use -o - and redirect it", path)
	}
	return info, nil
}

func errFolder(path string) error {
	return fmt.Errorf("%s is a folder; give -o the name of a file, such as %s", path, filepath.Join(path, "out.jsonl"))
}

// followLinks returns the file that writing to path would reach, which need not exist yet.
func followLinks(path string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // it is not a link
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target // not Join, which misreads ".." after a linked folder
		}
		path = target
	}
	return "", fmt.Errorf("%s is a loop of symbolic links", path)
}

// createLike makes a new file rather than emptying an old one, which might be a link to something else.
func createLike(path string, like fs.FileInfo) (*os.File, error) {
	if err := removeIfThere(path); err != nil {
		return nil, err
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if like == nil {
		return os.OpenFile(path, flags, 0o666)
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err == nil {
		copyOwner(file, like)
		_ = file.Chmod(like.Mode().Perm()) // some file systems have no modes
	}
	return file, err
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write writes all of data or none, so that a full disk leaves whole lines.
func (d *draft) Write(data []byte) (int, error) {
	if _, err := d.file.Write(data); err != nil {
		_ = d.file.Truncate(d.sum.size)
		return 0, err
	}
	return d.sum.Write(data)
}

func (d *draft) rewriteHead(head [npyHeaderBytes]byte) error {
	d.sum.head = head
	_, err := d.file.WriteAt(head[:], 0)
	return err
}

func (d *draft) close() error { return errors.Join(d.file.Sync(), d.file.Close()) }

// stage brings the closed draft beside its target, which a link may have put on another disk.
func (d *draft) stage() error {
	from, to := d.file.Name(), d.target+partialSuffix
	if from == to || os.Rename(from, to) == nil {
		return nil
	}
	if err := copyFile(from, to); err != nil {
		return errors.Join(err, removeIfThere(to))
	}
	return os.Remove(from)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	copied, err := createLike(to, info)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Sync(), copied.Close())
}

func (d *draft) removeOld() error {
	if err := removeIfThere(d.target); err != nil {
		return err
	}
	return syncFolderOf(d.target)
}

func (d *draft) install() error {
	if err := os.Rename(d.target+partialSuffix, d.target); err != nil {
		return fmt.Errorf("%w; if another program has the file open, close it", err)
	}
	return syncFolderOf(d.target)
}

func syncFolderOf(path string) error {
	folder, _ := filepath.Split(path)
	return durable.SyncDir(folder + ".")
}
