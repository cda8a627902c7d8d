package journal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// begin starts a run that uses some earlier answers.
func begin(t testing.TB, j *Journal, start Start, reused ...Span) {
	t.Helper()
	write(t, j, func(r *Records) { r.Start(start); r.Reuse(reused) })
}

func finish(t testing.TB, j *Journal) {
	t.Helper()
	write(t, j, func(r *Records) { r.End(End{Finished: true}) })
}

func prune(t testing.TB, j *Journal) *Journal {
	t.Helper()
	j = reopen(t, j)
	kept, size, err := j.Prune()
	check(t, err)
	j = reopen(t, j)
	equal(t, "answers, bytes and damage", []int{j.History.Answers, int(j.Size()), j.History.Damaged}, []int{kept, int(size), 0})
	return j
}

// outgrown returns a journal whose last run used answers 2 and 3, but not 1.
func outgrown(t *testing.T) *Journal {
	j := open(t, t.TempDir())
	begin(t, j, Start{})
	store(t, j, 1)
	second := store(t, j, 2)
	finish(t, j)
	begin(t, j, Start{}, second)
	store(t, j, 3)
	finish(t, j)
	return j
}

func TestPruneKeepsWhatTheLastFullRunAndLaterOnesUsed(t *testing.T) {
	checkSeeded(t, func(r *rapid.T) {
		j := open(t, t.TempDir())
		defer func() { j.Close() }()
		next, prunable, used := 0, false, map[int]bool{}
		for range rapid.IntRange(1, 5).Draw(r, "runs") {
			trial, finishes := rapid.Bool().Draw(r, "trial"), rapid.Bool().Draw(r, "finishes")
			if finishes && !trial {
				prunable, used = true, map[int]bool{}
			}
			var reused []Span
			numbers := said(t, j)
			for at, s := range readAll(t, j) {
				if rapid.Bool().Draw(r, "reused") {
					used[numbers[at]], reused = true, append(reused, Span{s.Place.Offset, s.Place.Offset + int64(s.Place.Size)})
				}
			}
			begin(t, j, Start{Trial: trial}, reused...)
			for range rapid.IntRange(0, 3).Draw(r, "bought") {
				next++
				store(t, j, next)
				used[next] = true
			}
			if finishes {
				finish(t, j)
			}
			if prunable && rapid.Bool().Draw(r, "prune") {
				want := slices.DeleteFunc(said(t, j), func(n int) bool { return !used[n] })
				if j = prune(t, j); !slices.Equal(said(t, j), want) {
					r.Fatalf("kept %v, want %v", said(t, j), want)
				}
			}
		}
	})
}

func TestPruneNeedsAFinishedFullRunAndTheLock(t *testing.T) {
	j := open(t, t.TempDir())
	begin(t, j, Start{Trial: true})
	finish(t, j)
	begin(t, j, Start{})
	if _, _, err := reopen(t, j).Prune(); !errors.Is(err, ErrNeverFinished) {
		t.Errorf("after a trial and a kill: %v", err)
	}
	if _, _, err := view(t, outgrown(t).dir).Prune(); err == nil {
		t.Error("a view was pruned")
	}
}

func TestPruneKeepsMoneyBatchesAndOutputs(t *testing.T) {
	j := open(t, t.TempDir())
	write(t, j, func(r *Records) { r.Batch(&sampleBatch, sampleLines); r.Output(sampleOutput); r.Reserve(1, 64) })
	begin(t, j, Start{})
	finish(t, j)
	begin(t, j, Start{Endpoints: []string{"a", "b"}})
	closed := sampleBatch
	closed.Tag = "closed"
	write(t, j, func(r *Records) {
		r.Batch(&closed, sampleLines)
		r.Step(Step{Tag: "tag", ID: "batch_1"})
		r.Step(Step{Tag: "closed", Collected: true, CostUSD: 4, Closed: true, Outlook: sampleStep.Outlook})
		r.Reserve(1, 2)
		r.Settle(0, 1)
	})
	j = prune(t, j)
	h := j.History
	equal(t, "spent", h.SpentUSD(), 7)
	equal(t, "outlook", h.Outlook, sampleStep.Outlook)
	equal(t, "outputs", h.Outputs, []Output{sampleOutput})
	equal(t, "pool", h.Last().Endpoints, []string{"a", "b"})
	want := sampleBatch
	want.Offset, want.Step = int64(versionRecord().Len()), Step{Tag: "tag", ID: "batch_1"}
	equal(t, "batches", h.Batches, []*Batch{&want})
	lines, err := j.Lines(&want)
	check(t, err)
	equal(t, "lines", lines, sampleLines)

	once := contents(t, j.dir)
	equal(t, "a second pruning", contents(t, prune(t, j).dir), once)
}

