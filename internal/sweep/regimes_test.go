package sweep

import (
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

const ms = time.Millisecond

// A regime is a scenario with the least efficiency, and the greatest share of refusals, that it may end with.
type regime struct {
	efficiency, refused float64
	scenario
}

// variant returns the regime with its limits, slots and rows scaled alike, and with other random numbers.
func (r regime) variant(seed uint64, scale float64) *scenario {
	s := r.scenario
	s.seed, s.rows, s.trip = seed, int(float64(s.rows)*scale), 2*ms
	if s.slots > 8 {
		s.slots, s.queue = int(float64(s.slots)*scale), int(float64(s.queue)*scale)
	}
	if s.input == (spread{}) {
		s.input = spread{200, 0.5}
	}
	if s.output == (spread{}) {
		s.output = spread{110, 0.5}
	}
	if s.latency == (simulator.Latency{}) {
		s.latency = simulator.Latency{Base: 450 * ms, PerOutputToken: 9 * ms}
	}
	s.quota.Limits, s.ceilings = nil, planner.Limits{}
	for _, limit := range r.quota.Limits {
		limit.Amount *= scale
		if len(limit.Changes) > 0 {
			limit.Changes = []quota.Change{{At: limit.Changes[0].At, Amount: limit.Changes[0].Amount * scale}}
		}
		if r.ceilings == told && !limit.Hidden {
			s.ceilings.Set(limit.Dimension, limit.Amount)
		}
		s.quota.Limits = append(s.quota.Limits, limit)
	}
	return &s
}

// told, as a regime's ceilings, stands for its visible limits.
var told = planner.Limits{RPM: -1}

func rpm(amount float64) quota.Limit { return quota.Limit{Dimension: planner.Requests, Amount: amount} }
func tpm(amount float64) quota.Limit { return quota.Limit{Dimension: planner.Tokens, Amount: amount} }

func as(limit quota.Limit, algorithm quota.Algorithm, window time.Duration) quota.Limit {
	limit.Algorithm, limit.Window, limit.Phase = algorithm, window, 0.4
	return limit
}

func hidden(limit quota.Limit) quota.Limit {
	limit.Hidden = true
	return limit
}

func spent(limit quota.Limit, share float64) quota.Limit {
	limit.Spent = share
	return limit
}

func changed(limit quota.Limit, at time.Duration, amount float64) quota.Limit {
	limit.Changes = []quota.Change{{At: at, Amount: amount}}
	return limit
}

func limits(charge quota.Charge, all ...quota.Limit) quota.Config {
	return quota.Config{Charge: charge, Limits: all}
}

func withNeighbour(config quota.Config, share float64) quota.Config {
	config.Neighbour = quota.Neighbour{Share: share, From: 25 * time.Second, Until: 70 * time.Second}
	return config
}

func regimes() []regime {
	const (
		second, minute             = time.Second, time.Minute
		bucket, fixed, sliding     = quota.Bucket, quota.Fixed, quota.Sliding
		larger, sum, actual        = quota.Larger, quota.Sum, quota.Actual
		remaining, retryAfter, mum = simulator.RemainingOnly, simulator.RetryAfterOnly, simulator.NoHeaders
	)
	slow := simulator.Latency{Base: 9 * second, PerOutputToken: 30 * ms}
	crawl := simulator.Latency{Base: 30 * second, PerOutputToken: 400 * ms}
	separate := limits(actual, rpm(3000), quota.Limit{Dimension: planner.InputTokens, Amount: 1.5e6}, quota.Limit{Dimension: planner.OutputTokens, Amount: 3e5})
	packs := simulator.Latency{Base: 200 * ms, PerInputToken: 12 * time.Microsecond}
	return []regime{
		{0.97, 0.005, scenario{name: "uneven prompts", rows: 4000, input: spread{600, 0.9}, maxTokens: 700, quota: limits(larger, rpm(6000), tpm(1.8e6))}},
		{0.97, 0.005, scenario{name: "cap added", rows: 3000, maxTokens: 900, tokenizer: 1.3, quota: limits(sum, rpm(6000), tpm(1.2e6))}},
		{0.95, 0.01, scenario{name: "slow and told", rows: 2500, input: spread{1400, 0.3}, output: spread{400, 0.3}, maxTokens: 1000, latency: slow, ceilings: told, quota: limits(actual, rpm(9000), tpm(1.8e6))}},
		{0.95, 0.01, scenario{name: "slow and untold", rows: 2500, input: spread{1400, 0.3}, output: spread{400, 0.3}, latency: slow, quota: limits(actual, rpm(9000), tpm(1.8e6))}},
		{0.95, 0.01, scenario{name: "no cap", rows: 3500, input: spread{900, 0.8}, output: spread{210, 0.7}, tokenizer: 0.85, quota: limits(actual, rpm(6000), tpm(1.8e6))}},
		{0.95, 0.01, scenario{name: "output limit", rows: 2000, output: spread{380, 0.5}, maxTokens: 4000, anthropic: true, quota: separate}},
		{0.95, 0.01, scenario{name: "neighbour", rows: 2600, input: spread{700, 0.7}, maxTokens: 300, ceilings: told, quota: withNeighbour(limits(larger, rpm(6000), spent(tpm(1.8e6), 0.85)), 0.65)}},
		{0.95, 0.01, scenario{name: "limit halved", rows: 3000, quota: limits(larger, changed(rpm(1500), 40*second, 750))}},
		{0.95, 0.01, scenario{name: "limit doubled", rows: 5000, quota: limits(larger, changed(rpm(1200), 40*second, 2400))}},
		{0.95, 0.01, scenario{name: "fixed window", rows: 3000, maxTokens: 500, quota: limits(sum, as(tpm(8e5), fixed, minute))}},
		{0.95, 0.01, scenario{name: "short fixed window", rows: 3000, quota: limits(sum, as(rpm(1600), fixed, 10*second))}},
		{0.95, 0.01, scenario{name: "sliding window", rows: 3000, quota: limits(actual, as(tpm(4e5), sliding, minute))}},
		{0.95, 0.01, scenario{name: "remaining of a bucket", rows: 3000, headers: remaining, maxTokens: 400, quota: limits(larger, tpm(5e5))}},
		{0.95, 0.01, scenario{name: "remaining of a short bucket", rows: 3000, headers: remaining, quota: limits(larger, as(rpm(1600), bucket, 6*second))}},
		{0.95, 0.01, scenario{name: "remaining of a fixed window", rows: 3300, input: spread{450, 0.6}, headers: remaining, maxTokens: 500, ceilings: told, quota: limits(sum, hidden(as(rpm(5400), fixed, 10*second)), as(tpm(1.2e6), fixed, minute))}},
		{0.95, 0.01, scenario{name: "remaining of a sliding window", rows: 3000, headers: remaining, quota: limits(sum, as(rpm(1100), sliding, minute))}},
		{0.95, 0.02, scenario{name: "hidden second", rows: 8000, ceilings: told, quota: limits(larger, rpm(4800), hidden(as(rpm(4800), bucket, second)))}},
		{0.95, 0.02, scenario{name: "hidden fixed second", rows: 4000, quota: limits(larger, rpm(2400), hidden(as(rpm(2400), fixed, second)))}},
		{0.9, 0.04, scenario{name: "hidden window, slow answers", rows: 9000, latency: crawl, ceilings: told, quota: limits(larger, rpm(300), hidden(as(rpm(300), fixed, 10*second)))}},
		{0.95, 0.002, scenario{name: "ceiling", rows: 2500, headers: mum, ceilings: told, quota: limits(larger, as(rpm(1100), sliding, minute))}},
		{0.92, 0.04, scenario{name: "silent sliding window", rows: 3900, headers: mum, quota: limits(larger, as(rpm(1400), sliding, minute))}},
		{0.92, 0.04, scenario{name: "silent fixed window", rows: 3900, headers: mum, quota: limits(larger, as(rpm(1400), fixed, minute))}},
		{0.92, 0.04, scenario{name: "silent short window", rows: 3000, headers: mum, quota: limits(larger, as(rpm(1600), fixed, 10*second))}},
		{0.92, 0.04, scenario{name: "silent bucket", rows: 3500, headers: mum, quota: limits(larger, rpm(1200))}},
		{0.92, 0.04, scenario{name: "silent token window", rows: 3000, input: spread{500, 0.7}, headers: mum, quota: limits(actual, as(tpm(8.5e5), sliding, minute))}},
		{0.92, 0.04, scenario{name: "silent shallow bucket", rows: 1500, headers: mum, quota: limits(larger, as(rpm(720), bucket, second/2))}},
		{0.92, 0.04, scenario{name: "Retry-After of a bucket", rows: 3000, input: spread{500, 0.7}, headers: retryAfter, quota: limits(larger, tpm(7e5))}},
		{0.92, 0.04, scenario{name: "Retry-After of a second", rows: 4000, headers: retryAfter, quota: limits(larger, as(rpm(2400), bucket, second))}},
		{0.92, 0.04, scenario{name: "Retry-After of a window", rows: 3900, headers: retryAfter, quota: limits(larger, as(rpm(1400), fixed, minute))}},
		{0.95, 0.01, scenario{name: "many slots", rows: 10000, headers: mum, slots: 180, queue: 200}},
		{0.93, 0.01, scenario{name: "very many slots", rows: 40000, headers: mum, slots: 700}},
		{0.95, 0.03, scenario{name: "few slots, short queue", rows: 1200, headers: mum, slots: 16, queue: 8}},
		{0.95, 0, scenario{name: "one slot", rows: 200, headers: mum, selfHosted: true, slots: 1, timeout: 40 * second}},
		{0.95, 0, scenario{name: "few slots, short time-out", rows: 400, headers: mum, slots: 4, timeout: 20 * second}},
		{0.9, 0.01, scenario{name: "unsteady server", rows: 20000, headers: mum, selfHosted: true, slots: 300, mishaps: mishaps{unsteady: 0.6}}},
		{0.9, 0.04, scenario{name: "429 when full", rows: 4000, headers: mum, slots: 50, queue: 1, mishaps: mishaps{fullIs429: true}}},
		{0.95, 0.01, scenario{name: "429 when full, some very long answers", rows: 3000, output: spread{40, 1.7}, latency: simulator.Latency{Base: 100 * ms, PerOutputToken: 20 * ms}, headers: mum, slots: 5, queue: 1, mishaps: mishaps{fullIs429: true}}},
		{0.85, 0.01, scenario{name: "flaky", rows: 5000, ceilings: told, quota: limits(larger, as(rpm(2700), bucket, 4*second)), mishaps: mishaps{flaky: 0.09}}},
		{0.93, 0.01, scenario{name: "flaky server", rows: 8000, headers: mum, slots: 120, mishaps: mishaps{flaky: 0.09}}},
		{0.85, 0.01, scenario{name: "outage", rows: 8000, headers: mum, slots: 120, mishaps: mishaps{outage: simulator.Outage{Start: 30 * second, Length: 10 * second}}}},
		{0.55, 0.04, scenario{name: "429 at random", rows: 4000, quota: limits(larger, rpm(1500)), mishaps: mishaps{grudging: 0.02}}},
		{0.9, 0.03, scenario{name: "killed", rows: 6000, ceilings: told, quota: limits(larger, as(rpm(5400), bucket, 4*second)), latency: simulator.Latency{Base: 300 * ms, PerOutputToken: 3 * ms}, mishaps: mishaps{slowFirst: 15 * second, kills: []time.Duration{4 * second, 8 * second, 8500 * ms, 25 * second}}}},
		{0.95, 0.01, scenario{name: "four on a bucket", rows: 5000, maxTokens: 400, quota: limits(larger, rpm(6000), tpm(7e5)), mishaps: mishaps{clients: 4}}},
		{0.9, 0.03, scenario{name: "four on a short bucket", rows: 5000, quota: limits(larger, as(rpm(2400), bucket, 2*second)), mishaps: mishaps{clients: 4}}},
		{0.9, 0.03, scenario{name: "four on a window", rows: 5000, quota: limits(larger, as(rpm(1400), fixed, minute)), mishaps: mishaps{clients: 4}}},
		{0.9, 0.03, scenario{name: "four on a sliding window", rows: 5000, quota: limits(larger, as(rpm(1400), sliding, minute)), mishaps: mishaps{clients: 4}}},
		{0.85, 0.03, scenario{name: "four in silence", rows: 5000, headers: mum, quota: limits(larger, rpm(1500)), mishaps: mishaps{clients: 4}}},
		{0.95, 0.03, scenario{name: "packs", rows: 60000, latency: packs, quota: limits(larger, rpm(2000), tpm(5e6)), mishaps: mishaps{embed: true}}},
		{0.95, 0.02, scenario{name: "packs with bad rows", rows: 6000, latency: packs, quota: limits(larger, rpm(2000), tpm(5e5)), mishaps: mishaps{embed: true, poisonedAbove: 880}}},
		{0.95, 0.17, scenario{name: "packs, silent sliding window", rows: 20000, latency: packs, headers: mum, quota: limits(larger, rpm(2000), as(tpm(1e6), sliding, minute)), mishaps: mishaps{embed: true}}},
		{0.95, 0.17, scenario{name: "packs, silent fixed window", rows: 20000, latency: packs, headers: mum, quota: limits(larger, rpm(2000), as(tpm(1e6), fixed, minute)), mishaps: mishaps{embed: true}}},
		{0.92, 0.13, scenario{name: "packs, silent bucket", rows: 20000, latency: packs, headers: mum, quota: limits(larger, rpm(2000), tpm(1e6)), mishaps: mishaps{embed: true}}},
		{0.95, 0.04, scenario{name: "packs, Retry-After of a window", rows: 20000, latency: packs, headers: retryAfter, quota: limits(larger, rpm(2000), as(tpm(1e6), fixed, minute)), mishaps: mishaps{embed: true}}},
		{0.92, 0.1, scenario{name: "packs, Retry-After of a bucket", rows: 20000, latency: packs, headers: retryAfter, quota: limits(larger, rpm(2000), tpm(1e6)), mishaps: mishaps{embed: true}}},
		{0.95, 0.04, scenario{name: "packs, silent short bucket", rows: 20000, latency: packs, headers: mum, quota: limits(larger, rpm(2000), as(tpm(2e6), bucket, 10*second)), mishaps: mishaps{embed: true}}},
		{0.95, 0.22, scenario{name: "packs, silent small window", rows: 2000, latency: packs, headers: mum, quota: limits(larger, rpm(2000), as(tpm(1e5), sliding, minute)), mishaps: mishaps{embed: true}}},
		{0.95, 0.05, scenario{name: "packs, hidden short bucket", rows: 20000, latency: packs, quota: limits(larger, rpm(2000), tpm(2e6), hidden(as(tpm(2e6), bucket, 10*second))), mishaps: mishaps{embed: true}}},
		{0.92, 0.08, scenario{name: "packs, hidden second", rows: 20000, latency: packs, quota: limits(larger, rpm(2000), tpm(3e6), hidden(as(tpm(3e6), bucket, second))), mishaps: mishaps{embed: true}}},
		{0.95, 0.08, scenario{name: "packs, few requests", rows: 6000, latency: packs, ceilings: told, quota: limits(larger, rpm(20), tpm(4e5)), mishaps: mishaps{embed: true}}},
	}
}

func TestRegimes(t *testing.T) {
	scales := []float64{1}
	if *full {
		scales = []float64{1, 0.6, 1.5, 0.8, 1.2, 2}
	}
	for _, r := range regimes() {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			for seed, scale := range scales {
				s := r.variant(uint64(seed), scale)
				if got := newRehearsal(s).run(); got.efficiency() < r.efficiency || got.refusedShare() > r.refused || got.timedOut > 0 {
					t.Errorf("%v\nwant %.2f of ideal and %.1f%% refused\n%v", got, r.efficiency, 100*r.refused, s)
				}
			}
		})
	}
}
