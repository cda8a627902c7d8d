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

// ErrNeverFinished means that there is no finished full run to say which answers the job uses.
var ErrNeverFinished = errors.New("the job has no finished full run")

// Prune drops the answers that neither the last finished full run nor any later run used, and
// returns how many it kept and the journal's new size. A crash leaves either the old journal or
// the new one, whole. Only Close may follow it.
func (j *Journal) Prune() (kept int, size int64, err error) {
	var since *Run
	for _, run := range j.History.Runs {
		if run.Finished() && !run.Trial {
			since = run
		}
	}
	if since == nil {
		return 0, 0, ErrNeverFinished
	}
	used, err := j.usedSince(since.Offset)
	if err != nil {
		return 0, 0, err
	}
	path := j.file.Name()
	file, err := os.OpenFile(path+".pruned", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, 0, err
	}
	defer os.Remove(file.Name())
	p := pruner{history: &j.History, since: since.Offset, used: used, out: bufio.NewWriterSize(file, 256<<10)}
	p.write(versionRecord().data)
	_, err = scan(j.file, j.Size(), p.sift)
	// Windows cannot replace a file that is open.
	if err := errors.Join(err, p.out.Flush(), file.Sync(), file.Close(), j.file.Close()); err != nil {
		return 0, 0, err
	}
	j.file = nil
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, 0, err
	}
	return p.kept, p.size, durable.SyncDir(filepath.Dir(path))
}

// usedSince returns, by their starts, the stretches whose answers the runs from an offset on have used.
func (j *Journal) usedSince(since int64) ([]Span, error) {
	used := []Span{{since, j.Size()}}
	runs := 0
	_, err := scan(j.file, j.Size(), func(offset int64, f frame) error {
		if offset >= since && f.kind() == kindStart {
			runs++
		} else if offset >= since && f.kind() == kindReuse {
			used = append(used, decodeSpans(f.payload())...)
			runs--
		}
		return nil
	})
	if runs > 0 {
		// Damage took a run's list, so any answer may be in use.
		used[0].From = 0
	}
	slices.SortFunc(used, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	return used, err
}

// A pruner copies the records that still matter.
type pruner struct {
	history *History
	since   int64
	used    []Span
	out     *bufio.Writer
	size    int64
	kept    int
	// moved maps the old offset of each run to its new one.
	moved map[int64]int64
}

func (p *pruner) write(data []byte) {
	_, _ = p.out.Write(data) // Flush reports the first error
	p.size += int64(len(data))
}

func (p *pruner) sift(offset int64, f frame) error {
	var records Records
	switch f.kind() {
	case kindVersion:
	case kindAnswer:
		for len(p.used) > 0 && p.used[0].To <= offset {
			p.used = p.used[1:]
		}
		if len(p.used) > 0 && p.used[0].From <= offset {
			p.kept++
			p.write(f)
		}
	case kindStart:
		start, err := p.move(offset, f)
		if err != nil {
			return err
		}
		records.Start(start)
	case kindReuse:
		records.Reuse([]Span{{0, p.size}})
	case kindBatch:
		batch, err := decodeBatch(f.payload())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(p.history.Batches, func(open *Batch) bool { return open.Tag == batch.Tag }) {
			batch.Lines = nil
		}
		records.Batch(batch)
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

// move returns a run's start with its offsets made true for the new file.
func (p *pruner) move(offset int64, f frame) (Start, error) {
	if p.moved == nil {
		p.moved = map[int64]int64{}
	}
	p.moved[offset] = p.size
	var start Start
	err := json.Unmarshal(f.payload(), &start)
	start.RedoBefore = p.moved[start.RedoBefore]
	return start, err
}