func TestInterruptedRedoContinuesAfterPrune(t *testing.T) {
	for _, startLost := range []bool{false, true} {
		j := outgrown(t)
		redo := Start{Redo: "all", RedoBefore: j.Size()}
		begin(t, j, redo)
		store(t, j, 4)
		begin(t, j, redo)
		store(t, j, 5)
		if startLost {
			_, err := j.file.WriteAt([]byte("x"), redo.RedoBefore)
			check(t, err)
		}
		j = prune(t, j)
		var fresh []int
		numbers := said(t, j)
		for at, s := range readAll(t, j) {
			if s.Place.Offset >= j.History.Last().RedoBefore {
				fresh = append(fresh, numbers[at])
			}
		}
		equal(t, "answers that the redo has bought", fresh, []int{4, 5})
	}
}

func TestPruneDropsNothingWhenAListIsLost(t *testing.T) {
	j := outgrown(t)
	first := readAll(t, j)[0].Place
	from := j.Size()
	begin(t, j, Start{}, Span{first.Offset, first.Offset + int64(first.Size)})
	to := store(t, j, 4).From
	whole := contents(t, j.dir)
	for _, lost := range []Span{{to - 1, to}, {from, to}} {
		data := slices.Clone(whole)
		for at := lost.From; at < lost.To; at++ {
			data[at] ^= 0xff
		}
		equal(t, "answers", said(t, prune(t, prune(t, open(t, plant(t, t.TempDir(), data))))), []int{1, 2, 3, 4})
	}
}

// Until the rename, which is atomic, Prune has written only some of its scratch file.
func TestCrashDuringPrune(t *testing.T) {
	j := outgrown(t)
	before := contents(t, j.dir)
	after := contents(t, prune(t, j).dir)
	dir := plant(t, t.TempDir(), before)
	scratch := filepath.Join(dir, prunedName)
	for _, size := range []int{0, 1, len(after) / 2, len(after)} {
		check(t, os.WriteFile(scratch, after[:size], 0o600))
		j := open(t, dir)
		equal(t, "answers", said(t, j), []int{1, 2, 3})
		if _, err := os.Stat(scratch); err == nil {
			t.Error("the scratch file is still there")
		}
		j.Close()
	}
	equal(t, "a later pruning", contents(t, prune(t, open(t, dir)).dir), after)
}

// A dyingFile fails once so many reads have been made.
type dyingFile struct {
	storage
	reads int
}

func (f *dyingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.reads--; f.reads < 0 {
		return 0, errDisk
	}
	return f.storage.ReadAt(p, offset)
}

func TestFailedPruneLeavesTheJournalAsItWas(t *testing.T) {
	j := outgrown(t)
	write(t, j, func(r *Records) { r.Progress(make([]byte, 3*bufferSize)) })
	before := contents(t, j.dir)
	for reads := 0; ; reads++ {
		j = reopen(t, j)
		j.file = &dyingFile{j.file, reads}
		if _, _, err := j.Prune(); !errors.Is(err, errDisk) {
			check(t, err)
			break
		}
		if _, err := os.Stat(filepath.Join(j.dir, prunedName)); err == nil || !slices.Equal(contents(t, j.dir), before) {
			t.Fatalf("a failure after %d reads changed the state", reads)
		}
	}
	equal(t, "answers", said(t, reopen(t, j)), []int{2, 3})
}
