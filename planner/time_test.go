package planner_test

import (
	"math"
	"testing"
	"time"

	"github.com/batchllm/batchllm/planner"
)

func TestTime(t *testing.T) {
	const second = time.Second
	perSecond, load := planner.Limits{RPM: 60}, planner.Load{Tokens: 100, Latency: 5 * second}
	tests := []struct {
		name string
		work planner.Work
		want time.Duration
	}{
		{"nothing takes no time", planner.Work{Limits: perSecond, Load: load}, 0},
		{"one request takes its latency", planner.Work{Requests: 1, Limits: perSecond, Load: load, Slowest: time.Minute}, 5 * second},
		{"a steady rate, then the last answer", planner.Work{Requests: 101, Limits: perSecond, Load: load}, 105 * second},
		{"the lower limit sets the rate", planner.Work{Requests: 101, Limits: planner.Limits{RPM: 60, TPM: 3000}, Load: load}, 205 * second},
		{"a burst is a head start", planner.Work{Requests: 101, Limits: perSecond, Load: load, Burst: time.Minute}, 46 * second},
		{"a rolling count gives back a minute at a time", planner.Work{Requests: 121, Limits: perSecond, Load: load, Burst: time.Minute, Rolling: true}, 125 * second},
		{"and two full minutes need one wait", planner.Work{Requests: 120, Limits: perSecond, Load: load, Burst: time.Minute, Rolling: true}, 65 * second},
		{"a job within the burst goes at once", planner.Work{Requests: 50, Limits: perSecond, Load: load, Burst: time.Minute}, 5 * second},
		{"hundreds in flight wait for the slowest", planner.Work{Requests: 500, Load: load, Slowest: 30 * second}, 30 * second},
		{"with no limit, concurrency sets the rate", planner.Work{Requests: 100, Load: load, MaxConcurrency: 4}, 125 * second},
		{"one at a time has no tail", planner.Work{Requests: 10, Load: load, MaxConcurrency: 1, Slowest: time.Minute}, 50 * second},
		{"too little concurrency beats a limit", planner.Work{Requests: 100, Limits: perSecond, Load: load, MaxConcurrency: 2}, 250 * second},
		{"a daily quota that is enough", planner.Work{Requests: 101, Limits: perSecond, Load: load, RequestsPerDay: 101}, 105 * second},
		{"a daily quota makes days of it", planner.Work{Requests: 2101, Limits: perSecond, Load: load, RequestsPerDay: 1000}, 48*time.Hour + 105*second},
		{"a daily quota that the pace never reaches", planner.Work{Requests: 200_001, Limits: perSecond, Load: load, RequestsPerDay: 100_000}, 200_005 * second},
		{"ages do not overflow", planner.Work{Requests: math.MaxInt32, Limits: planner.Limits{RPM: 1e-6}, Load: load}, math.MaxInt64},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := planner.Time(tt.work); got != tt.want {
				t.Errorf("Time(%+v) = %v, want %v", tt.work, got, tt.want)
			}
		})
	}
}

func TestLeaveBatchAt(t *testing.T) {
	deadline := time.Date(2030, 1, 1, 7, 0, 0, 0, time.UTC)
	tests := []struct {
		name               string
		live, cancel, want time.Duration
	}{
		{"nothing left still needs collecting", 0, 0, time.Minute},
		{"a slow cancellation", 0, 10 * time.Minute, 11 * time.Minute},
		{"the margin grows with the live time", 2 * time.Hour, 10 * time.Minute, 2*time.Hour + 41*time.Minute},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := deadline.Sub(planner.LeaveBatchAt(deadline, tt.live, tt.cancel)); got != tt.want {
				t.Errorf("with %v live and %v to cancel, it leaves %v early, want %v", tt.live, tt.cancel, got, tt.want)
			}
		})
	}
	if got := planner.LeaveBatchAt(deadline, math.MaxInt64, time.Hour); !got.Before(deadline) {
		t.Errorf("an endless live time gives %v, after the deadline", got)
	}
}
