package runner

import (
	"cmp"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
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
	packing
	throttle *throttle.Throttle
	halt     *halt

	prefixes map[uint64]warmth

	report   Lane
	inFlight int
	latency  time.Duration // summed over the answers
	meter    forecast.Meter
	// announced are the limits of which the user was last told.
	announced           planner.Limits
	announcedAt         time.Time
	advised, toldOfLost bool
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
	l := &lane{
		endpoint: at, model: model, modelFacts: r.catalog.lookup(at, model),
		packing: newPacking(r.job, at.client, model), prefixes: map[uint64]warmth{},
		report: Lane{Endpoint: at.address, Model: model}, throttle: r.newThrottle(at),
	}
	r.lanes = append(r.lanes, l)
	return l
}

func (r *run) newThrottle(at *endpoint) *throttle.Throttle {
	for _, l := range r.lanes {
		if l.endpoint == at {
			return l.throttle.Sibling()
		}
	}
	return throttle.New(throttle.Config{
		Ceilings: r.job.ceilings(), Share: r.job.Limits.Share, MaxConcurrency: r.job.Limits.Concurrency,
		Timeout: cmp.Or(r.job.Retries.Timeout, DefaultTimeout), CacheReadsFree: at.client.Spec().CacheReadsFree, SelfHosted: at.selfHosted(),
	})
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
