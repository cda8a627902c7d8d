package runner_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

var batchFullSize = flag.Bool("batch-full-size", false, "run the Batch API's tests on 100,000 rows and on hundreds of megabytes")

func batchQuota(rpm float64) quota.Config {
	return quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: rpm}}}
}

func TestHalfPriceOnTime(t *testing.T) {
	rows, rpm, allowed, tolerance := 1000, 100.0, time.Hour, 0.02
	if *batchFullSize {
		rows, rpm, allowed, tolerance = 100_000, 500, 8*time.Hour, 0.005
	}
	for _, tt := range []struct {
		name       string
		unfinished float64
		share      float64
	}{{"quick", 0, 0.5}, {"stalls", 0.3, 0.65}, {"never starts", 1, 1}} {
		for _, given := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, limits given %t", tt.name, given), func(t *testing.T) {
				config := batchConfig(simulator.Course{Start: time.Minute, Work: allowed / 8, Unfinished: tt.unfinished, Cancelling: 10 * time.Minute})
				config.Quota, config.Dimensions = batchQuota(rpm), 4
				for _, route := range batchRoutes[:3] {
					route.rig(t, config, func(r *rig) {
						texts := numbered(rows)
						r.input(texts...)
						if r.job.Deadline = time.Now().Add(allowed); given {
							r.job.Limits.PerMinute.RPM = rpm
						}
						summary := r.sends(rows)
						r.batchWantSettled(texts)
						r.wantSaid("deadline", "at best", "at worst")
						billed, live := r.batchBill()
						r.Logf("done in %v of %v, at %.2f%% of the live cost; routes %v", r.took.Round(time.Second), allowed, 100*billed/live, r.batchRoutesTaken())
						if r.took > allowed || math.Abs(billed/live-tt.share) > tolerance || math.Abs(summary.CostUSD-billed) > billed/1e6 {
							r.Errorf("want it on time at %g; the summary has %g of a bill of %g", tt.share, summary.CostUSD, billed)
						}
						if strings.Contains(r.said("deadline"), "miss") {
							r.Error(r.said("deadline"))
						}
						if tt.unfinished > 0 {
							r.batchWantLeftInTimeFor(route, tt.unfinished, time.Duration(float64(rows)/rpm*float64(time.Minute)))
						}
					})
				}
			})
		}
	}
}

// batchWantLeftInTimeFor checks that the job cancelled no sooner than it had to, to send live a share of the rows.
func (r *rig) batchWantLeftInTimeFor(route batchRoute, share float64, allRowsTake time.Duration) {
	r.Helper()
	switch route {
	case batchAnthropic:
		share = 1 // it shows no progress until a batch ends
	case batchEmbed:
		share /= float64(r.job.Limits.Pack)
	}
	want := planner.LeaveBatchAt(r.job.Deadline, time.Duration(share*float64(allRowsTake)), 10*time.Minute)
	at := slices.IndexFunc(r.notices, func(notice runner.Notice) bool { return strings.Contains(notice.Message, "cancelling") })
	if at < 0 {
		r.Fatalf("it cancelled nothing: %s", r.said("deadline"))
	}
	if off := r.notices[at].At.Sub(want); off.Abs() > 2*time.Minute {
		r.Errorf("it cancelled %v from the last safe moment", off)
	}
}

func TestADeadlineTooNearForBatches(t *testing.T) {
	t.Parallel()
	for _, allowed := range []time.Duration{5 * time.Minute, time.Millisecond} {
		batchOnEachRoute(t, batchConfig(), func(r *rig) {
			r.input(numbered(20)...)
			r.job.Deadline = time.Now().Add(allowed)
			r.sends(20)
			r.batchWantRoutes(0, 20)
			r.batchWantCreated(0)
			r.wantSaid("deadline", "Running live, at the full price")
		})
	}
}

func TestASlowCancellationIsToldAndWaitedFor(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(simulator.Course{Unfinished: 0.4, Cancelling: 30 * time.Minute}), func(r *rig) {
		r.input(numbered(20)...)
		r.job.Deadline = time.Now().Add(20 * time.Minute)
		r.sends(20)
		r.batchWantSettled(numbered(20))
		r.batchWantRoutes(12, 8)
		for _, notice := range r.notices {
			if strings.Contains(notice.Message, "will miss the deadline") && notice.At.Before(r.job.Deadline) {
				return
			}
		}
		r.Errorf("no warning came before the deadline: %v", r.notices)
	})
}

