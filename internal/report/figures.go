package report

import (
	"slices"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

// A figure is one of the few numbers that sum a run up.
type figure struct{ Label, Value, Note string }

func figuresOf(r run, spans []span) []figure {
	figures := []figure{timeFigure(r), costFigure(r), tokenFigure(r), limitFigure(r.summary().Lanes), requestFigure(r), outageFigure(spans)}
	return slices.DeleteFunc(figures, func(f figure) bool { return f.Value == "" })
}

func timeFigure(r run) figure {
	f := figure{"Time", human.Seconds(r.seconds), human.Plural(r.Answered, "answer")}
	if r.Answered > 1 && r.seconds >= 1 && !r.usedBatches() { // a batch may have been at work long before this run
		f.Note = human.Compact(float64(r.Answered)/r.seconds*60) + " " + r.unit() + "s a minute"
	}
	return f
}

func costFigure(r run) figure {
	var notes []string
	if r.Opening.MaxCost > 0 {
		notes = append(notes, "cap "+human.Dollars(r.Opening.MaxCost))
	}
	if r.standing.OpenBatches > 0 {
		notes = append(notes, "open batches are not counted yet")
	}
	if r.LostUSD > 0 {
		notes = append(notes, human.Dollars(r.LostUSD)+" bought no answer")
	}
	if r.Unpriced > 0 {
		notes = append(notes, "no price for "+human.Plural(r.Unpriced, r.unit()))
	}
	if len(notes) == 0 && r.CostUSD > 0 && r.Answered > 1 {
		notes = append(notes, human.Dollars(r.CostUSD/float64(r.Answered)*1000)+" per 1,000 "+r.unit()+"s")
	}
	return figure{"Cost", costOf(r.Traffic), strings.Join(notes, "; ")}
}

// costOf never shows an unknown price as nothing.
func costOf(traffic runner.Traffic) string {
	switch {
	case traffic.Unpriced == 0:
		return human.Dollars(traffic.CostUSD)
	case traffic.CostUSD == 0:
		return "unknown"
	default:
		return "over " + human.Dollars(traffic.CostUSD)
	}
}

func tokenFigure(r run) figure {
	usage := r.Usage
	if usage.InputTokens+usage.OutputTokens == 0 {
		return figure{}
	}
	note := human.Compact(usage.InputTokens) + " in"
	if usage.CachedTokens > 0 {
		note += " (" + human.Compact(usage.CachedTokens) + " cached)"
	}
	if usage.OutputTokens > 0 {
		note += ", " + human.Compact(usage.OutputTokens) + " out"
	}
	return figure{"Tokens", human.Compact(usage.InputTokens + usage.OutputTokens), note}
}

// limitFigure speaks of the busiest lane. The table of endpoints has the others.
func limitFigure(lanes []runner.Lane) figure {
	if len(lanes) == 0 || lanes[0].Binding == "" {
		return figure{}
	}
	f := figure{"Limit used", human.Percent(lanes[0].Used), "of " + limitOf(lanes[0])}
	if len(lanes) > 1 {
		f.Note += ", at the busiest endpoint"
	}
	return f
}

func limitOf(lane runner.Lane) string {
	return human.Compact(lane.Limits.Of(lane.Binding)) + " " + strings.ReplaceAll(string(lane.Binding), "_", " ") + " a minute"
}

func requestFigure(r run) figure {
	if r.Requests == 0 {
		return figure{}
	}
	return figure{"429s", human.Count(r.Throttled), human.Percent(float64(r.Throttled)/float64(r.Requests)) + " of " + human.Plural(r.Requests, "request")}
}

func outageFigure(spans []span) figure {
	outages, total := outagesIn(spans)
	if len(outages) == 0 {
		return figure{}
	}
	return figure{"Down", human.Duration(total), "in " + human.Plural(len(outages), "outage")}
}
