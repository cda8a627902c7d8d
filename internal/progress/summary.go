package progress

import (
	"fmt"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

const (
	mostCauses = 8
	mostLanes  = 20
	// mostMessage is how many characters of a server's complaint are shown; the output has them all.
	mostMessage = 300
)

// An Ending is how a command ended.
type Ending struct {
	ExitCode int `json:"exit_code"`
	// Error says what happened, Kept what is safe, and Next what to type.
	Error string   `json:"error,omitzero"`
	Kept  string   `json:"kept,omitzero"`
	Next  []string `json:"next,omitempty"`
	// Summary is zero if no job ran.
	runner.Summary
}

func endingLines(ending Ending, unit string) []string {
	var lines []string
	if ending.Items > 0 {
		lines = summaryLines(ending.Summary, unit)
	}
	if ending.Error != "" {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, paragraph("batchllm: "+ending.Error)...)
	}
	if ending.Kept != "" {
		lines = append(lines, ending.Kept)
	}
	return append(lines, ending.Next...)
}

func summaryLines(s runner.Summary, unit string) []string {
	var lines table
	lines.add("Result", human.Plural(s.Items, unit)+": "+aside(join(", ",
		human.Count(s.OK)+" ok", counted(s.Truncated, "truncated"), several(s.Errors, "error"), counted(s.Missing, "not done"),
	), counted(s.Stored, "from earlier runs")))
	lines.addCauses(s.Causes)
	lines.add("Tokens", tokensOf(s.Traffic))
	lines.add("Cost", spendOf(s.Traffic))
	if s.Seconds > 0 {
		lines.add("Time", human.Seconds(s.Seconds), requestsOf(s.Traffic))
	}
	lines.addLanes(s.Lanes)
	lines.add("Open", batches(s.OpenBatches))
	lines.add("Output", s.Output)
	for i, advice := range s.Advice {
		lines.add(firstOnly(i, "Advice"), advice)
	}
	return lines
}

func (t *table) addCauses(causes []runner.Cause) {
	for i, cause := range causes {
		if i == mostCauses {
			t.add("", "and "+human.Plural(len(causes)-i, "other cause"))
			return
		}
		text := human.Count(cause.Count) + " " + string(cause.Kind)
		if cause.HTTPStatus != 0 {
			text += fmt.Sprintf(" (HTTP %d)", cause.HTTPStatus)
		}
		if len(cause.Examples) > 0 {
			first := cause.Examples[0]
			text += fmt.Sprintf(", first at row %d: %s", first.Row, human.Clip(strings.TrimSpace(first.Message), mostMessage))
		}
		t.add(firstOnly(i, "Errors"), text)
	}
}

// addLanes gives the binding limit, and for a pool or several models the traffic to each.
func (t *table) addLanes(lanes []runner.Lane) {
	if len(lanes) == 1 {
		t.add("Limit", bindingOf(lanes[0]))
		return
	}
	for i, lane := range lanes {
		if i == mostLanes {
			t.add("", "and "+human.Count(len(lanes)-i)+" more")
			return
		}
		t.add(firstOnly(i, "Sent to"), lane.Model+" at "+lane.Endpoint)
		t.add("", "  "+join(", ", human.Count(lane.Answered)+" answered", requestsOf(lane.Traffic), spendOf(lane.Traffic)))
		if binding := bindingOf(lane); binding != "" {
			t.add("", "  limit: "+binding)
		}
	}
}

func bindingOf(lane runner.Lane) string {
	if lane.Requests == 0 {
		return ""
	}
	peak := "up to " + human.Count(lane.PeakInFlight) + " in flight"
	if lane.Binding == "" {
		return "none in sight; " + peak
	}
	return fmt.Sprintf("%s, %s used; %s", perMinute(lane.Limits.Of(lane.Binding), lane.Binding), human.Percent(lane.Used), peak)
}

func tokensOf(traffic runner.Traffic) string {
	usage := traffic.Usage
	if usage.InputTokens == 0 && usage.OutputTokens == 0 {
		return ""
	}
	text := aside(human.Count(usage.InputTokens)+" in",
		counted(usage.CachedTokens, "cached"), counted(usage.CacheWriteTokens, "written to the cache"))
	if usage.OutputTokens > 0 {
		text += ", " + aside(human.Count(usage.OutputTokens)+" out", counted(usage.ReasoningTokens, "of reasoning"))
	}
	return text
}

func spendOf(traffic runner.Traffic) string {
	switch {
	case traffic.CostUSD == 0 && traffic.Unpriced > 0:
		return "price unknown (--price IN,OUT gives it)"
	case traffic.CostUSD == 0 && traffic.Answered == 0:
		return ""
	}
	var lost string
	if traffic.LostUSD > 0 {
		lost = human.Dollars(traffic.LostUSD) + " of it for attempts that gave no answer"
	}
	return aside(human.Dollars(traffic.CostUSD), lost, counted(traffic.Unpriced, "more at an unknown price"))
}

func requestsOf(traffic runner.Traffic) string {
	if traffic.Requests == 0 {
		return ""
	}
	return aside(human.Plural(traffic.Requests, "request"), counted(traffic.Throttled, "throttled"), counted(traffic.Failed, "failed"))
}
