package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

// A tone is a colour, as the style sheet names it.
type tone string

const (
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
	active  tone = "active"
	second  tone = "second"
	quiet   tone = "quiet"
)

// A verdict is how the job stands after its last run.
type verdict struct {
	Tone     tone
	Headline string
	Setting  []string
	Details  []string
	Parts    []part
}

// A part is the lines of one status.
type part struct {
	Tone  tone
	Lines int
	Label string
}

func verdictOn(r run) verdict {
	v := verdict{Setting: settingOf(r), Parts: partsOf(r)}
	total := human.Plural(r.standing.Total, r.unit())
	done := human.Count(r.standing.Done) + " of " + total + " done"
	summary := r.summary()
	switch r.standing.State {
	case progress.Running:
		v.Tone, v.Headline, v.Details = active, "Running: "+done, forecastOf(r)
	case progress.Pending:
		v.Tone, v.Headline = active, "Waiting for batches: "+done
		v.Details = []string{"Open batches: " + human.Count(r.standing.OpenBatches) + ". Run the same command again to collect them."}
	case progress.Killed:
		v.Tone, v.Headline = bad, "Killed or crashed: "+done
		v.Details = []string{"Every stored answer is kept. A full disk can end a job this way too. Run the same command again to continue."}
	case progress.Stopped:
		v.Tone, v.Headline, v.Details = bad, "Stopped: "+done, stopOf(summary)
		if summary.Stopped.Temporary() || summary.Stopped == runner.ErrInterrupted {
			v.Tone = warning
		}
	default:
		v.Tone, v.Headline, v.Details = finishOf(r)
	}
	return v
}

func finishOf(r run) (t tone, headline string, details []string) {
	t, headline = good, "Finished: "
	if r.Opening.Trial {
		headline = "Trial finished: "
		details = append(details, "The whole input has "+human.Plural(r.Opening.InputRows, "row")+". Run it without --limit or --random for the full job.")
	}
	if r.notOK() > 0 {
		t, headline = warning, headline+human.Count(r.summary().OK)+" of "
	} else if r.standing.Total > 1 {
		headline += "all "
	}
	if r.summary().OK == 0 {
		t = bad
	}
	switch stored := r.summary().Stored; {
	case stored > 0 && !r.worked():
		details = append(details, "This run sent nothing: earlier runs had every answer.")
	case stored > 0:
		details = append(details, "Earlier runs had already answered "+human.Plural(stored, r.unit())+".")
	}
	return t, headline + human.Plural(r.standing.Total, r.unit()) + " ok", details
}

func stopOf(summary runner.Summary) []string {
	const mostLines = 8
	details := strings.FieldsFunc(cmp.Or(summary.StopMessage, string(summary.Stopped)), func(r rune) bool { return r == '\n' })
	details = details[:min(len(details), mostLines)]
	when := ""
	switch {
	case !summary.RetryAt.IsZero():
		when = " after " + progress.Moment(summary.RetryAt)
	case !summary.Stopped.Temporary() && summary.Stopped != runner.ErrInterrupted:
		when = " once that is fixed"
	}
	return append(details, "Every stored answer is kept. Run the same command again"+when+" to continue.")
}

func forecastOf(r run) []string {
	p := r.latest
	if p.At.IsZero() {
		return []string{"It has only just started."}
	}
	sentences := []string{"This is how it stood at " + progress.Moment(p.At) + "."}
	if p.SecondsLeft > 0 {
		sentences = append(sentences, "About "+human.Seconds(p.SecondsLeft)+" was left.")
	}
	if p.FinalCostUSD > 0 {
		sentences = append(sentences, "It should cost "+human.Dollars(p.FinalCostUSD)+" in all.")
	}
	if p.Waiting != "" {
		sentences = append(sentences, "Waiting: "+p.Waiting+".")
	}
	return []string{strings.Join(sentences, " ")}
}

func settingOf(r run) []string {
	o := r.Opening
	setting := []string{firstOf(o.Models), firstOf(o.Endpoints)}
	if o.BatchAPI {
		setting = append(setting, "Batch API")
	}
	if o.Shard.Count > 1 {
		setting = append(setting, fmt.Sprintf("shard %d of %d", o.Shard.Index, o.Shard.Count))
	}
	if !o.Deadline.IsZero() {
		setting = append(setting, "deadline "+progress.Moment(o.Deadline))
	}
	setting = append(setting, "started "+progress.Moment(r.Started))
	return slices.DeleteFunc(setting, func(text string) bool { return text == "" })
}

func firstOf(names []string) string {
	if len(names) <= 2 {
		return strings.Join(names, " and ")
	}
	return names[0] + " and " + human.Count(len(names)-1) + " more"
}

func partsOf(r run) []part {
	s := r.standing
	parts := []part{{good, s.Done - s.Errors, "answered"}, {bad, s.Errors, "not ok"}}
	if r.Summary != nil {
		parts = []part{{good, r.Summary.OK, "ok"}, {warning, r.Summary.Truncated, "truncated"}, {bad, s.Errors, "failed"}}
	}
	parts = append(parts, part{quiet, s.Missing, "not done"})
	for i, p := range parts {
		parts[i].Label = human.Count(p.Lines) + " " + p.Label
	}
	return slices.DeleteFunc(parts, func(p part) bool { return p.Lines <= 0 })
}
