package runner

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
)

// timelinePoints is the most points of one run that Inspect returns.
const timelinePoints = 480

// Inspect says how the job with an output file stands. It never keeps that job from running.
func Inspect(out string) (Status, error) {
	// Asked first, so that a run that ends meanwhile is not taken for one that was killed.
	running := journal.InUse(stateDir(out))
	state, err := viewState(out)
	if err != nil {
		return Status{}, err
	}
	defer state.close()
	if len(state.history.Runs) == 0 && len(state.history.Outputs) > 0 {
		return Status{}, stopf(ErrInvalidJob, "%s was merged from shards; ask about each shard's output instead", out)
	}
	if state.Journal == nil || len(state.history.Runs) == 0 && !running {
		return Status{}, errNoJob(out)
	}
	open, reserved := state.history.Uncollected()
	status := Status{Running: running, OpenBatches: open, SpentUSD: state.history.SpentUSD() + reserved}
	for _, stored := range state.history.Runs {
		run := PastRun{Started: stored.At}
		err = errors.Join(err, json.Unmarshal(stored.Opening, &run.Opening))
		if stored.End != nil {
			err = errors.Join(err, json.Unmarshal(stored.End.Summary, &run.Summary))
		}
		status.Runs = append(status.Runs, run)
	}
	timelines := make([]timeline, len(status.Runs))
	err = errors.Join(err, state.Timelines(func(run int, encoded jsontext.Value) error {
		var point Progress
		err := json.Unmarshal(encoded, &point)
		timelines[run].add(point)
		return err
	}))
	for at, timeline := range timelines {
		status.Runs[at].Timeline = timeline.points
	}
	if err == nil {
		err = state.catchUp(&status)
	}
	return status, because(ErrStorage, err)
}

// catchUp counts the answers that the runs' own records leave out: the timeline of one that has
// not ended lags behind them, and those that Cancel collects come after a run's end.
func (s *state) catchUp(status *Status) error {
	stored := s.history.Runs
	missed := make([]Summary, len(stored))
	if slices.ContainsFunc(stored, func(run *journal.Run) bool { return run.End == nil || run.LateFrom > 0 }) {
		at := -1
		err := s.Entries(func(entry *journal.Entry) {
			for at+1 < len(stored) && stored[at+1].Offset < entry.Place.Offset {
				at++
			}
			if at >= 0 && (stored[at].End == nil || stored[at].LateFrom > 0 && entry.Place.Offset >= stored[at].LateFrom) {
				missed[at].count(entry)
			}
		})
		if err != nil {
			return err
		}
	}
	for at := range status.Runs {
		run, isLast := &status.Runs[at], at == len(stored)-1
		if len(run.Timeline) == 0 {
			run.Timeline = []Progress{{At: run.Started, Total: run.Opening.Items}}
		}
		if run.Summary == nil {
			run.countUnended(missed[at])
		} else if stored[at].LateFrom > 0 {
			run.countLate(missed[at])
		}
		if isLast && status.OpenBatches == 0 || !isLast && stored[at].LateFrom > 0 {
			run.closeBatches()
		}
	}
	return nil
}

func (s *Summary) count(entry *journal.Entry) {
	if entry.Interim {
		return // the next answer to its item carries its cost
	}
	switch s.Items++; entry.Status {
	case record.OK:
		s.OK++
	case record.Truncated:
		s.Truncated++
	default:
		s.Errors++
	}
	if entry.Billed {
		s.add(Traffic{Answered: 1, Usage: entry.Usage, CostUSD: entry.CostUSD})
	}
}

func (run *PastRun) newest() *Progress { return &run.Timeline[len(run.Timeline)-1] }

// countUnended takes all the answers of a run that has no summary. Prune may have dropped some.
func (run *PastRun) countUnended(all Summary) {
	newest := run.newest()
	newest.Done = max(newest.Done, run.Opening.Items-max(0, run.Opening.ToSend-all.Items))
	newest.Errors = max(newest.Errors, min(all.Items-all.OK, newest.Done))
	if all.Answered > newest.Answered {
		newest.Answered, newest.Usage, newest.CostUSD = all.Answered, all.Usage, all.CostUSD+newest.LostUSD
	}
}

// countLate adds what Cancel collected. A batch may hold rows that have since left the input,
// so no more lines are added than the run was waiting for.
func (run *PastRun) countLate(late Summary) {
	summary, newest := run.Summary, run.newest()
	ok := min(late.OK, newest.InBatches)
	truncated := min(late.Truncated, newest.InBatches-ok)
	failed := min(late.Errors, newest.InBatches-ok-truncated)
	summary.OK, summary.Truncated, summary.Errors = summary.OK+ok, summary.Truncated+truncated, summary.Errors+failed
	summary.Missing -= ok + truncated + failed
	newest.Done, newest.Errors = newest.Done+ok+truncated+failed, newest.Errors+truncated+failed
	summary.add(late.Traffic)
	newest.add(late.Traffic)
}

// closeBatches says that the batches which the run left open are so no longer.
func (run *PastRun) closeBatches() {
	if run.newest().InBatches = 0; run.Summary == nil {
		return
	}
	if run.Summary.Stopped == ErrPending && run.Summary.OpenBatches > 0 {
		run.Summary.Stopped, run.Summary.StopMessage = ErrInterrupted, "its batches were cancelled"
	}
	run.Summary.OpenBatches = 0
}

// A timeline thins its points as they come: each stands for stride of them, and is the last of those.
type timeline struct {
	points       []Progress
	stride, held int
}

func (t *timeline) add(point Progress) {
	if len(t.points) > 1 && t.held < t.stride {
		last := &t.points[len(t.points)-1]
		point.Outage = point.Outage || last.Outage
		*last, t.held = point, t.held+1
		return
	}
	if len(t.points) == timelinePoints {
		for at := 1; at < timelinePoints/2; at++ {
			outage := t.points[2*at].Outage || t.points[2*at+1].Outage
			t.points[at] = t.points[2*at+1]
			t.points[at].Outage = outage
		}
		t.points, t.stride = t.points[:timelinePoints/2], max(1, t.stride)*2
	}
	t.points, t.held = append(t.points, point), 1
}

// Prune drops the stored answers that neither the job's last finished full run nor any later run used.
func Prune(out string) (Pruned, error) {
	state, err := reopenState(out)
	if err != nil {
		return Pruned{}, err
	}
	defer state.close()
	pruned := Pruned{BytesBefore: state.Size()}
	pruned.Kept, pruned.BytesAfter, err = state.Prune()
	if errors.Is(err, journal.ErrNeverFinished) {
		return Pruned{}, stopf(ErrInvalidJob, "no full run of %s has finished, so any stored answer may still be needed; finish one, then prune", out)
	} else if err != nil {
		return Pruned{}, because(ErrStorage, err)
	}
	pruned.Dropped = state.history.Answers - pruned.Kept
	return pruned, nil
}
