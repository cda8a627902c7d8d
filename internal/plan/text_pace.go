package plan

import (
	"fmt"
	"math"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

func (p *part) writeFigures(out *page, title string) {
	var rows [][]string
	add := func(name string, figure forecast.Figure, note string) {
		if note != "" {
			note = ": " + note
		}
		rows = append(rows, []string{name, amount(figure.Value), string(figure.Source) + note})
	}
	if tokens := p.job.Stated.Tokens; tokens > 0 {
		add("tokens", forecast.Figure{Value: tokens, Source: forecast.Given}, "all of them, input and output together")
	}
	if p.hasTokens() && p.splitMatters() {
		add("input tokens", p.InputTokens, p.inputNote())
		if p.CachedTokens.Value > 0 {
			add("of which cached", p.CachedTokens, "a prefix that the rows share")
		}
		if p.job.Kind == record.Chat {
			add("output tokens", p.OutputTokens, p.outputNote())
		}
	}
	if outputCap := p.job.Each.Cap; outputCap > 0 {
		add("output cap", forecast.Figure{Value: outputCap, Source: forecast.Given}, "")
	}
	if p.job.Requests != p.job.Items {
		add("texts in a request", forecast.Figure{Value: float64(p.job.Items) / float64(p.job.Requests), Source: forecast.Assumed}, "full packs")
	}
	if load := p.Work.Load; p.hasTokens() && p.Quota.Limits.TPM > 0 && math.Abs(load.Tokens-p.InputTokens.Value-p.OutputTokens.Value) >= 1 {
		add("counted against TPM", p.ChargedTokens, p.chargeNote())
	}
	rows = append(rows, []string{"latency", human.Seconds(p.LatencySeconds.Value), string(p.LatencySeconds.Source)})
	out.heading("Each " + noun(p.job.Kind) + title)
	out.table("lrw", rows)
}

// splitMatters is false where a guess at how --tokens divides into input and output would change nothing.
func (p *part) splitMatters() bool {
	limits := p.Quota.Limits
	return p.job.Stated.Tokens == 0 || p.job.Stated.OutputTokens > 0 || p.Priced ||
		limits.ITPM > 0 || limits.OTPM > 0 || p.job.Each.Cap > 0 || p.LatencySeconds.Source == forecast.Assumed
}

func (p *part) inputNote() string {
	sample := "in every row"
	if p.work.Counted < p.work.Items {
		sample = "in a sample of " + human.Count(p.work.Counted)
	}
	switch {
	case p.job.Stated.Tokens > 0:
		return "--tokens less the output"
	case p.job.Each.Estimated == 0:
		return "no --tokens was given"
	case p.InputBilled:
		return "scaled to the provider's own counts"
	case p.work.Counted == 0:
		return "four bytes a token"
	case p.work.Exact:
		return "by the model's tokenizer, " + sample
	default:
		return "approximate, by OpenAI's tokenizer, " + sample
	}
}

func (p *part) outputNote() string {
	switch p.OutputTokens.Source {
	case forecast.Measured:
		return "the mean of " + human.Plural(p.MeasuredItems, "answer")
	case forecast.Assumed:
		return "set it with --output-tokens"
	default:
		return ""
	}
}

func (p *part) chargeNote() string {
	switch capped := p.job.Each.Cap > 0; {
	case p.job.Requests != p.job.Items:
		return "a whole request"
	case capped && p.Cap == forecast.CapAtLeast:
		return "no less than the cap"
	case capped && p.Cap == forecast.CapAdded:
		return "the input and the whole cap"
	default:
		return ""
	}
}

func (p *part) writePace(out *page, title string) {
	out.heading("Pace" + title)
	latency, rate := human.Seconds(p.LatencySeconds.Value), amount(p.Plan.RequestsPerMinute)
	rows := [][]string{{"limit", "a minute", "", "each", "", "requests a minute"}}
	for _, r := range p.Plan.Rates {
		note := string(p.Quota.Sources[r.Dimension])
		if r.Dimension == p.Plan.Binding {
			note += ", binds"
		}
		rows = append(rows, []string{wordsFor(r.Dimension).short, amount(r.Limit), "÷", amount(r.PerRequest), "=", amount(r.RequestsPerMinute), note})
	}
	if len(rows) > 1 {
		out.table("lrlrlrl", rows)
	}
	if p.Plan.Binding == "" {
		out.paragraph("%s in flight (%s) ÷ %s × 60 = %s requests a minute, which binds",
			human.Count(p.Plan.Concurrency), p.Quota.Concurrency.Source, latency, rate)
	} else {
		out.paragraph("Concurrency: %s a minute ÷ 60 × %s = %s in flight", rate, latency, human.Count(p.Plan.Concurrency))
	}
	if p.job.Share < 1 {
		out.paragraph("The limits are %s of the quota (--share).", human.Percent(p.job.Share))
	}
	if p.job.Endpoints > 1 {
		out.paragraph("These are the figures of %s together.", human.Plural(p.job.Endpoints, "endpoint"))
	}
	if perDay := p.job.Stated.RequestsPerDay; perDay > 0 && perDay < p.Plan.RequestsPerMinute*24*60 {
		out.paragraph("At that pace the daily quota of %s requests (given) lasts %s.", amount(perDay), human.Seconds(perDay/p.Plan.RequestsPerMinute*60))
	}
}

func (p *part) writeTime(out *page, title string) {
	out.heading("Time" + title)
	requests := human.Plural(p.job.Requests, "request")
	steady := planner.Seconds(float64(p.job.Requests) / p.Plan.RequestsPerMinute * 60)
	rows := [][]string{{fmt.Sprintf("%s ÷ %s a minute", requests, amount(p.Plan.RequestsPerMinute)), human.Duration(steady)}}

	sameDay := p.Work
	sameDay.RequestsPerDay = 0
	if burst := min(p.Work.Burst, steady); burst > 0 && p.Plan.Binding != "" {
		steady -= burst
		rows = append(rows, []string{fmt.Sprintf("less the opening burst (%s)", p.Quota.BurstSeconds.Source), human.Duration(burst)})
	}
	if tail := planner.Time(sameDay) - steady; tail >= time.Millisecond {
		label := "plus the wait for the last answers"
		if p.Work.Rolling && p.Work.Burst > 0 && steady > 0 {
			label = "plus the wait for the last window and its answers"
		}
		rows = append(rows, []string{label, human.Duration(tail)})
	} else if tail <= -time.Second {
		rows = append(rows, []string{"less the first request, which goes at once", human.Duration(-tail)})
	}
	if perDay := p.job.Stated.RequestsPerDay; perDay > 0 {
		rows = append(rows, []string{fmt.Sprintf("%s ÷ %s a day, rounded up", requests, amount(perDay)), human.Plural(p.days(), "day")})
	}
	rows = append(rows, []string{"likely", human.Duration(p.Likely.Time)})
	if p.Bounded {
		rows = append(rows, []string{"at most, " + p.worstCase(), human.Duration(p.Ceiling.Time)})
	}
	out.table("lr", rows)
}

// worstCase words what the ceiling takes the answers to be.
func (p *part) worstCase() string {
	switch {
	case p.job.Kind == record.Embed:
		return "with no opening burst"
	case p.job.Each.Uncapped > 0:
		return "if answers run to the model's " + human.Count(p.job.MaxOutputTokens) + " tokens"
	default:
		return "if every answer reaches its cap"
	}
}
