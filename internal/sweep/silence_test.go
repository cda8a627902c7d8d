package sweep

import (
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
)

// The lost requests themselves can only wait for their time-out, but no other row should wait with them.
func TestLostRequestsHoldNoOtherRowBack(t *testing.T) {
	some, blackout := mishaps{lost: 0.03}, mishaps{blackout: simulator.Outage{Start: time.Minute, Length: 10 * time.Second}}
	for _, s := range []scenario{
		{name: "few slots", rows: 2000, headers: simulator.NoHeaders, selfHosted: true, slots: 8},
		{name: "many slots", rows: 25_000, headers: simulator.NoHeaders, slots: 100},
		{name: "request limit", rows: 2000, quota: limits(quota.Larger, as(rpm(300), quota.Bucket, 2*time.Second))},
		{name: "limit on what is used", rows: 1000, output: spread{400, 0.5}, quota: limits(quota.Actual, as(tpm(1e5), quota.Bucket, 10*time.Second))},
	} {
		for _, s.mishaps = range []mishaps{some, blackout} {
			r := newRehearsal(regime{scenario: s}.variant(1, 1))
			due, unsent := r.scenario.ideal()*11/10+4*s.blackout.Length, 0
			r.after(due, func() { unsent = len(r.clients[0].rows) })
			if got := r.run(); unsent > 0 || got.refusedShare() > 0.01 {
				t.Errorf("%d rows were not sent after %v; %v\n%v, %+v", unsent, due, got, r.scenario, s.mishaps)
			}
		}
	}
}

// llama.cpp can forget its queue when it refuses a pack, and only a new request reminds it.
func TestADozingServerIsWoken(t *testing.T) {
	// The pool is above its size, and so sends nothing, only just after a search. Some of these times meet that.
	for at := time.Second; at < time.Minute; at += 2 * time.Second {
		for _, slots := range []int{1, 4} {
			r := rehearse(scenario{rows: 100 * slots, headers: simulator.NoHeaders, selfHosted: true, slots: slots, mishaps: mishaps{dozes: []time.Duration{at}}})
			// The probe waits for twice the slowest answer, which has queued for up to 40 s.
			if r.timedOut > 0 || r.took > r.result.ideal+90*time.Second {
				t.Errorf("dozing from %v: %v\n%v", at, r.result, r.scenario)
			}
		}
	}
}
