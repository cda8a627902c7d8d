package report

import (
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

// A run is one run with its latest figures, whether or not it lived to give a summary.
type run struct {
	runner.PastRun
	runner.Traffic
	number   int // from 1
	standing progress.Standing
	latest   runner.Progress
	seconds  float64
}

func runsOf(status runner.Status) []run {
	runs := make([]run, len(status.Runs))
	for i, past := range status.Runs {
		r := run{PastRun: past, number: i + 1}
		if len(past.Timeline) > 0 {
			r.latest = past.Timeline[len(past.Timeline)-1]
			r.Traffic, r.seconds = r.latest.Traffic, max(0, r.latest.At.Sub(past.Started).Seconds())
		}
		if past.Summary != nil {
			r.Traffic, r.seconds = past.Summary.Traffic, past.Summary.Seconds
		}
		then := status
		if i < len(runs)-1 {
			then = runner.Status{Runs: status.Runs[i : i+1], OpenBatches: r.summary().OpenBatches}
		}
		r.standing = progress.StandingOf(then)
		runs[i] = r
	}
	return runs
}

// summary is empty for a run that has not given one.
func (r run) summary() runner.Summary {
	if r.Summary == nil {
		return runner.Summary{}
	}
	return *r.Summary
}

func (r run) finished() bool {
	return r.standing.State == progress.Finished || r.standing.State == progress.Trial
}

func (r run) worked() bool {
	return r.Requests > 0 || r.Answered > 0 || r.latest.InFlight > 0 || r.usedBatches()
}

func (r run) usedBatches() bool {
	return r.summary().OpenBatches > 0 || r.Requests == 0 && r.Answered > 0 ||
		slices.ContainsFunc(r.Timeline, func(p runner.Progress) bool { return p.InBatches > 0 })
}

// notOK counts the finished lines that are errors or truncated.
func (r run) notOK() int { return r.standing.Errors + r.summary().Truncated }

// unit is what the output's lines are called: samples and chunks make several of a row.
func (r run) unit() string {
	if r.Opening.Items > r.Opening.Rows {
		return "line"
	}
	return "row"
}

// mostSpans bounds the points in a chart.
const mostSpans = 120

// A span is the stretch of a run between two readings of its progress.
type span struct {
	from, to      float64 // seconds since the start
	before, after runner.Progress
	// down is the seconds of outage.
	down float64
}

func (s span) seconds() float64 { return s.to - s.from }

// spans joins readings that lie close together, since a rate over an instant is noise.
func (r run) spans() []span {
	var spans []span
	open := span{before: runner.Progress{At: r.Started}}
	shortest := r.latest.At.Sub(r.Started).Seconds() / mostSpans
	for _, reading := range r.Timeline {
		at := reading.At.Sub(r.Started).Seconds()
		if at <= open.to {
			continue // the clock was set back
		}
		if reading.Outage {
			open.down += at - open.to
		}
		open.to, open.after = at, reading
		if open.seconds() >= shortest {
			spans = append(spans, open)
			open = span{from: at, to: at, before: reading}
		}
	}
	if open.seconds() > 0 {
		spans = append(spans, open)
	}
	if n := len(spans); n > 1 && spans[n-1].seconds() < spans[n-2].seconds()/2 {
		last, previous := spans[n-1], &spans[n-2]
		previous.to, previous.after, previous.down = last.to, last.after, previous.down+last.down
		spans = spans[:n-1]
	}
	return spans
}

// An outage is a stretch in which an endpoint was down, in seconds since the start.
type outage struct{ from, to float64 }

func outagesIn(spans []span) (outages []outage, total time.Duration) {
	for _, s := range spans {
		total += time.Duration(s.down * float64(time.Second))
		switch n := len(outages); {
		case s.down == 0:
		case n > 0 && outages[n-1].to == s.from:
			outages[n-1].to = s.to
		default:
			outages = append(outages, outage{s.from, s.to})
		}
	}
	return outages, total
}
