package journal

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/internal/durable"
)

// prunedName is the new journal while it is being written.
const prunedName = "journal.pruned"

// ErrNeverFinished means that there is no finished full run to say which answers the job uses.
var ErrNeverFinished = errors.New("the job has no finished full run")

// Prune drops the answers that neither the last finished full run nor any later run used, and
// returns how many it kept and the journal's new size. A crash leaves either the old journal or
// the new one, whole. It must come straight after Open, and only Close may follow it.
func (j *Journal) Prune() (kept int, size int64, err error) {
	if j.lock == nil {
		return 0, 0, errors.New("a view of a journal cannot be pruned")
	}
	p, err := j.newPruner()
	if err != nil {
		return 0, 0, err
	}
	file, err := os.OpenFile(filepath.Join(j.dir, prunedName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, 0, err
	}
	defer os.Remove(file.Name())
	p.out = bufio.NewWriterSize(file, bufferSize)
	p.write(versionRecord().data)
	found, err := scan(j.file, j.Size(), p.sift)
	if err == nil && found.end != j.Size() {
		err = errors.New(j.path() + " changed while it was being pruned")
	}
	// Windows cannot replace a file that is open.
	err = cmp.Or(err, p.out.Flush(), file.Sync(), file.Close(), j.file.Close())
	if j.file = nil; err != nil {
		return 0, 0, err
	}
	if err := os.Rename(file.Name(), j.path()); err != nil {
		return 0, 0, err
	}
	return p.kept, p.size, durable.SyncDir(j.dir)
}

// A pruner copies the records that still matter.
type pruner struct {
	history *History
	// since is where the last finished full run begins.
	since int64
	// used holds the stretches whose answers are kept, and cutoffs the runs' RedoBefore.
	// Both are in order, and shrink as the copying passes them.
	used    []Span
	cutoffs []int64
	// moved maps each cutoff that was passed to its offset in the new file.
	moved map[int64]int64

	out  *bufio.Writer
	size int64
	kept int
}

func (j *Journal) newPruner() (_ *pruner, err error) {
	p := &pruner{history: &j.History, since: -1, moved: map[int64]int64{}}
	for _, run := range j.History.Runs {
		if run.Finished() && !run.Trial {
			p.since = run.Offset
		}
		if run.RedoBefore > 0 {
			p.cutoffs = append(p.cutoffs, run.RedoBefore)
		}
	}
	if p.since < 0 {
		return nil, ErrNeverFinished
	}
	slices.Sort(p.cutoffs)
	p.used, err = j.usedSince(p.since)
	return p, err
}

// usedSince returns, by their starts, the stretches whose answers the runs from an offset on have used.
func (j *Journal) usedSince(since int64) ([]Span, error) {
	used := []Span{{since, j.Size()}}
	// A run's list comes straight after its start. Where damage may have taken one, any answer may be in use.
	end, listDue := since, false
	_, err := scan(j.file, j.Size(), func(offset int64, f frame) error {
		if offset < since {
			return nil
		}
		if offset > end || listDue && f.kind() != kindReuse {
			used[0].From = 0
		}
		end, listDue = offset+int64(len(f)), f.kind() == kindStart
		if f.kind() == kindReuse {
			used = append(used, decodeSpans(f.payload())...)
		}
		return nil
	})
	if listDue {
		used[0].From = 0
	}
	slices.SortFunc(used, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	return used, err
}

func (p *pruner) write(data []byte) {
	_, _ = p.out.Write(data) // Flush reports the first error
	p.size += int64(len(data))
}

func (p *pruner) sift(offset int64, f frame) error {
	for len(p.cutoffs) > 0 && p.cutoffs[0] <= offset {
		p.moved[p.cutoffs[0]], p.cutoffs = p.size, p.cutoffs[1:]
	}
	var records Records
	switch f.kind() {
	case kindVersion:
	case kindAnswer:
		if p.inUse(offset) {
			p.kept++
			p.write(f)
		}
	case kindStart:
		var start Start
		if err := json.Unmarshal(f.payload(), &start); err != nil {
			return err
		}
		start.RedoBefore = p.moved[start.RedoBefore]
		records.Start(start)
	case kindReuse:
		records.Reuse([]Span{{0, p.size}})
	case kindBatch:
		return p.siftBatch(offset, f)
	case kindReserve, kindSettle, kindProgress:
		if offset >= p.since {
			p.write(f)
		}
	default:
		p.write(f)
	}
	p.write(records.data)
	return records.err
}

func (p *pruner) inUse(offset int64) bool {
	for len(p.used) > 0 && p.used[0].To <= offset {
		p.used = p.used[1:]
	}
	return len(p.used) > 0 && p.used[0].From <= offset
}

// siftBatch keeps an open batch whole, and of a closed one enough for its cost to count.
func (p *pruner) siftBatch(offset int64, f frame) error {
	if slices.ContainsFunc(p.history.Batches, func(open *Batch) bool { return open.Offset == offset }) {
		p.write(f)
		return nil
	}
	batch, err := decodeBatch(f.payload())
	if err != nil {
		return err
	}
	var records Records
	records.Batch(batch, nil)
	p.write(records.data)
	return records.err
}
