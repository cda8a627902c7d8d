package plan

import (
	"fmt"
	"math"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A change is a way to alter one part's work.
type change struct {
	topic, text string
	work        planner.Work
	// rowsEach is how many of today's requests each new request stands for. Zero means one.
	rowsEach float64
	savedUSD float64
}

func (p *part) days() int { return planner.Days(p.job.Requests, p.job.Stated.RequestsPerDay) }

// changes lists what might help, given what binds. Pace matters only on the live route, under limits that are known.
func (p *part) changes(live bool) []change {
	switch binding := p.Plan.Binding; {
	case p.days() > 1 && live:
		return append(p.fullerRequests(), p.moreEachDay())
	case !live || p.PaceSource == forecast.Assumed:
		changes := p.cachedPrefix()
		for i := range changes {
			changes[i].work = p.Work
		}
		return changes
	case binding == "":
		return append(p.moreConcurrency(), p.cachedPrefix()...)
	case binding == planner.Requests:
		return append(append(p.fullerRequests(), p.higherLimit()), p.cachedPrefix()...)
	case binding == planner.OutputTokens:
		return append([]change{p.shorterAnswers(), p.higherLimit()}, p.cachedPrefix()...)
	default:
		changes := append(p.lowerCap(), p.shorterPrompts())
		if binding == planner.Tokens && p.job.Kind == record.Chat && p.OutputTokens.Value > p.InputTokens.Value {
			changes = append(changes, p.shorterAnswers())
		}
		return append(append(changes, p.cachedPrefix()...), p.higherLimit())
	}
}

// with returns the part's work for another mean request.
func (p *part) with(input, output, outputCap float64) planner.Work {
	work, load := p.Work, p.Work.Load
	work.Load.InputTokens, work.Load.OutputTokens = input, output
	if before := p.Cap.Charge(load.InputTokens, load.OutputTokens, p.job.Each.MeanCap()); before > 0 {
		work.Load.Tokens *= p.Cap.Charge(input, output, outputCap) / before
	}
	return work
}

func (p *part) shorterPrompts() change {
	load, text := p.Work.Load, "Prompts a quarter shorter"
	if p.job.Kind == record.Embed {
		text = "Texts a quarter shorter"
	}
	return change{topic: "shorter_prompts", text: text,
		work: p.with(load.InputTokens*0.75, load.OutputTokens, p.job.Each.MeanCap()), savedUSD: p.Bill.Input.USD() / 4}
}

func (p *part) shorterAnswers() change {
	load := p.Work.Load
	return change{topic: "shorter_answers", text: "Answers a quarter shorter",
		work: p.with(load.InputTokens, load.OutputTokens*0.75, p.job.Each.MeanCap()), savedUSD: p.Bill.Output.USD() / 4}
}

// lowerCap suggests a cap that leaves room above the longest answer, where the limit counts the cap.
func (p *part) lowerCap() []change {
	needed, reason := 2*p.OutputTokens.Value, "if answers fit"
	if p.LongestOutput > 0 {
		needed, reason = 1.25*float64(p.LongestOutput), "the longest answer so far has "+human.Plural(p.LongestOutput, "token")
	}
	lower, load := math.Ceil(needed/50)*50, p.Work.Load
	if p.Cap == forecast.CapIgnored || lower == 0 || lower >= p.job.Each.MeanCap() {
		return nil
	}
	return []change{{topic: "lower_cap", work: p.with(load.InputTokens, load.OutputTokens, lower),
		text: fmt.Sprintf("A lower cap, since the limit counts it in full (--max-tokens %.0f; %s)", lower, reason)}}
}

// cachedPrefix tells what a prompt cache would do for prompts that are long enough for one and do not use it yet.
func (p *part) cachedPrefix() []change {
	const shortestCached = 1024
	input, load := p.InputTokens.Value, p.Work.Load
	if p.job.Kind == record.Embed || input <= shortestCached || p.CachedTokens.Value > 0 {
		return nil
	}
	prefix := max(shortestCached, math.Round(input/2))
	c := change{topic: "cached_prefix", work: p.Work,
		text:     fmt.Sprintf("A cached prefix, if every prompt can start with the same %s tokens", human.Count(prefix)),
		savedUSD: prefix / input * (p.Bill.Input.USD() - forecast.Charge{Tokens: p.Bill.Input.Tokens, PerMillion: p.Bill.Cached.PerMillion}.USD())}
	// With no model named the provider is unknown, and at some the gain is in pace too.
	anyProvider := p.work.Model == ""
	if anyProvider && !p.CacheReadsFree {
		c.text += " and cache reads do not count against the limit, as at Anthropic"
	}
	if anyProvider || p.CacheReadsFree {
		c.work = p.with(input-prefix, load.OutputTokens, p.job.Each.MeanCap())
	}
	return []change{c}
}

// fullerRequests puts more rows in each request: as many as the token limits have room for, up to five.
func (p *part) fullerRequests() []change {
	rows, text := 5.0, "More items per call, %.0f in each prompt"
	if p.job.Kind == record.Embed {
		text = "More items per call, %.0f times as many (--pack), if the provider takes them"
	}
	for _, rate := range p.Plan.Rates {
		if rate.Dimension != planner.Requests && p.days() == 1 {
			rows = min(rows, math.Ceil(rate.RequestsPerMinute/p.Plan.RequestsPerMinute))
		}
	}
	load := p.Work.Load
	work := p.with(load.InputTokens*rows, load.OutputTokens*rows, p.job.Each.MeanCap()*rows)
	work.Requests = int(math.Ceil(float64(work.Requests) / rows))
	return []change{{topic: "more_items_per_call", text: fmt.Sprintf(text, rows), work: work, rowsEach: rows}}
}

// higherLimit doubles the binding limit, or raises it to where the next one binds if that is sooner.
func (p *part) higherLimit() change {
	binding, work := p.Plan.Binding, p.Work
	limit := work.Limits.Of(binding)
	work.Limits.Set(binding, 2*limit)
	useful := limit * forecast.Pace(work).RequestsPerMinute / p.Plan.RequestsPerMinute
	return change{topic: "higher_limit", work: work,
		text: fmt.Sprintf("More %s, %s in place of %s", wordsFor(binding).short, human.Compact(useful), human.Compact(limit))}
}

func (p *part) moreEachDay() change {
	work := p.Work
	work.RequestsPerDay = float64(work.Requests)
	return change{topic: "higher_limit", work: work, text: "A daily quota of " + human.Plural(work.Requests, "request")}
}

func (p *part) moreConcurrency() []change {
	work := p.Work
	if p.Quota.Concurrency.Source != forecast.Given {
		work.MaxConcurrency *= 2
		return []change{{topic: "more_servers", text: "Twice the servers (repeat --base-url)", work: work}}
	}
	allowed := planner.Sustain(work.Limits, work.Load)
	if allowed.Binding == "" {
		work.MaxConcurrency *= 2
		return []change{{topic: "more_concurrency", text: "Twice the --concurrency, if the server has room", work: work}}
	}
	work.MaxConcurrency = 0
	return []change{{topic: "more_concurrency", work: work,
		text: fmt.Sprintf("No --concurrency, since the limits allow %s in flight", human.Count(allowed.Concurrency))}}
}
