package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/journal"
)

const (
	stateSuffix = ".batchllm"
	spoolName   = "spool"
	syncEvery   = time.Second
	// The ballast is deleted when the disk fills, to make room for the answers in flight.
	ballastName                 = "ballast"
	ballastPerItem, mostBallast = 8 << 10, 8 << 20
)

// A state is the folder beside an output, or a temporary one for a job that cannot be resumed.
type state struct {
	// Journal is nil in the survey of a job that has never run.
	*journal.Journal
	history   *journal.History
	temporary bool
}

func stateDir(out string) string { return filepath.Clean(out) + stateSuffix }

func openState(out string) (*state, error) {
	s := &state{temporary: out == ""}
	dir := stateDir(out)
	var err error
	if s.temporary {
		dir, err = os.MkdirTemp("", "batchllm-")
	} else {
		err = os.MkdirAll(filepath.Dir(dir), 0o777)
	}
	if err == nil {
		s.Journal, err = journal.Open(dir)
	}
	if errors.Is(err, journal.ErrLocked) {
		return nil, stopf(ErrLocked, "another batchllm is already working on %s", out)
	} else if err != nil {
		return nil, because(ErrStorage, err)
	}
	// A kill may have left a copy of the input behind.
	_ = os.Remove(s.path(uploadName))
	s.history = &s.History
	return s, nil
}

// reopenState is openState for a job that must have run before.
func reopenState(out string) (*state, error) {
	if _, err := os.Stat(stateDir(out)); errors.Is(err, fs.ErrNotExist) {
		return nil, errNoJob(out)
	}
	return openState(out)
}

// viewState reads a job's state with no lock. The state of a job that has never run is empty.
func viewState(out string) (*state, error) {
	if out != "" {
		if stored, err := journal.View(stateDir(out)); err == nil {
			return &state{Journal: stored, history: &stored.History}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, because(ErrStorage, err)
		}
	}
	return &state{history: new(journal.History)}, nil
}

func errNoJob(out string) error {
	return stopf(ErrInvalidJob, "no job has run for %s: there is no state in %s", out, stateDir(out))
}

// suits keeps one shard from replacing the output of another.
func (s *state) suits(job *Job) error {
	var last Opening
	if run := s.history.Last(); run == nil || json.Unmarshal(run.Opening, &last) != nil {
		return nil //nolint:nilerr // a run that cannot be read is no shard
	}
	if shard := job.Select.Shard; last.Shard.Count == shard.Count && last.Shard != shard && !job.Output.Overwrite {
		return stopf(ErrInvalidJob, "%s is the output of shard %d, not %d; give each its own, as in -o 'out-{shard}.jsonl'", job.Output.Path, last.Shard.Index, shard.Index)
	}
	return nil
}

func (s *state) path(name string) string { return filepath.Join(s.Dir(), name) }

// eachOrdered visits the items of the batches that are not collected.
func (s *state) eachOrdered(visit func(*journal.Item)) error {
	for _, batch := range s.history.Batches {
		if batch.Step.Collected {
			continue
		}
		lines, err := s.Lines(batch)
		if err != nil {
			return err
		}
		for _, line := range lines {
			for at := range line.Items {
				visit(&line.Items[at])
			}
		}
	}
	return nil
}

// layBallast does without one if the disk is nearly full already.
func (s *state) layBallast(items int) {
	file, err := os.OpenFile(s.path(ballastName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return
	}
	for block, left := make([]byte, ballastPerItem), min(items, mostBallast/ballastPerItem); left > 0 && err == nil; left-- {
		_, err = file.Write(block)
	}
	if errors.Join(err, file.Close()) != nil {
		s.dropBallast()
	}
}

func (s *state) dropBallast() { _ = os.Remove(s.path(ballastName)) }

// commit stores records so that they survive a power cut.
func (s *state) commit(records *journal.Records) error {
	if _, err := s.Append(records); err != nil {
		return because(ErrStorage, err)
	}
	return s.sync()
}

func (s *state) sync() error {
	if s.temporary {
		return nil
	}
	return because(ErrStorage, s.Sync())
}

// syncUntil bounds what a power cut can take, at the cost of one fsync for many answers.
func (s *state) syncUntil(done <-chan struct{}) error {
	for ticks := time.Tick(syncEvery); !s.temporary; {
		select {
		case <-done:
			return nil
		case <-ticks:
			if err := s.sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *state) close() {
	if s.Journal == nil {
		return
	}
	s.Close()
	if s.temporary {
		os.RemoveAll(s.Dir())
	}
}
