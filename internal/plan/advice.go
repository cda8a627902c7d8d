package plan

import (
	"fmt"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/planner"
)

// An advice is a change to the job, and what it would gain.
type advice struct {
	// Topic is a stable name for programs.
	Topic string `json:"topic"`
	Text  string `json:"text"`
	// Speedup is how many times as fast the rows would go.
	Speedup      float64 `json:"speedup,omitzero"`
	SecondsSaved float64 `json:"seconds_saved,omitzero"`
	SavedUSD     float64 `json:"saved_usd,omitzero"`
}

// worthwhile is the least share of time or cost that a change must save to be mentioned.
const worthwhile = 0.03

func (p *Plan) advise() []advice {
	var all []advice
	slowest := p.slowest()
	for _, c := range slowest.changes(p.batch == nil || p.batch.TooLate) {
		if advice, gains := p.weigh(slowest, c); gains {
			all = append(all, advice)
		}
	}
	if p.batch == nil && p.priced && p.sized && p.likely.CostUSD > 0 && allHaveBatchAPI(p.parts) {
		cost := p.likely.CostUSD * planner.BatchDiscount
		all = append(all, advice{Topic: "batch_api", SavedUSD: p.likely.CostUSD - cost, Text: fmt.Sprintf(
			"The Batch API (--batch-api) costs half: %s. It may take 24 hours, unless you add a --deadline.", human.Dollars(cost))})
	}
	return append(all, p.unknowns()...)
}

// weigh words a change with its gain, and reports whether that is worth the words.
func (p *Plan) weigh(part *part, c change) (advice, bool) {
	result := advice{Topic: c.topic, Text: c.text + ":"}
	speedup := forecast.Pace(c.work).RequestsPerMinute * max(1, c.rowsEach) / part.Plan.RequestsPerMinute
	after := p.timeWith(part, c.work)
	saved := p.likely.Time - after
	if p.sized && part.days() > 1 {
		speedup = p.likely.Time.Seconds() / after.Seconds()
	}
	faster := speedup > 1+worthwhile && (!p.sized || saved > time.Second && saved.Seconds() > worthwhile*p.likely.Time.Seconds())
	cheaper := p.sized && c.savedUSD > worthwhile*p.likely.CostUSD
	if faster {
		result.Speedup = speedup
		result.Text += fmt.Sprintf(" %s times the pace", human.Compact(speedup))
		if p.sized {
			result.SecondsSaved = saved.Seconds()
			result.Text += ", done in " + human.Duration(after)
		}
	}
	if faster && cheaper {
		result.Text += ", and"
	}
	if cheaper {
		result.SavedUSD = c.savedUSD
		result.Text += " " + human.Dollars(c.savedUSD) + " less"
	}
	result.Text += "."
	return result, faster || cheaper
}

// timeWith returns the time of the whole job once one part's work has changed.
func (p *Plan) timeWith(changed *part, work planner.Work) time.Duration {
	longest := planner.Time(work)
	for i := range p.parts {
		if other := &p.parts[i]; other != changed {
			longest = max(longest, other.Likely.Time)
		}
	}
	return longest
}

// unknowns says how to firm up what the plan had to assume.
func (p *Plan) unknowns() []advice {
	var all []advice
	first := &p.parts[0]
	guessed := first.OutputTokens.Source == forecast.Assumed || first.PaceSource == forecast.Assumed
	if p.workload != nil && guessed && len(first.job.Earlier) == 0 && p.items > 2*trialRows {
		text := fmt.Sprintf("Measure what is assumed here: run the job with --random %d, then plan again with the same -o. "+
			"The full run reuses those answers", trialRows)
		if p.priced {
			text += ", which cost about " + human.Dollars(p.likely.LiveCostUSD*trialRows/float64(p.items))
		}
		all = append(all, advice{Topic: "trial", Text: text + "."})
	}
	if p.slowest().PaceSource == forecast.Assumed {
		all = append(all, advice{Topic: "limits", Text: "The pace is a guess. Give your own limits with --rpm and --tpm, or a server's slots with --concurrency."})
	}
	return all
}

const trialRows = 200
