package sweep

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

// A scenario is a provider and a workload.
type scenario struct {
	name string
	seed uint64

	quota   quota.Config
	headers simulator.HeaderStyle
	// anthropic rounds the remaining tokens to thousands, and gives resets as dates.
	anthropic    bool
	slots, queue int
	latency      simulator.Latency
	// tokenizer is the provider's tokens for each estimated one, or 0 for 1.
	tokenizer float64
	// trip is the time that a request takes to reach the provider.
	trip time.Duration

	rows          int
	input, output spread
	maxTokens     int

	ceilings   planner.Limits
	share      float64
	selfHosted bool
	timeout    time.Duration

	mishaps
}

// mishaps are what only a rehearsal plays.
type mishaps struct {
	// embed packs the rows, and those of more than poisonedAbove tokens are refused.
	embed         bool
	poisonedAbove int
	// flaky and grudging are the shares of requests that meet a 503 or a 429 at random.
	flaky, grudging float64
	// lost is the share of requests that get no reply and take no slot, and in a blackout all are lost.
	lost     float64
	blackout simulator.Outage
	// At each of dozes the server stops taking from its queue, until a new request comes.
	dozes []time.Duration
	// fullIs429 makes a full queue answer 429, and not 503.
	fullIs429 bool
	// unsteady is the log-normal spread of latency that nothing explains.
	unsteady  float64
	slowFirst time.Duration
	outage    simulator.Outage
	kills     []time.Duration
	// clients share the key, and each has its part of the rows.
	clients int
}

// A spread is a log-normal distribution, cut off at three deviations.
type spread struct{ median, sigma float64 }

func (s spread) draw(random *rand.Rand) float64 {
	return s.median * math.Exp(s.sigma*max(-3, min(random.NormFloat64(), 3)))
}

func (s spread) mean() float64 { return s.median * math.Exp(s.sigma*s.sigma/2) }

// A row is a task, with the client's estimate of its input.
type row struct {
	quota.Task
	estimate int
}

func (s *scenario) workload() []row {
	random := rand.New(rand.NewPCG(s.seed, 1))
	rows := make([]row, s.rows)
	for i := range rows {
		r := &rows[i]
		r.estimate, r.MaxTokens = max(4, int(s.input.draw(random))), s.maxTokens
		r.InputTokens = int(math.Ceil(float64(r.estimate) * cmp.Or(s.tokenizer, 1)))
		if !s.embed {
			r.OutputTokens = min(max(1, int(s.output.draw(random))), cmp.Or(s.maxTokens, math.MaxInt))
		}
		r.Latency = time.Duration(float64(s.workTime(r.Request)) * spread{1, s.unsteady}.draw(random))
	}
	rows[0].Latency += s.slowFirst
	return rows
}

func (s *scenario) workTime(request quota.Request) time.Duration {
	return s.latency.Base + time.Duration(request.InputTokens)*s.latency.PerInputToken +
		time.Duration(request.OutputTokens)*s.latency.PerOutputToken
}

// ideal returns the time that a client that knew everything would take.
func (s *scenario) ideal() time.Duration {
	var tasks []quota.Task
	for _, r := range s.workload() {
		tasks = append(tasks, r.Task)
	}
	config := s.quota
	if s.embed { // a pack may hold any number of rows
		config.Limits = config.Limits[1:]
	}
	return quota.Ideal(config, s.slots, tasks) + s.trip
}

// hasHeaders reports whether every limit is stated in the replies.
func (s *scenario) hasHeaders() bool {
	for _, limit := range s.quota.Limits {
		if limit.Hidden {
			return false
		}
	}
	return len(s.quota.Limits) > 0 && s.headers <= simulator.RemainingOnly
}

func (s *scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %d rows of %.0f+%.0f tokens (cap %d), latency %v", s.name, s.rows, s.input.mean(), s.output.mean(),
		s.maxTokens, s.workTime(quota.Request{OutputTokens: int(s.output.mean())}).Round(10*time.Millisecond))
	if s.slots > 0 {
		fmt.Fprintf(&text, ", %d slots, queue %d", s.slots, s.queue)
	}
	for _, limit := range s.quota.Limits {
		fmt.Fprintf(&text, ", %.0f %s (%v of %v", limit.Amount, limit.Dimension, limit.Algorithm, cmp.Or(limit.Window, limit.Per, time.Minute))
		for _, trait := range []struct {
			holds bool
			name  string
		}{{limit.Hidden, "hidden"}, {limit.Spent > 0, "part spent"}, {len(limit.Changes) > 0, "changing"}} {
			if trait.holds {
				text.WriteString(", " + trait.name)
			}
		}
		text.WriteString(")")
	}
	if len(s.quota.Limits) > 0 {
		fmt.Fprintf(&text, ", charge %v, %s", s.quota.Charge, [...]string{"full headers", "remaining only", "Retry-After only", "no headers"}[s.headers])
	}
	if s.quota.Neighbour.Share > 0 {
		text.WriteString(", a neighbour")
	}
	if s.ceilings != (planner.Limits{}) {
		text.WriteString(", told")
	}
	return text.String()
}

// A result is how a scenario went.
type result struct {
	took, ideal                 time.Duration
	requests, refused, timedOut int
}

func (r result) efficiency() float64   { return float64(r.ideal) / float64(r.took) }
func (r result) refusedShare() float64 { return float64(r.refused) / float64(r.requests) }

func (r result) String() string {
	return fmt.Sprintf("%.3f of ideal (%v for %v), %.2f%% of %d refused, %d timed out", r.efficiency(),
		r.took.Round(time.Second/10), r.ideal.Round(time.Second/10), 100*r.refusedShare(), r.requests, r.timedOut)
}
