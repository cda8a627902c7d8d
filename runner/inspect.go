package runner

import (
	"errors"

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
	if last := state.history.Last(); err == nil && last != nil && last.End == nil {
		err = state.catchUp(&status.Runs[len(status.Runs)-1], last.Offset)
	}
	return status, because(ErrStorage, err)
}

// catchUp counts an unended run's answers themselves, since its timeline lags behind them.
func (s *state) catchUp(run *PastRun, since int64) error {
	if len(run.Timeline) == 0 {
		run.Timeline = []Progress{{At: run.Started, Total: run.Opening.Items}}
	}
	newest := &run.Timeline[len(run.Timeline)-1]
	newest.Done, newest.Errors = run.Opening.Items-run.Opening.ToSend, 0
	return s.Entries(func(entry *journal.Entry) {
		if entry.Place.Offset > since && !entry.Interim && newest.Done < newest.Total {
			if newest.Done++; entry.Status != record.OK {
				newest.Errors++
			}
		}
	})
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
