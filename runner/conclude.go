package runner

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/sink"
)

// conclude puts the output in place if it is whole, and stores and returns how the run ended.
func (r *run) conclude(out *output, stopped error) (Summary, error) {
	now := time.Now()
	last := r.progress(now, 0, wait{})
	r.observe(last)

	summary := r.summarize(now, out.lines)
	var closing error
	summary.Output, closing = out.finish(r.state, stopped == nil)
	stopped = cmp.Or(stopped, closing)
	finished := stopped == nil
	if finished {
		stopped = r.job.Rerun.judge(summary, r.noun())
		if out.stayPartial {
			r.notify(Info, "trial", "This was a trial, so %s is as the full run left it; the trial's rows are in %s.", out.Path, summary.Output)
		}
		if advice := r.pruneAdvice(); advice != "" {
			summary.Advice = append(summary.Advice, advice)
		}
	}
	for _, note := range sink.Notes(out.writer) {
		r.notify(Warning, "output", "%s", note)
	}

	summary, stopped = summary.endedBy(stopped)
	var records journal.Records
	records.Progress(marshal(last))
	records.End(journal.End{At: now, Finished: finished, Summary: marshal(summary)})
	if err := r.state.commit(&records); err != nil && finished {
		return summary.endedBy(err)
	}
	if finished {
		_ = os.Remove(r.state.path(rowsName)) // the budget is renewed, so the list is of no more use
	}
	return summary, stopped
}

// judge returns ErrRowsFailed if more lines are bad than the job allows.
func (r Rerun) judge(summary Summary, noun string) error {
	bad := summary.Errors + summary.Truncated
	if bad <= r.MaxErrors || float64(bad) <= r.MaxErrorShare*float64(summary.Items)+1e-9 {
		return nil
	}
	if summary.Items == 1 {
		return stopf(ErrRowsFailed, "the one %s is not ok", noun)
	}
	verb := "are"
	if bad == 1 {
		verb = "is"
	}
	return stopf(ErrRowsFailed, "%s of %s %s not ok", human.Count(bad), human.Plural(summary.Items, noun), verb)
}

func (s Summary) endedBy(err error) (Summary, error) {
	if err == nil {
		return s, nil
	}
	stop := asStop(err)
	s.Stopped, s.StopMessage, s.RetryAt = stop.Reason, stop.Error(), stop.RetryAt
	return s, stop
}

func (r *run) summarize(now time.Time, lines lineCount) Summary {
	summary := Summary{
		Items: r.opening.Items, OK: lines.ok, Truncated: lines.truncated, Errors: lines.errors,
		Missing: r.opening.Items - lines.ok - lines.truncated - lines.errors, Stored: r.opening.Stored,
		Causes: lines.causes, Seconds: now.Sub(r.started).Seconds(), Resumable: !r.state.temporary,
	}
	summary.OpenBatches, _ = r.state.history.Uncollected()
	slices.SortStableFunc(summary.Causes, func(a, b Cause) int { return b.Count - a.Count })
	for _, l := range r.lanes {
		if l.report.Requests+l.report.Answered == 0 {
			continue
		}
		summary.add(l.report.Traffic)
		summary.Lanes = append(summary.Lanes, l.summarize(now))
		if advice := l.capAdvice(l.throttle.State(now)); advice != "" {
			summary.Advice = append(summary.Advice, advice)
		}
	}
	slices.SortStableFunc(summary.Lanes, func(a, b Lane) int { return b.Answered - a.Answered })
	return summary
}

func (l *lane) summarize(now time.Time) Lane {
	report, state := l.report, l.throttle.State(now)
	measured := &report.Measured
	report.Limits, report.Binding, report.Used = state.Limits, state.Plan.Binding, state.Used
	report.LatencySeconds = l.latency.Seconds() / float64(max(1, measured.Answers))
	l.measure(measured, state)
	return report
}
