package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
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

func (p *Plan) advise(job *runner.Job) []advice {
	var all []advice
	slowest := p.slowest()
	for _, c := range slowest.changes(p.batch == nil || p.batch.TooLate) {
		if advice, gains := p.weigh(slowest, c); gains {
			all = append(all, advice)
		}
	}
	all = append(all, slowest.cautions()...)
	// A server that speaks OpenAI's dialect seldom has its Batch API.
	relay := len(job.Endpoints) > 0 && job.Endpoints[0].BaseURL != "" && slowest.work.Provider != "azure"
	if p.batch == nil && p.priced && p.sized && p.likely.CostUSD > 0 && allHaveBatchAPI(p.parts) && !relay {
		cost := p.likely.CostUSD * planner.BatchDiscount
		all = append(all, advice{Topic: "batch_api", SavedUSD: p.likely.CostUSD - cost, Text: fmt.Sprintf(
			"The Batch API (--batch-api) costs half: %s. It may take 24 hours, unless you add a --deadline.", human.Dollars(cost))})
	}
	return append(all, p.unknowns()...)
}

// weigh words a change with its gain, and reports whether that is worth the words.
func (p *Plan) weigh(part *part, c change) (advice, bool) {
	result := advice{Topic: c.topic}
	speedup := forecast.Pace(c.work).RequestsPerMinute * max(1, c.rowsEach) / part.Plan.RequestsPerMinute
	after := p.timeWith(part, c.work)
	saved := p.likely.Time - after
	sooner := p.sized && saved > time.Second && saved.Seconds() > worthwhile*p.likely.Time.Seconds()

	var gains []string
	if speedup > 1+worthwhile && (sooner || !p.sized) && part.days() == 1 {
		result.Speedup = speedup
		gains = append(gains, human.Compact(speedup)+" times as fast")
	}
	if sooner {
		result.SecondsSaved = saved.Seconds()
		gains = append(gains, "done in "+human.Duration(after))
	}
	if p.sized && c.savedUSD > worthwhile*p.likely.CostUSD {
		result.SavedUSD = c.savedUSD
		gains = append(gains, human.Dollars(c.savedUSD)+" cheaper")
	}
	result.Text = c.text + ": " + strings.Join(gains, ", ") + "."
	return result, len(gains) > 0
}

// cautions says what would not help, or would hurt, under the limit that binds.
func (p *part) cautions() []advice {
	if p.PaceSource == forecast.Assumed || p.Plan.Binding == "" || p.days() > 1 {
		return nil
	}
	for _, rate := range p.Plan.Rates {
		if rate.Dimension != p.Plan.Binding && rate.RequestsPerMinute <= (1+worthwhile)*p.Plan.RequestsPerMinute {
			return []advice{{Topic: "tie", Text: fmt.Sprintf("%s and %s bind together, so only raising both will help.",
				wordsFor(p.Plan.Binding).short, wordsFor(rate.Dimension).short)}}
		}
	}
	var all []advice
	if p.Plan.Binding == planner.Tokens && p.job.Kind == record.Chat && p.Cap == forecast.CapAtLeast && p.job.Each.Cap == 0 {
		all = append(all, advice{Topic: "lower_cap", Text: fmt.Sprintf(
			"Keep any cap (--max-tokens) low, since the limit may count it in full: one of %s would halve the pace.", human.Count(2*p.Work.Load.Tokens))})
	}
	return append(all, advice{Topic: "no_help", Text: wordsFor(p.Plan.Binding).useless})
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
