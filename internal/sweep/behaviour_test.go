package sweep

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// rehearse plays a scenario with the usual rows and latency where it names none.
func rehearse(s scenario) *rehearsal {
	r := newRehearsal(regime{scenario: s}.variant(1, 1))
	r.run()
	return r
}

// stateAt plays a scenario and returns the first client's state at a time.
func stateAt(s scenario, at time.Duration) (state throttle.State) {
	r := newRehearsal(regime{scenario: s}.variant(1, 1))
	r.after(at, func() { state = r.clients[0].throttle.State(epoch.Add(at)) })
	r.run()
	return state
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

func TestSmallJobsDoNotCrawl(t *testing.T) {
	for _, latency := range []time.Duration{200 * ms, 2 * time.Second, 20 * time.Second} {
		for _, rows := range []int{10, 200} {
			for _, headers := range []simulator.HeaderStyle{simulator.FullHeaders, simulator.NoHeaders} {
				r := rehearse(scenario{rows: rows, headers: headers, latency: simulator.Latency{Base: latency}, quota: limits(quota.Larger, rpm(5000))})
				if r.took > 2*latency+time.Second {
					t.Errorf("took %v\n%v", r.took, r.scenario)
				}
			}
		}
	}
}

func TestAnInstantServerKeepsThePoolModest(t *testing.T) {
	// One slot stands for the client's own CPU, which is all that a request waits for.
	s := regime{scenario: scenario{rows: 100_000, headers: simulator.NoHeaders, slots: 1, latency: simulator.Latency{Base: 100 * time.Microsecond}}}.variant(1, 1)
	s.trip = 50 * time.Microsecond
	r := newRehearsal(s)
	if got := r.run(); got.efficiency() < 0.95 || r.peak > 200 {
		t.Errorf("%v, with up to %d in flight", got, r.peak)
	}
}

func TestTheWorkedExample(t *testing.T) {
	state := stateAt(scenario{
		rows: 4000, input: spread{1600, 0}, output: spread{400, 0}, latency: simulator.Latency{Base: 20 * time.Second},
		quota: limits(quota.Actual, rpm(10_000), tpm(2e6)),
	}, 2*time.Minute)
	if plan := state.Plan; plan.Binding != planner.Tokens || !near(plan.RequestsPerMinute, 1000, 0.03) || !near(float64(plan.Concurrency), 333, 0.03) {
		t.Errorf("plan = %+v", plan)
	}
	if !near(float64(state.InFlight), 333, 0.1) || state.Used < 0.99 || !near(state.BurstSeconds, 60, 0.01) {
		t.Errorf("state = %+v", state)
	}
}

func TestTheChargingRuleIsLearned(t *testing.T) {
	for _, charge := range []quota.Charge{quota.Larger, quota.Sum, quota.Actual} {
		state := stateAt(scenario{rows: 5000, maxTokens: 1000, quota: limits(charge, tpm(5e5))}, time.Minute)
		want := map[quota.Charge]float64{quota.Larger: 1000, quota.Sum: 1227, quota.Actual: 351}[charge]
		if state.CapCharged != (charge != quota.Actual) || state.CapAdded != (charge == quota.Sum) || !near(state.Load.Tokens, want, 0.07) {
			t.Errorf("charge %v: %+v", charge, state)
		}
	}
}

func TestAServersSlotsAreFound(t *testing.T) {
	for _, slots := range []int{1, 4, 40, 1000} {
		state := stateAt(scenario{rows: 100 * slots, slots: slots, selfHosted: true, headers: simulator.NoHeaders}, time.Minute)
		if !near(float64(state.Slots+3), float64(slots+3), 0.5) || state.Concurrency < slots || state.Concurrency > 6*slots+4 {
			t.Errorf("%d slots: found %d, with a pool of %d", slots, state.Slots, state.Concurrency)
		}
	}
}

func TestAShareLeavesTheRest(t *testing.T) {
	for _, window := range []time.Duration{time.Minute, 5 * time.Second} {
		r := rehearse(scenario{rows: 6000, share: 0.6, quota: limits(quota.Larger, as(rpm(1000), quota.Bucket, window))})
		for i, at := range r.admitted[600:] {
			if span := at - r.admitted[i]; span < time.Minute {
				t.Fatalf("bucket of %v: 601 requests within %v", window, span)
			}
		}
		if r.took > 10*time.Minute+10*time.Second {
			t.Errorf("bucket of %v: ten minutes' share took %v", window, r.took)
		}
	}
}

func TestNoneOfFourStarves(t *testing.T) {
	for _, limit := range []quota.Limit{rpm(900), as(rpm(900), quota.Bucket, 5*time.Second), as(rpm(900), quota.Fixed, time.Minute), as(rpm(900), quota.Sliding, time.Minute), hidden(rpm(900))} {
		r := newRehearsal(regime{scenario: scenario{rows: 16_000, quota: limits(quota.Larger, limit), mishaps: mishaps{clients: 4}}}.variant(1, 1))
		var sent []int
		r.after(8*time.Minute, func() {
			for _, c := range r.clients {
				sent = append(sent, r.rows/4-c.backlog.Requests)
			}
		})
		if got := r.run(); slices.Min(sent) < 8*900/10 || got.efficiency() < 0.9 || got.refusedShare() > 0.03 {
			t.Errorf("%v; after 8 minutes they had sent %v\n%v", got, sent, r.scenario)
		}
	}
}

func TestThePaceIsBackAtOnceAfterAnOutage(t *testing.T) {
	outage := simulator.Outage{Start: 30 * time.Second, Length: 20 * time.Second}
	r := rehearse(scenario{rows: 8000, slots: 100, headers: simulator.NoHeaders, mishaps: mishaps{outage: outage}})
	if r.took > r.result.ideal+outage.Length+3*time.Second {
		t.Errorf("%v, around an outage of %v", r.result, outage.Length)
	}
}

func TestPacksGrowBackUnderAnUnstatedLimitOnRequests(t *testing.T) {
	for _, perMinute := range []float64{3, 20, 40} {
		for _, algorithm := range []quota.Algorithm{quota.Bucket, quota.Sliding} {
			// The rows fill six minutes' worth of the largest packs.
			r := newRehearsal(regime{scenario: scenario{
				rows: int(6 * perMinute * packTokens / 227), headers: simulator.NoHeaders, latency: simulator.Latency{Base: time.Second},
				quota: limits(quota.Larger, as(rpm(perMinute), algorithm, time.Minute)), mishaps: mishaps{embed: true},
			}}.variant(1, 1))
			if r.play(); r.took > 15*time.Minute {
				t.Errorf("took %v\n%v", r.took, r.scenario)
			}
		}
	}
}

func TestAnUnstatedLimitIsForgottenOnceItLifts(t *testing.T) {
	lifted := hidden(changed(as(rpm(100), quota.Sliding, time.Minute), 3*time.Minute, 1e6))
	state := stateAt(scenario{rows: 20_000, quota: limits(quota.Larger, rpm(1000), lifted)}, 10*time.Minute)
	if !near(state.Learned.RPM, 1000, 0.05) {
		t.Errorf("learned %+v", state.Learned)
	}
}
