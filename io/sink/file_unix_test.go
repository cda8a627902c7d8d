//go:build linux || darwin

package sink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Mode()
}

func TestPermissionsAreKept(t *testing.T) {
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o444} {
		path := filepath.Join(t.TempDir(), "v.npy")
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chmod(path, mode))
		f, _ := draftFile(t, path, embedded(1, 1))
		unfinished := modeOf(t, path+".partial")
		must(t, f.Commit())
		if matrix, index := modeOf(t, path), modeOf(t, path+indexSuffix); unfinished != mode || matrix != mode || index != mode {
			t.Errorf("the .partial, matrix and index have %v, %v and %v, want %v", unfinished, matrix, index, mode)
		}
	}
}

func TestLinkIsWrittenThrough(t *testing.T) {
	folder := t.TempDir()
	link, target := filepath.Join(folder, "out.jsonl"), filepath.Join(folder, "store", "real.jsonl")
	must(t, os.Mkdir(filepath.Dir(target), 0o777))
	must(t, os.Symlink("store/real.jsonl", link))
	for _, value := range []float32{1, 2} { // the link dangles at first
		stamp := commitFile(t, link, embedded(1, value))
		if modeOf(t, link).Type() != fs.ModeSymlink || inspect(t, target) != stamp || exists(link+".partial") || exists(target+".partial") {
			t.Errorf("write %v did not go cleanly through the link", value)
		}
	}
	if paths := Paths(link, Options{}); !slices.Contains(paths, target) {
		t.Errorf("%q lacks the link's target", paths)
	}
}

func TestLinkedPartialIsNotWrittenThrough(t *testing.T) {
	folder := t.TempDir()
	path, other := filepath.Join(folder, "out.jsonl"), filepath.Join(folder, "other")
	must(t, os.WriteFile(other, []byte("precious"), 0o666))
	must(t, os.Symlink(other, path+".partial"))
	commitFile(t, path, embedded(1, 1))
	if got := contents(t, other); got != "precious" {
		t.Errorf("the other file now holds %q", got)
	}
}

func TestPipeIsNoOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o666))
	_, _, err := Inspect(path, Options{})
	wantError(t, err, "use -o -")
	_, err = Create(path, Options{})
	wantError(t, err, "use -o -")
}

func TestFullDiskLeavesWholeLinesAndTheOldOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	old := commitFile(t, path, embedded(1, 1))
	f, err := Create(path, Options{})
	must(t, err)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: flushBytes * 3 / 2, Max: limit.Max}))
	for row := 1; row < 10000 && err == nil; row++ {
		err = f.Write(new(answered(row, `"p"`, "hi")))
	}
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	if !errors.Is(err, syscall.EFBIG) || !errors.Is(f.Commit(), syscall.EFBIG) || inspect(t, path) != old {
		t.Errorf("Write gave %v; it and Commit should fail and leave the output", err)
	}
	if partial := contents(t, path+".partial"); !strings.HasSuffix(partial, "}\n") {
		t.Errorf("the .partial of %d bytes does not end in a whole line", len(partial))
	}
}
