package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// warn returns what would keep the job from finishing as asked.
func (p *Plan) warn(job *runner.Job, now time.Time) []string {
	var warnings []string
	add := func(warning string) {
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	add(p.tooLong())
	for i := range p.parts {
		add(p.parts[i].tooLarge())
	}
	if p.sized {
		add(p.pastDeadline(job.Deadline, now))
		add(p.overCap(job.Money.MaxCost))
	}
	return warnings
}

func (p *Plan) tooLong() string {
	if p.workload == nil || p.workload.TooLong == 0 {
		return ""
	}
	count := p.workload.TooLong
	rows := make([]string, len(p.workload.TooLongRows))
	for i, row := range p.workload.TooLongRows {
		rows[i] = fmt.Sprint(row)
	}
	if count > len(rows) {
		rows = append(rows, "…")
	}
	cure := "Shorten the text, or choose a model with a longer context."
	if p.workload.Opening.Kind == record.Embed {
		cure = "Split long texts with --chunk."
	}
	return fmt.Sprintf("Too long for the model: %s (row %s). %s", human.Plural(count, "row"), strings.Join(rows, ", "), cure)
}

// tooLarge tells of a request that takes more than a whole minute of a limit, which providers refuse.
func (p *part) tooLarge() string {
	for _, rate := range p.Plan.Rates {
		if rate.RequestsPerMinute < 1 && rate.PerRequest > 1 && p.job.Kind == record.Chat && p.Quota.Sources[rate.Dimension] != forecast.Assumed {
			return fmt.Sprintf("One request counts as %s %s, more than the limit of %s a minute. A provider refuses such a request.",
				human.Count(rate.PerRequest), wordsFor(rate.Dimension).unit, human.Count(rate.Limit))
		}
	}
	return ""
}

func (p *Plan) pastDeadline(deadline, now time.Time) string {
	left := deadline.Sub(now)
	switch {
	case deadline.IsZero() || p.likely.Time <= left:
		return ""
	case left <= 0:
		return "The deadline has already passed."
	case p.batch != nil:
		return fmt.Sprintf("The deadline is in %s, and even live the job is likely to take %s. It will finish late.",
			human.Duration(left), human.Duration(p.likely.Time))
	default:
		return fmt.Sprintf("The deadline is in %s and the job is likely to take %s. It will stop with about %s done; the same command then sends the rest.",
			human.Duration(left), human.Duration(p.likely.Time), human.Percent(left.Seconds()/p.likely.Time.Seconds()))
	}
}

func (p *Plan) overCap(maxCost float64) string {
	left, limit := maxCost, "--max-cost is "+human.Dollars(maxCost)
	if p.workload != nil && p.workload.Opening.MaxCost > 0 {
		opening := p.workload.Opening
		if left = max(0, opening.MaxCost-opening.SpentUSD); left != maxCost {
			limit = "--max-cost leaves this run " + human.Dollars(left)
		}
	}
	switch {
	case maxCost == 0:
		return ""
	case !p.priced:
		return "--max-cost needs a price, so a run would be refused. Give --price IN,OUT or --price-file."
	case !p.bounded && p.workload != nil:
		return "--max-cost needs a bound on each answer, so a run would be refused. Give --max-tokens."
	case p.likely.CostUSD > left:
		return fmt.Sprintf("%s and the job is likely to cost %s. It will stop with about %s done.",
			limit, human.Dollars(p.likely.CostUSD), human.Percent(left/p.likely.CostUSD))
	case p.batch != nil && *p.batch.WorstUSD > left:
		return fmt.Sprintf("%s, which covers the Batch API but not the %s of finishing live.", limit, human.Dollars(*p.batch.WorstUSD))
	default:
		return ""
	}
}
