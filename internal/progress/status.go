package progress

import (
	"io"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

// A State is how a job stands, in one word for scripts.
type State string

// The states.
const (
	Running  State = "running"
	Finished State = "finished" // every row has its line, though some may be errors
	Trial    State = "trial"    // a trial finished, and the full job is still to run
	Pending  State = "pending"  // provider batches are open, and no process waits for them
	Stopped  State = "stopped"  // the last run ended early, and said why
	Killed   State = "killed"   // the last run ended with no last word
)

// A Standing is how a job stands: its last run, and the cost of all its runs.
type Standing struct {
	State   State `json:"state"`
	Running bool  `json:"running"`
	Total   int   `json:"total"`
	Done    int   `json:"done"`
	Missing int   `json:"missing"`
	// Until a run ends, OK and Truncated are unknown, and Errors counts all its lines that are not ok.
	OK          *int    `json:"ok,omitzero"`
	Truncated   *int    `json:"truncated,omitzero"`
	Errors      int     `json:"errors"`
	OpenBatches int     `json:"open_batches"`
	Runs        int     `json:"runs"`
	CostUSD     float64 `json:"cost_usd,omitzero"`
	// SpentUSD is what counts against --max-cost in the next run.
	SpentUSD float64   `json:"spent_usd,omitzero"`
	Started  time.Time `json:"started,omitzero"`

	Opening  *runner.Opening  `json:"opening,omitzero"`
	Progress *runner.Progress `json:"progress,omitzero"`
	Summary  *runner.Summary  `json:"summary,omitzero"`
}

// StandingOf boils a Status down to what matters now.
func StandingOf(status runner.Status) Standing {
	s := Standing{Running: status.Running, OpenBatches: status.OpenBatches, Runs: len(status.Runs), SpentUSD: status.SpentUSD}
	for _, run := range status.Runs {
		if run.Summary != nil {
			s.CostUSD += run.Summary.CostUSD
		} else if latest := latestOf(run); latest != nil {
			s.CostUSD += latest.CostUSD
		}
	}
	if len(status.Runs) > 0 {
		s.count(status.Runs[len(status.Runs)-1])
	}
	s.State = s.state()
	return s
}

func latestOf(run runner.PastRun) *runner.Progress {
	if len(run.Timeline) == 0 {
		return nil
	}
	return &run.Timeline[len(run.Timeline)-1]
}

func (s *Standing) count(run runner.PastRun) {
	s.Started, s.Opening, s.Summary = run.Started, &run.Opening, run.Summary
	s.Total, s.Done = run.Opening.Items, run.Opening.Stored
	if summary := run.Summary; summary != nil {
		s.Total, s.Done = summary.Items, summary.Items-summary.Missing
		s.OK, s.Truncated, s.Errors = &summary.OK, &summary.Truncated, summary.Errors
	} else if s.Progress = latestOf(run); s.Progress != nil {
		s.Done, s.Errors = s.Progress.Done, s.Progress.Errors
	}
	s.Missing = s.Total - s.Done
}

func (s *Standing) state() State {
	switch {
	case s.Running:
		return Running
	case s.OpenBatches > 0:
		return Pending
	case s.Runs == 0:
		return Stopped
	case s.Summary == nil:
		return Killed
	case s.Summary.Stopped != "" && s.Summary.Stopped != runner.ErrRowsFailed:
		return Stopped
	case s.Opening.Trial:
		return Trial
	default:
		return Finished
	}
}

var stateWords = map[State]struct{ meaning, next string }{
	Running:  {"running", ""},
	Finished: {"finished", ""},
	Trial:    {"a trial finished", "Run the command without --limit or --random for the full job."},
	Pending:  {"waiting for provider batches", "Run the job's command again to collect them, or `batchllm cancel` to give them up."},
	Stopped:  {"stopped", "Run the job's command again to continue."},
	Killed:   {"killed, crashed or out of disk", "Every stored answer is kept. Run the job's command again to continue."},
}

// WriteText describes the job whose output is called name.
func (s Standing) WriteText(w io.Writer, name string) error {
	words := stateWords[s.State]
	lines := table{name + ": " + words.meaning}
	if s.Opening != nil {
		lines.add("Model", modelsAt(*s.Opening))
		lines.add("Started", aside(Moment(s.Started), "run "+human.Count(s.Runs)))
		lines = append(lines, s.lastRun()...)
	}
	if s.Runs > 1 && s.CostUSD > 0 {
		lines.add("All runs", human.Dollars(s.CostUSD))
	}
	lines.add("Open", batches(s.OpenBatches))
	if words.next != "" {
		lines = append(lines, words.next)
	}
	return writeLines(w, lines)
}

func (s Standing) lastRun() table {
	unit := unitOf(*s.Opening)
	var lines table
	switch {
	case s.Summary != nil:
		summary := *s.Summary
		summary.OpenBatches = 0 // the Standing's own count is newer
		lines = summaryLines(summary, unit)
		if summary.Stopped != runner.ErrRowsFailed && summary.StopMessage != "" {
			for i, line := range paragraph(summary.StopMessage) {
				lines.add(firstOnly(i, "Stopped"), line)
			}
		}
		if !summary.RetryAt.IsZero() {
			lines.add("Retry", "after "+Moment(summary.RetryAt))
		}
	case s.Progress != nil && s.Running:
		lines.add("Progress", progressLine(time.Now(), *s.Progress, unit))
		lines.add("As of", Moment(s.Progress.At))
	default:
		lines.add("Progress", human.Count(s.Done)+" of "+human.Plural(s.Total, unit))
	}
	return lines
}
