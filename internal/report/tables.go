package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

const (
	mostLanes = 24
	mostRuns  = 15
	// blank fills a cell that has no figure.
	blank = "–"
)

// A table with no rows is left off the page.
type table struct {
	Title   string
	Columns []string
	Rows    []tableRow
	Note    string
}

type tableRow struct {
	Name, Detail string
	Tone         tone
	Cells        []string
}

func planTable(r run, spans []span) table {
	t := table{Title: "The plan, and what happened", Columns: []string{"Planned", "Actual", "Difference"}}
	if !r.finished() {
		t.Columns = []string{"Planned", "So far"}
	}
	add := func(name string, planned, actual float64, word func(float64) string) {
		if planned <= 0 {
			return
		}
		cells := []string{word(planned), blank, blank}
		if actual > 0 {
			cells[1], cells[2] = word(actual), difference(planned, actual)
		}
		t.Rows = append(t.Rows, tableRow{Name: name, Cells: cells[:len(t.Columns)]})
	}
	var pace, inFlight float64
	if r.seconds > 0 {
		pace = float64(r.Requests-r.Throttled-r.Failed) / r.seconds * 60
	}
	for _, s := range spans {
		inFlight += float64(s.after.InFlight) * s.seconds() / spans[len(spans)-1].to
	}
	expected := r.Opening.Expected
	add("Time", expected.Seconds, r.seconds, human.Seconds)
	add("Cost", expected.CostUSD, r.CostUSD, human.Dollars)
	add("Answered requests a minute", expected.RequestsPerMinute, pace, human.Compact[float64])
	add("Mean requests in flight", float64(expected.Concurrency), inFlight, human.Compact[float64])
	return t
}

func difference(planned, actual float64) string {
	switch percent := math.Round((actual/planned - 1) * 100); {
	case percent > 0:
		return "+" + human.Count(percent) + "%"
	case percent < 0:
		return "−" + human.Count(-percent) + "%"
	default:
		return "0%"
	}
}

func lanesTable(lanes []runner.Lane) table {
	t := table{Title: "Endpoints", Columns: []string{"Answers", "Requests", "429s", "Failed", "Latency", "Most in flight", "Cost", "Limit", "Used"}}
	for _, lane := range lanes[:min(len(lanes), mostLanes)] {
		latency, limit, used := blank, blank, blank
		if lane.LatencySeconds > 0 {
			latency = human.Seconds(lane.LatencySeconds)
		}
		if lane.Binding != "" {
			limit, used = limitOf(lane), human.Percent(lane.Used)
		}
		t.Rows = append(t.Rows, tableRow{Name: lane.Model, Detail: lane.Endpoint, Cells: []string{
			human.Count(lane.Answered), human.Count(lane.Requests), human.Count(lane.Throttled), human.Count(lane.Failed),
			latency, human.Count(lane.PeakInFlight), costOf(lane.Traffic), limit, used,
		}})
	}
	if rest := len(lanes) - mostLanes; rest > 0 {
		t.Note = "And " + human.Count(rest) + " more, with less traffic."
	}
	return t
}

// runsTable lists the newest runs, and sums up all of them.
func runsTable(runs []run) table {
	if len(runs) < 2 {
		return table{}
	}
	t := table{Title: "Runs", Columns: []string{"Ending", "Done", "Not ok", "New answers", "Time", "Cost"}}
	var all runner.Traffic
	var seconds float64
	for _, r := range slices.Backward(runs) {
		all.Answered, all.CostUSD, all.Unpriced, seconds = all.Answered+r.Answered, all.CostUSD+r.CostUSD, all.Unpriced+r.Unpriced, seconds+r.seconds
		if len(t.Rows) == mostRuns {
			continue
		}
		t.Rows = append(t.Rows, tableRow{Name: "Run " + human.Count(r.number), Detail: progress.Moment(r.Started), Tone: verdictOn(r).Tone, Cells: []string{
			endingOf(r), human.Count(r.standing.Done) + " of " + human.Count(r.standing.Total), human.Count(r.notOK()),
			human.Count(r.Answered), human.Seconds(r.seconds), costOf(r.Traffic),
		}})
	}
	t.Note = fmt.Sprintf("In all, %s runs since %s: %s in %s, cost %s.",
		human.Count(len(runs)), progress.Moment(runs[0].Started), human.Plural(all.Answered, "answer"), human.Seconds(seconds), costOf(all))
	if len(runs) > mostRuns {
		t.Note = fmt.Sprintf("The newest %d are listed. %s", mostRuns, t.Note)
	}
	return t
}

func endingOf(r run) string {
	if r.standing.State == progress.Stopped {
		return "stopped: " + string(r.summary().Stopped)
	}
	return string(r.standing.State)
}