func TestADeadlineIsMetWhateverTheBatchAPIDoes(t *testing.T) {
	t.Parallel()
	down := &simulator.Reply{Fault: simulator.Unavailable}
	for name, tt := range map[string]struct {
		course simulator.Course
		call   simulator.Call
		reply  *simulator.Reply
	}{
		"batches fail":          {course: simulator.Course{Fails: true}},
		"lines fail":            {course: simulator.Course{Errored: 1}},
		"lines fail and stall":  {course: simulator.Course{Errored: 0.9, Unfinished: 0.02, Cancelling: 10 * time.Minute}},
		"batches expire":        {course: simulator.Course{Unfinished: 1, Expiry: 2 * time.Minute}},
		"no batch can be made":  {call: simulator.CreateBatch, reply: down},
		"the model is not sold": {call: simulator.CreateBatch, reply: refusal(400, "invalid_request_error", "This model has no batches.")},
	} {
		t.Run(name, func(t *testing.T) {
			config := batchConfig(tt.course)
			config.Quota, config.Script = batchQuota(10), batchRuling(tt.call, -1, tt.reply)
			for _, route := range batchRoutes[:3] {
				route.rig(t, config, func(r *rig) {
					texts := numbered(60)
					r.input(texts...)
					r.job.Deadline, r.job.Limits.PerMinute.RPM, r.job.Retries.MaxWait = time.Now().Add(25*time.Minute), 10, 2*time.Minute
					if r.sends(60); time.Now().After(r.job.Deadline) {
						r.Errorf("the job took %v", r.took)
					}
					r.batchWantSettled(texts)
				})
			}
		})
	}
}

func TestTheLivePaceOutlivesAKill(t *testing.T) {
	t.Parallel()
	config := batchConfig(simulator.Course{Unfinished: 1, Cancelling: 10 * time.Minute})
	config.Quota = batchQuota(30)
	batchOpenAI.rig(t, config, func(r *rig) {
		texts := numbered(1000)
		r.input(texts...)
		r.job.Deadline = time.Now().Add(time.Hour)
		r.batchKilled(8)
		if r.run(""); time.Now().After(r.job.Deadline) {
			r.Errorf("the job was late by %v", time.Since(r.job.Deadline))
		}
		r.batchWantSettled(texts)
	})
}

func TestADetachedJobMeetsItsDeadline(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(simulator.Course{Unfinished: 0.4, Cancelling: time.Minute}), func(r *rig) {
		r.input(numbered(20)...)
		r.job.Deadline = time.Now().Add(time.Hour)
		r.batchCron(5*time.Minute, "")
		r.wantSaid("deadline", "run this again before")
		r.batchWantRoutes(12, 8)
		if time.Now().After(r.job.Deadline) {
			r.Errorf("the job was late by %v", time.Since(r.job.Deadline))
		}
	})
}

func TestALiveRunsDeadlineLeavesBatchesRunning(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(simulator.Course{Work: time.Hour}), func(r *rig) {
		r.input(numbered(20)...)
		r.batchSubmit()
		r.job.BatchAPI, r.job.Deadline = false, time.Now().Add(20*time.Minute)
		if summary := r.run(runner.ErrDeadline); r.took != 20*time.Minute || summary.OpenBatches != 1 || r.server.Ledger().Calls[simulator.CancelBatch] > 0 {
			r.Errorf("after %v: %+v", r.took, summary)
		}
	})
}

func TestACeilingOnConcurrencyIsNoMeasureOfThePace(t *testing.T) {
	t.Parallel()
	config := batchConfig(simulator.Course{Unfinished: 1, Cancelling: 10 * time.Minute})
	config.Quota = batchQuota(60)
	batchOpenAI.rig(t, config, func(r *rig) {
		r.input(numbered(1000)...)
		r.job.Deadline, r.job.Limits.Concurrency = time.Now().Add(40*time.Minute), 64
		if r.sends(1000); time.Now().After(r.job.Deadline) {
			r.Errorf("the job was late by %v", time.Since(r.job.Deadline))
		}
	})
}
