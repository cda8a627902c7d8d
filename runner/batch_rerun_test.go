package runner_test

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

func (r *rig) batchStatus() runner.Status {
	r.Helper()
	status, err := runner.Inspect(r.job.Output.Path)
	if err != nil {
		r.Fatal(err)
	}
	return status
}

func (r *rig) batchSpent() float64 { return r.batchStatus().SpentUSD }

func (r *rig) batchDrainAfter(wait time.Duration) {
	drain := make(chan struct{})
	r.job.Drain = drain
	time.AfterFunc(wait, func() { close(drain) })
}

func TestStoppingLeavesBatchesRunning(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(batchSteady), func(r *rig) {
		r.input(numbered(10)...)
		r.batchDrainAfter(20 * time.Second)
		if summary := r.run(runner.ErrInterrupted); summary.OpenBatches != 1 || r.took != 20*time.Second {
			r.Errorf("after %v: %+v", r.took, summary)
		}
		r.wantSaid("batch", "Leaving 1 batch at the provider")
		r.job.Drain = nil
		r.sends(10)
		r.wantSaid("batch", "Picking up 1 open batch")
		r.batchWantSettled(numbered(10))
		r.batchWantCreated(1)
	})
}

func TestStoppingDuringAnUploadBuysNoBatch(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, simulator.Config{Script: batchRuling(simulator.UploadFile, 1, &simulator.Reply{Delay: time.Minute})}, func(r *rig) {
		r.input("a")
		r.batchDrainAfter(20 * time.Second)
		r.run(runner.ErrInterrupted)
		if ledger := r.server.Ledger(); ledger.BatchesCreated+ledger.FilesLeft > 0 {
			r.Errorf("%d batches were created, and %d uploads are left", ledger.BatchesCreated, ledger.FilesLeft)
		}
	})
}

func TestEditingTheInputWhileBatchesAreOpen(t *testing.T) {
	t.Parallel()
	texts := numbered(30)
	edited := slices.Clone(texts[10:])
	slices.Reverse(edited)
	batchOnEachRoute(t, batchConfig(batchSteady), func(r *rig) {
		r.input(texts[:20]...)
		r.batchSubmit()
		r.input(edited...)
		r.run("")
		r.batchWantSettled(edited)
		r.input(texts...)
		r.sends(0)
		r.batchWantSettled(texts)
		r.batchWantCreated(2)
	})
}

func TestABatchOfNoUseHoldsNothingUpAndIsNotPruned(t *testing.T) {
	t.Parallel()
	texts := numbered(20)
	for _, batchAPI := range []bool{true, false} {
		batchOnEachRoute(t, batchConfig(simulator.Course{Work: time.Hour}, simulator.Course{}), func(r *rig) {
			r.input(texts[:10]...)
			r.batchSubmit()
			r.input(texts[10:]...)
			r.job.BatchAPI = batchAPI
			if summary := r.sends(10); summary.OpenBatches != 1 || r.took > time.Minute {
				r.Errorf("after %v: %+v", r.took, summary)
			}
			r.wantSaid("batch", "No row of this run")
			spent := r.batchSpent()
			if _, err := runner.Prune(r.job.Output.Path); err != nil || spent == 0 || r.batchSpent() != spent {
				r.Fatalf("Prune: %v; the reservation went from %g to %g", err, spent, r.batchSpent())
			}
			time.Sleep(time.Hour)
			r.run("")
			r.input(texts...)
			r.sends(0)
			r.batchWantSettled(texts)
		})
	}
}

func TestALiveRunCollectsOpenBatchesFirst(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(simulator.Course{Unfinished: 0.4, Expiry: 5 * time.Minute}), func(r *rig) {
		texts := numbered(25)
		r.input(texts[:20]...)
		r.batchSubmit()
		r.input(texts...)
		r.job.BatchAPI = false
		r.sends(25)
		r.wantSaid("batch", "batchllm cancel")
		r.batchWantSettled(texts)
		r.batchWantRoutes(12, 13)
	})
}

func TestABatchAtAnotherEndpointIsNamed(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(batchSteady), func(r *rig) {
		r.input("a")
		r.batchSubmit()
		r.job.Endpoints[0].BaseURL, r.job.BatchAPI = "http://b.test/v1", false
		r.sends(1)
		r.wantSaid("batch", "still open at http://a.test/v1")
	})
}

