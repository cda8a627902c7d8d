package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestOtherFilesAreRefusedAndUntouched(t *testing.T) {
	var newer Records
	newer.add(kindVersion, []byte("batchllm journal 2"))
	say(&newer, 1)
	for _, tt := range []struct{ name, data, want string }{
		{"newer version with a torn tail", string(newer.data) + mark, "needs a newer batchllm"},
		{"short note", "dear diary\n", "not a batchllm journal"},
		{"long text", strings.Repeat("{}\n", 5000), "not a batchllm journal"},
		{"zeros and then data", strings.Repeat("\x00", 9000) + "x", "not a batchllm journal"},
	} {
		dir := plant(t, t.TempDir(), []byte(tt.data))
		for _, opener := range []func(string) (*Journal, error){Open, View} {
			if _, err := opener(dir); err == nil || !strings.Contains(err.Error(), tt.want) || !strings.Contains(err.Error(), dir) {
				t.Errorf("%s: got %v, want the path and %q", tt.name, err, tt.want)
			}
		}
		equal(t, tt.name, string(contents(t, dir)), tt.data)
		equal(t, tt.name+": in use", InUse(dir), false)
	}
}

func TestStateIsPrivateAndGoesIfUnused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	j := open(t, dir)
	for _, path := range []string{dir, j.path(), j.lock.Path()} {
		info, err := os.Stat(path)
		check(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	check(t, j.Close())
	if _, err := View(dir); !errors.Is(err, fs.ErrNotExist) || InUse(dir) {
		t.Errorf("View of an unused state: %v", err)
	}
	if _, err := os.Stat(dir); err == nil && runtime.GOOS != "windows" {
		t.Error("the folder is still there")
	}
}

const holderVariable = "JOURNAL_TEST_HOLD"

func TestLockDiesWithItsProcess(t *testing.T) {
	if dir := os.Getenv(holderVariable); dir != "" {
		store(t, open(t, dir), 1)
		fmt.Println("holding")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), holderVariable+"="+dir)
	stdin, err := holder.StdinPipe()
	check(t, err)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, "the holder's word", line, "holding\n")

	if _, err := Open(dir); !errors.Is(err, ErrLocked) || !InUse(dir) {
		t.Errorf("beside the holder: Open gives %v, and InUse %v", err, InUse(dir))
	}
	check(t, holder.Process.Kill())
	_ = holder.Wait()
	equal(t, "in use after the kill", InUse(dir), false)
	equal(t, "answers after the kill", said(t, open(t, dir)), []int{1})
}

// Each holder of an unused state removes the lock's file, while the others are opening it.
func TestLockHasOneHolderWhileStatesComeAndGo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 100 {
				j, err := Open(dir)
				if err != nil {
					if !errors.Is(err, ErrLocked) {
						t.Error(err)
					}
					continue
				}
				if holders.Add(1) > 1 {
					t.Error("two hold the lock")
				}
				runtime.Gosched()
				holders.Add(-1)
				j.Close()
			}
		})
	}
	all.Wait()
}

func TestViewsBesideWriters(t *testing.T) {
	const writers, each = 4, 300
	j := open(t, t.TempDir())
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			reader := j.Reader()
			for n := writer * each; n < (writer+1)*each; n++ {
				var r Records
				var answer record.Answer
				var err error
				place := say(&r, n)
				place.Offset, err = j.Append(&r)
				if err := errors.Join(err, reader.Answer(place, &answer)); err != nil || answer.Text != fmt.Sprint(n) {
					t.Errorf("answer %d reads %q, %v", n, answer.Text, err)
				}
				runtime.Gosched()
			}
		})
	}
	done := make(chan struct{})
	go func() { all.Wait(); close(done) }()
	for seen, last := 0, false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		v := view(t, j.dir)
		now := len(said(t, v))
		if now < seen || now != v.History.Answers || v.History.Damaged > 0 || last && now != writers*each {
			t.Errorf("after %d answers, a view has %d, and %+v", seen, now, v.History)
		}
		seen = now
		v.Close()
	}
}

func TestViewLeavesATornTailAlone(t *testing.T) {
	data := sampleJournal(t)
	dir := plant(t, t.TempDir(), data[:len(data)-1])
	view(t, dir)
	equal(t, "the file", contents(t, dir), data[:len(data)-1])
}

var errDisk = errors.New("the disk failed")

// A faultyFile has room for so many more bytes, and may fail in other ways.
type faultyFile struct {
	storage
	room                 int
	truncateErr, syncErr error
	syncs                int
}

func makeFaulty(j *Journal, room int) *faultyFile {
	faulty := &faultyFile{storage: j.file, room: room}
	j.file = faulty
	return faulty
}

func (f *faultyFile) WriteAt(p []byte, offset int64) (int, error) {
	written, err := f.storage.WriteAt(p[:min(len(p), f.room)], offset)
	if f.room -= written; written < len(p) {
		err = errDisk
	}
	return written, err
}

func (f *faultyFile) Truncate(size int64) error {
	if f.truncateErr != nil {
		return f.truncateErr
	}
	return f.storage.Truncate(size)
}

func (f *faultyFile) Sync() error {
	f.syncs++
	return f.syncErr
}

func TestFailedWriteStoresNothing(t *testing.T) {
	var pack Records
	for n := range 3 {
		say(&pack, 10+n)
	}
	for room := 0; room < pack.Len(); room += 7 {
		j := open(t, t.TempDir())
		store(t, j, 1)
		faulty := makeFaulty(j, room)
		if _, err := j.Append(&pack); !errors.Is(err, errDisk) {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
		faulty.room = pack.Len()
		store(t, j, 2)
		j = reopen(t, j)
		equal(t, fmt.Sprint("with room for ", room), said(t, j), []int{1, 2})
		equal(t, "damage", j.History.Damaged, 0)
		j.Close()
	}
}

func TestNoWriteFollowsOneThatCannotBeUndone(t *testing.T) {
	j := open(t, t.TempDir())
	store(t, j, 1)
	faulty := makeFaulty(j, 20)
	faulty.truncateErr = errDisk
	var r Records
	say(&r, 2)
	for range 2 {
		if _, err := j.Append(&r); !errors.Is(err, errDisk) {
			t.Fatalf("Append gives %v", err)
		}
		faulty.room = r.Len()
	}
	j = reopen(t, j)
	store(t, j, 3)
	equal(t, "answers", said(t, j), []int{1, 3})
}

func TestSyncIsSharedAndFailsForGood(t *testing.T) {
	j := open(t, t.TempDir())
	faulty := makeFaulty(j, 1<<20)
	store(t, j, 1)
	check(t, errors.Join(j.Sync(), j.Sync()))
	equal(t, "fsyncs for one write", faulty.syncs, 1)

	for _, faulty.syncErr = range []error{errDisk, nil} {
		store(t, j, 2)
		if err := j.Sync(); !errors.Is(err, errDisk) {
			t.Errorf("Sync gives %v", err)
		}
	}
}

func TestRecordsThatCannotBeEncodedAreNotStored(t *testing.T) {
	j := open(t, t.TempDir())
	var r Records
	r.End(End{Summary: jsontext.Value("{")})
	if _, err := j.Append(&r); err == nil {
		t.Error("a broken record was stored")
	}
	r.Reset()
	r.Start(Start{Model: "a\xff", Opening: jsontext.Value("\"b\xff\"")})
	_, err := j.Append(&r)
	check(t, err)
	equal(t, "a model that is not UTF-8", reopen(t, j).History.Last().Model, "a\ufffd")
}
