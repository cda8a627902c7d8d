package sweep

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

const longestJob = 8 * time.Hour

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool          { return d.Float64() < p }
func (d dice) between(a, b float64) float64   { return a + (b-a)*d.Float64() }
func (d dice) magnitude(a, b float64) float64 { return a * math.Pow(b/a, d.Float64()) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// randomScenario draws a job of 100 to mostRows rows and up to 8 hours, and a provider that takes 50 ms to 2 minutes
// for each. It allows from 3 requests a minute to one and a half times mostRows.
func randomScenario(seed uint64, mostRows int) *scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := &scenario{
		name: fmt.Sprint("seed ", seed), seed: seed,
		input:     spread{d.magnitude(30, 1500), d.between(0.1, 0.9)},
		output:    spread{d.magnitude(20, 600), d.between(0.1, 0.7)},
		tokenizer: d.between(0.8, 1.3),
		trip:      seconds(d.magnitude(0.001, 0.04)),
	}
	if d.chance(0.7) {
		s.maxTokens = int(s.output.median * d.between(2, 8))
	}
	latency, fixedPart := d.magnitude(0.05, 120), d.between(0.1, 0.6)
	s.latency = simulator.Latency{Base: seconds(latency * fixedPart), PerOutputToken: seconds(latency * (1 - fixedPart) / s.output.mean())}

	fastest := 1.5 * float64(mostRows)
	rpm := math.Round(d.magnitude(3, fastest))
	selfHosted := d.chance(0.1)
	if selfHosted {
		slots := d.magnitude(1, 1000)
		rpm = min(slots*60/latency, fastest)
		s.slots, s.selfHosted, s.headers = int(max(1, rpm*latency/60)), true, simulator.NoHeaders
		s.queue = pick(d, 0, 512, 2*s.slots)
	}
	minutes := d.magnitude(max(2, latency/6), longestJob.Minutes())
	s.rows = int(min(max(100, rpm*minutes), float64(mostRows), rpm*longestJob.Minutes()))
	if !selfHosted {
		s.drawQuota(d, rpm, seconds(float64(s.rows)/rpm*60))
	}
	return s
}

func (s *scenario) drawQuota(d dice, rpm float64, length time.Duration) {
	s.quota.Charge = pick(d, quota.Larger, quota.Sum, quota.Actual)
	s.headers = pick(d, simulator.FullHeaders, simulator.FullHeaders, simulator.FullHeaders, simulator.FullHeaders,
		simulator.FullHeaders, simulator.RemainingOnly, simulator.RetryAfterOnly, simulator.NoHeaders)
	shape := quota.Limit{Algorithm: pick(d, quota.Bucket, quota.Bucket, quota.Bucket, quota.Fixed, quota.Sliding), Phase: d.Float64()}
	if d.chance(0.15) {
		shape.Spent = d.Float64()
	}
	dimensions := []planner.Dimension{planner.Requests, planner.Tokens}
	if s.anthropic = s.headers == simulator.FullHeaders && d.chance(0.25); s.anthropic {
		dimensions = []planner.Dimension{planner.Requests, planner.InputTokens, planner.OutputTokens}
		shape.Algorithm, s.quota.Charge, s.maxTokens = quota.Bucket, quota.Actual, cmp.Or(s.maxTokens, 4096)
	}

	binding, told, change := pick(d, dimensions...), d.chance(0.25), 0.0
	if d.chance(0.1) && !told {
		change = d.magnitude(0.5, 2)
	}
	for _, dimension := range dimensions {
		limit := shape
		typical, largest := s.charges(dimension)
		limit.Dimension, limit.Amount = dimension, rpm*typical
		if dimension != binding {
			limit.Amount *= d.magnitude(1.3, 10)
		}
		limit.Amount = math.Ceil(max(limit.Amount, 2.1*largest))
		if s.anthropic && dimension != planner.Requests {
			limit.Amount = max(limit.Amount, 4000) // it reports whole thousands
		}
		if change > 0 {
			limit.Changes = []quota.Change{{At: length / 3, Amount: math.Ceil(limit.Amount * change)}}
		}
		// With no headers, a flag is a ceiling on the tokens really used, which is not the same limit as any other rule's.
		if told && (s.headers <= simulator.RemainingOnly || dimension == planner.Requests || s.quota.Charge == quota.Actual) {
			s.ceilings.Set(dimension, limit.Amount)
		}
		s.quota.Limits = append(s.quota.Limits, limit)
	}

	switch requests := s.quota.Limits[0]; {
	case requests.Amount >= 300 && d.chance(0.15):
		requests.Hidden, requests.Spent = true, 0
		requests.Algorithm, requests.Window = pick(d, quota.Bucket, quota.Fixed), pick(d, time.Second, 10*time.Second)
		s.quota.Limits = append(s.quota.Limits, requests)
	case shape.Algorithm == quota.Bucket && d.chance(0.15):
		s.quota.Neighbour = quota.Neighbour{Share: d.between(0.2, 0.7), From: length / 4, Until: length / 2}
	}
}

// charges returns about what the typical and the largest request take from a dimension.
func (s *scenario) charges(dimension planner.Dimension) (typical, largest float64) {
	charge := func(input, output float64) float64 {
		input *= s.tokenizer
		if s.quota.Charge != quota.Actual {
			output = float64(s.maxTokens)
		}
		switch {
		case dimension == planner.Tokens && s.quota.Charge == quota.Larger:
			return max(input, output)
		case dimension == planner.Tokens:
			return input + output
		}
		return planner.Load{InputTokens: input, OutputTokens: output}.Of(dimension)
	}
	top := func(of spread) float64 { return of.median * math.Exp(3*of.sigma) }
	return charge(s.input.mean(), s.output.mean()), charge(top(s.input), top(s.output))
}