func TestRedoWithOpenBatches(t *testing.T) {
	t.Parallel()
	texts := numbered(8)
	batchOnEachRoute(t, batchConfig(batchSteady), func(r *rig) {
		r.input(texts...)
		r.batchSubmit()
		r.job.Rerun.Redo = runner.RedoAll
		r.sends(8) // what is on its way is not old
		r.batchWantCreated(1)

		r.batchCron(20*time.Second, "")
		r.batchWantCreated(2)
		r.wantAnswers(texts)
	})
	// A redo that is dropped halfway has still been paid for.
	batchOnEachRoute(t, batchConfig(), func(r *rig) {
		r.input(texts...)
		r.job.BatchAPI = false
		r.sends(8)
		r.job.BatchAPI, r.job.Rerun.Redo = true, runner.RedoAll
		r.batchSubmit()
		r.job.Rerun.Redo = ""
		r.run("")
		r.sends(0)
		r.batchWantRoutes(8, 0)
	})
}

func TestCancelKeepsWhatWasFinished(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(simulator.Course{Unfinished: 0.4, Cancelling: time.Minute}), func(r *rig) {
		texts := numbered(20)
		r.input(texts...)
		r.batchSubmit()
		if summary := r.batchCancel(); summary.Answered != 12 || summary.OpenBatches > 0 {
			r.Errorf("summary %+v", summary)
		}
		status := r.batchStatus()
		timeline := status.Runs[0].Timeline
		if billed, _ := r.batchBill(); status.OpenBatches > 0 || math.Abs(status.SpentUSD-billed) > 1e-9 || timeline[len(timeline)-1].Total != 20 {
			r.Errorf("the bill is %g, and the status %+v", billed, status)
		}
		r.job.BatchAPI = false
		r.sends(8)
		r.batchWantSettled(texts)
		r.batchWantRoutes(12, 8)
	})
}

func TestMaxCostCoversBothRoutesAndRestarts(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(batchSteady), func(r *rig) {
		texts := numbered(200)
		r.input(texts...)
		limit := map[record.Kind]float64{record.Chat: 0.006, record.Embed: 0.0005}[r.job.Kind]
		wantWithin := func() {
			r.Helper()
			if billed, _ := r.batchBill(); billed > r.job.Money.MaxCost || billed < r.job.Money.MaxCost*2/3 {
				r.Fatalf("%g is billed under a cap of %g", billed, r.job.Money.MaxCost)
			}
		}
		r.job.Money.MaxCost = limit
		r.batchCron(time.Hour, runner.ErrMaxCost)
		r.job.Detach = false
		r.run(runner.ErrMaxCost)
		wantWithin()

		r.job.Money.MaxCost = 2 * limit
		r.batchSubmit()
		r.job.BatchAPI = false
		r.run(runner.ErrMaxCost)
		wantWithin()

		r.job.BatchAPI, r.job.Money.MaxCost = true, 1
		r.run("")
		r.batchWantSettled(texts)
	})
}

func TestABatchBoughtWithNoCapCountsAgainstALaterOne(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(batchSteady), func(r *rig) {
		texts := numbered(120)
		r.input(texts[:100]...)
		r.batchSubmit()
		r.input(texts...)
		r.job.Money.MaxCost = 0.01
		r.run(runner.ErrMaxCost)
		r.batchWantCreated(1)
	})
}

func TestBatchesOfAJobWithNoStateAreNeverStranded(t *testing.T) {
	t.Parallel()
	streaming := func(r *rig) *bytes.Buffer {
		out := new(bytes.Buffer)
		r.input(numbered(20)...)
		r.job.Output = runner.Output{Writer: out}
		return out
	}
	config := batchConfig(simulator.Course{Unfinished: 0.4, Cancelling: time.Minute})
	batchOnEachRoute(t, config, func(r *rig) {
		out := streaming(r)
		r.batchDrainAfter(time.Minute)
		r.run(runner.ErrInterrupted)
		r.wantSaid("batch", "a kill leaves them running")
		if ledger := r.server.Ledger(); strings.Count(out.String(), "\n") != 12 || ledger.BatchesOpen+ledger.FilesLeft > 0 {
			r.Errorf("%d batches and %d uploads are left, and the output is %s", ledger.BatchesOpen, ledger.FilesLeft, out)
		}
	})
	batchOnEachRoute(t, config, func(r *rig) {
		streaming(r)
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		r.runIn(ctx, runner.ErrInterrupted)
		r.wantSaid("batch", "is cancelled but not collected")
		if calls := r.server.Ledger().Calls[simulator.CancelBatch]; calls != 1 || r.took > time.Minute+time.Second {
			r.Errorf("%d calls to cancel in %v", calls, r.took)
		}
	})
	batchOpenAI.rig(t, config, func(r *rig) {
		streaming(r)
		r.job.Detach = true
		r.run(runner.ErrInvalidJob)
	})
}
