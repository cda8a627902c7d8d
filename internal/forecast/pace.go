package forecast

import (
	"cmp"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Quota is what holds the requests back, at all the endpoints together.
type Quota struct {
	Limits  planner.Limits
	Sources map[planner.Dimension]Source
	// Concurrency is the most requests that may, or that usefully can, be in flight.
	Concurrency  Figure
	BurstSeconds Figure
}

func (f forecaster) quota() Quota {
	quota := Quota{Sources: map[planner.Dimension]Source{}, BurstSeconds: Figure{0, Assumed}}
	endpoints, share := float64(max(1, f.Endpoints)), cmp.Or(f.Share, 1)
	for _, dimension := range planner.Dimensions {
		limit := lower(Figure{f.past.limit(dimension), Measured}, Figure{f.Ceilings.Of(dimension), Given})
		if limit.Value > 0 {
			quota.set(dimension, limit.Value*share*endpoints, limit.Source)
		}
	}
	slots := Figure{float64(f.Concurrency), Given}
	// With a limit in sight, a server that never filled says nothing of its size.
	unbound := len(quota.Sources) == 0 && f.Concurrency == 0
	switch held := f.past.held(); {
	case held > 0 && f.past.full():
		slots = lower(slots, Figure{held, Measured})
	case held > 0 && unbound:
		slots = Figure{held, Assumed}
	case unbound:
		slots = Figure{float64(f.habits.slots), Assumed}
		for _, dimension := range planner.Dimensions {
			if limit := f.habits.limits.Of(dimension); limit > 0 {
				quota.set(dimension, limit*share*endpoints, Assumed)
			}
		}
	}
	if slots.Value > 0 {
		quota.Concurrency = Figure{slots.Value * endpoints, slots.Source}
	}
	if burst := f.past.mean(func(lane Lane) float64 { return lane.Burst.Seconds() }); burst > 0 {
		quota.BurstSeconds = Figure{burst, Measured}
	}
	return quota
}

func (q *Quota) set(dimension planner.Dimension, limit float64, source Source) {
	q.Limits.Set(dimension, limit)
	q.Sources[dimension] = source
}

// source returns that of whatever sets a plan's pace.
func (q *Quota) source(plan planner.Plan) Source {
	return cmp.Or(q.Sources[plan.Binding], q.Concurrency.Source, Assumed)
}

// lower returns the lower of two limits, of which zero is none.
func lower(a, b Figure) Figure {
	if a.Value <= 0 || b.Value > 0 && b.Value < a.Value {
		return b
	}
	return a
}

// capRule returns how the token limit counts an output cap, and the factor by which
// real charges differed from that rule, as they do under another way of counting tokens.
func (f forecaster) capRule() (rule CapRule, correction Figure) {
	// A throttle learns these from the headers of many replies.
	const enoughAnswers = 20
	past := f.past
	if len(past.newest) == 0 || past.newest[0].Answers < enoughAnswers {
		return f.habits.cap, Figure{1, Assumed}
	}
	rule = past.newest[0].Cap
	if rule == CapIgnored && !past.newest[0].Capped && past.limit(planner.Tokens) > 0 {
		rule = f.habits.cap // a run that sent no cap cannot have seen one counted
	}
	if factor := past.mean(func(lane Lane) float64 { return lane.ChargeFactor }); factor > 0 {
		return rule, Figure{factor, Measured}
	}
	return rule, Figure{1, Assumed}
}

// counted returns the part of an input that counts against limits.
func (f forecaster) counted(input, cached float64) float64 {
	if f.habits.cacheReadsFree {
		return input - cached
	}
	return input
}

func (f forecaster) itemsPerRequest() float64 {
	if f.Requests == 0 {
		return 1
	}
	return float64(f.Items) / float64(f.Requests)
}

// load returns the mean request as the limits count it.
func (f forecaster) load(each item) planner.Load {
	items := f.itemsPerRequest()
	input, output := f.counted(each.input, each.cached)*items, each.output*items
	rule, correction := f.capRule()
	return planner.Load{
		Tokens:       rule.Charge(input, output, f.Each.MeanCap()) * correction.Value,
		InputTokens:  input,
		OutputTokens: output,
		Latency:      planner.Seconds(f.latency(each).Value),
	}
}

// latency returns the seconds that the mean request takes.
func (f forecaster) latency(each item) Figure {
	past := f.past
	switch {
	case f.Stated.Latency > 0:
		return Figure{f.Stated.Latency.Seconds(), Given}
	case past.answers == 0:
		return Figure{assumedLatency(each.output).Seconds(), Assumed}
	}
	seconds := past.totalLatency.Seconds() / float64(past.answers)
	switch written := past.perAnswer(past.liveUsage.OutputTokens); {
	case f.Kind == record.Embed && past.estimatedTokens > 0:
		seconds *= f.Each.Estimated * f.itemsPerRequest() / past.perAnswer(past.estimatedTokens)
	case written > 0:
		seconds *= assumedLatency(each.output).Seconds() / assumedLatency(written).Seconds()
	}
	return Figure{seconds, Measured}
}

// slowest scales the slowest answer seen so far to another mean latency.
func (f forecaster) slowest(latency time.Duration) time.Duration {
	// At a full server a slow answer is one that queued, which the pace already allows for.
	if f.past.totalLatency == 0 || f.past.full() {
		return 0
	}
	mean := f.past.totalLatency.Seconds() / float64(f.past.answers)
	return planner.Seconds(latency.Seconds() * f.past.slowest.Seconds() / mean)
}
