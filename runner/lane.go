package runner

import (
	"cmp"
	"math"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
	// mostPacked keeps one reply of vectors to a few megabytes.
	mostPacked = 512
	// A prompt cache forgets a prefix after cacheLife. If the row that warms it takes
	// longer than warmingPatience, one more is sent.
	cacheLife       = 5 * time.Minute
	warmingPatience = 20 * time.Second
)

// A lane is one model at one endpoint, which has limits of its own.
type lane struct {
	endpoint *endpoint
	model    string
	modelFacts
	throttle *throttle.Throttle
	halt     *halt

	// stated is the largest pack that the provider and the job allow. Where the server's own limit is
	// not known, suspected follows its refusals, but never goes below the largest pack it has accepted.
	stated, suspected, accepted size
	packKnown                   bool
	prefixes                    map[uint64]warmth

	report   Lane
	inFlight int
	latency  time.Duration // summed over the answers
	meter    forecast.Meter
	// announced are the limits of which the user was last told.
	announced   planner.Limits
	announcedAt time.Time
	advised     bool
}

// A halt is a refusal that every request on a lane would draw.
type halt struct {
	stop *StopError
	// One request may test it again from until on.
	since, until time.Time
}

func (r *run) laneOf(at *endpoint, model string) *lane {
	for _, l := range r.lanes {
		if l.endpoint == at && l.model == model {
			return l
		}
	}
	spec, limits := at.client.Spec(), r.job.Limits
	l := &lane{
		endpoint: at, model: model, modelFacts: r.catalog.lookup(at, model),
		stated: size{1, math.MaxInt, math.MaxInt}, prefixes: map[uint64]warmth{},
		report: Lane{Endpoint: at.address, Model: model},
		throttle: throttle.New(throttle.Config{
			Ceilings: r.job.ceilings(), Share: limits.Share, MaxConcurrency: limits.Concurrency,
			Timeout: cmp.Or(r.job.Retries.Timeout, DefaultTimeout), CacheReadsFree: spec.CacheReadsFree, SelfHosted: spec.SelfHosted,
		}),
	}
	if r.job.Kind == record.Embed {
		limit := at.client.PackLimit(model)
		l.packKnown = limit.Known
		l.stated = size{min(cmp.Or(limit.Inputs, mostPacked), cmp.Or(limits.Pack, mostPacked)), cmp.Or(limit.Tokens, math.MaxInt), cmp.Or(limit.Bytes, math.MaxInt)}
	}
	l.suspected = l.stated
	r.lanes = append(r.lanes, l)
	return l
}

func (l *lane) packLimit() size {
	return size{
		min(l.stated.items, max(l.suspected.items, l.accepted.items)),
		min(l.stated.tokens, max(l.suspected.tokens, l.accepted.tokens)),
		min(l.stated.bytes, max(l.suspected.bytes, l.accepted.bytes)),
	}
}

func (l *lane) accept(packed size) {
	l.accepted = size{max(l.accepted.items, packed.items), max(l.accepted.tokens, packed.tokens), max(l.accepted.bytes, packed.bytes)}
}

// refuse learns from a pack that the server would not take. One bad text cannot shrink the
// packs for long, since the halves without it are accepted.
func (l *lane) refuse(packed size, reply *provider.Reply) {
	switch {
	case reply.MaxInputs > 0 && reply.MaxInputs < packed.items:
		l.stated.items = min(l.stated.items, reply.MaxInputs)
	case l.packKnown && !reply.Oversized && reply.Failure.Kind != record.BadReply:
	case packed.items > l.accepted.items:
		l.suspected.items = min(l.suspected.items, (packed.items+1)/2)
	case packed.tokens > l.accepted.tokens:
		l.suspected.tokens = min(l.suspected.tokens, (packed.tokens+1)/2)
	}
}

// warmth is what is known of one prefix in the provider's cache.
type warmth struct {
	warm bool
	// at is when it was last used or, if it is not warm, when a row was sent to warm it.
	at time.Time
}

// cache says whether a prefix is warm and, if it is not, whether another row is warming it.
func (l *lane) cache(now time.Time, prefix provider.Prefix) (warm, warming bool) {
	state, known := l.prefixes[prefix.ID]
	age := now.Sub(state.at)
	return state.warm && age < cacheLife, known && !state.warm && age < warmingPatience
}

func (l *lane) demand(p *pack, warm bool) throttle.Demand {
	first := &p.items[0].request
	demand := throttle.Demand{InputTokens: p.size.tokens, Embed: first.Kind == record.Embed, MaxTokens: l.endpoint.client.OutputCap(first) * choices(first)}
	if warm {
		demand.CachedTokens = min(p.prefix.Tokens, p.size.tokens)
	}
	return demand
}
