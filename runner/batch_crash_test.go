package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/runner"
)

// A batchStory is a way for a job to go, in which so many batches are due.
type batchStory struct {
	name     string
	courses  []simulator.Course
	deadline time.Duration
	batches  int
}

var batchStories = []batchStory{
	{"two waves", []simulator.Course{{Work: 2 * time.Second, Unfinished: 0.5, Expiry: 2 * time.Second}, {}}, 0, 2},
	{"cancelled", []simulator.Course{{Unfinished: 0.5, Cancelling: time.Second}}, 11*time.Minute + 6*time.Second, 1},
}

// begin sets a job on a story's course, and returns the check of its ending.
func (story batchStory) begin(r *rig) (check func()) {
	texts := numbered(8)
	r.input(texts...)
	if story.deadline > 0 {
		r.job.Deadline, r.job.Limits.PerMinute.RPM = time.Now().Add(story.deadline), 6000
		r.job.Defaults.MaxTokens = min(r.job.Defaults.MaxTokens, 50)
	}
	return func() {
		r.Helper()
		r.batchWantSettled(texts)
		if created := r.server.Ledger().BatchesCreated; created > story.batches {
			r.Errorf("%d batches were created, want %d", created, story.batches)
		}
	}
}

func TestAKillAtEachStepOfABatch(t *testing.T) {
	t.Parallel()
	for _, story := range batchStories {
		for _, route := range batchRoutes[:4] {
			nth := 0
			for killed := true; killed && !t.Failed(); {
				nth, killed = nth+1, false
				t.Run(fmt.Sprint(story.name, " ", nth), func(t *testing.T) {
					route.rig(t, batchConfig(story.courses...), func(r *rig) {
						check := story.begin(r)
						killed = r.batchKilled(nth)
						r.run("")
						check()
					})
				})
			}
			if nth < 10 {
				t.Errorf("%s at %s has only %d moments", story.name, route.name, nth)
			}
		}
	}
}

func TestALostReplyToEachCallOnABatch(t *testing.T) {
	t.Parallel()
	for _, story := range batchStories {
		for _, route := range batchRoutes[:4] {
			for nth, calls := 1, 1; calls >= nth-1 && !t.Failed(); nth++ {
				calls = 0
				config := batchConfig(story.courses...)
				config.LoseReply = func(request *simulator.Request) bool {
					if request.Model != "" {
						return false
					}
					calls++
					return calls == nth
				}
				t.Run(fmt.Sprint(story.name, " ", nth), func(t *testing.T) {
					route.rig(t, config, func(r *rig) {
						check := story.begin(r)
						r.sends(8)
						check()
					})
				})
			}
		}
	}
}

func TestAFaultInEachCallOnABatch(t *testing.T) {
	t.Parallel()
	faults := map[string]*simulator.Reply{
		"500": {Fault: simulator.ServerError}, "502": {Fault: simulator.BadGateway}, "429": refusal(429, "rate_limit_exceeded", "Slow down."),
		"cut": {Fault: simulator.TruncatedBody}, "hang": {Fault: simulator.Hang}, "refused": {Fault: simulator.Unreachable},
	}
	for _, call := range []simulator.Call{simulator.UploadFile, simulator.CreateBatch, simulator.GetBatch, simulator.FetchResults, simulator.DeleteFile} {
		for name, fault := range faults {
			t.Run(string(call)+" "+name, func(t *testing.T) {
				for _, route := range batchRoutes[:2] {
					config := batchConfig()
					config.Script = batchRuling(call, 2, fault)
					route.rig(t, config, func(r *rig) {
						r.job.Retries.Timeout, r.job.Retries.MaxWait = 20*time.Second, time.Hour
						r.input(numbered(8)...)
						r.sends(8)
						r.batchWantSettled(numbered(8))
						r.batchWantCreated(1)
					})
				}
			})
		}
	}
}

// Nothing is asked of the provider while results are stored, so any part of that stretch of the journal may be all that a kill leaves.
func TestAKillWhileResultsAreStored(t *testing.T) {
	t.Parallel()
	for _, route := range batchRoutes[:3] {
		for tenths := range 10 {
			route.rig(t, batchConfig(simulator.Course{Errored: 0.6}, simulator.Course{}), func(r *rig) {
				texts := numbered(20)
				r.input(texts...)
				r.job.Money.MaxCost = 10
				r.batchSubmit()
				path := filepath.Join(r.job.Output.Path+".batchllm", "journal")
				before, _ := os.ReadFile(path)
				r.batchCancel()
				after, _ := os.ReadFile(path)
				if err := os.Truncate(path, int64(len(before)+(len(after)-len(before))*tenths/10)); err != nil {
					r.Fatal(err)
				}
				billed, _ := r.batchBill()
				if r.batchSubmit(); r.batchSpent() < billed {
					r.Errorf("%g counts as spent, but %g is billed", r.batchSpent(), billed)
				}
				r.run("")
				r.batchWantSettled(texts)
				r.batchWantCreated(2)
			})
		}
	}
}

func TestAStrangersBatchOfTheSameSize(t *testing.T) {
	t.Parallel()
	for name, created := range map[string]bool{"ours exists": true, "ours does not": false} {
		t.Run(name, func(t *testing.T) {
			const strangerTakes = 20 * time.Minute
			orders := 0
			config := batchConfig(simulator.Course{Work: strangerTakes}, batchSteady)
			config.LoseReply = func(request *simulator.Request) bool { return request.Call == simulator.CreateBatch && orders == 2 }
			config.Script = func(request *simulator.Request) *simulator.Reply {
				if request.Call == simulator.CreateBatch {
					if orders++; orders == 2 && !created {
						return &simulator.Reply{Fault: simulator.Reset}
					}
				}
				return nil
			}
			batchAnthropic.rig(t, config, func(r *rig) {
				texts, own := numbered(10), r.job.Output.Path
				r.job.Output.Path += ".other"
				r.input(texts[5:]...)
				r.batchSubmit()

				r.job.Output.Path = own
				r.input(texts[:5]...)
				r.batchSubmit()
				r.wantSaid("batch", "its rows wait")
				if r.sends(5); created == (r.took > strangerTakes/2) {
					r.Errorf("the job took %v", r.took)
				}
				r.wantAnswers(texts[:5])
				r.batchWantCreated(2)
			})
		})
	}
}

func TestABatchAPIThatKeepsFailing(t *testing.T) {
	t.Parallel()
	for _, call := range []simulator.Call{simulator.UploadFile, simulator.CreateBatch, simulator.GetBatch} {
		for _, detach := range []bool{false, true} {
			down := true
			config := batchConfig()
			config.Script = func(request *simulator.Request) *simulator.Reply {
				if down && request.Call == call {
					return &simulator.Reply{Fault: simulator.ServerError}
				}
				return nil
			}
			batchOpenAI.rig(t, config, func(r *rig) {
				r.input("a")
				r.job.Detach, r.job.Retries.MaxWait = detach, 10*time.Minute
				if detach {
					r.batchCron(time.Minute, runner.ErrMaxWait)
				} else if r.run(runner.ErrMaxWait); r.took > 11*time.Minute || r.took < 9*time.Minute {
					r.Errorf("it waited for %v", r.took)
				}
				r.wantSaid("outage", "are failing")
				down, r.job.Detach = false, false
				r.sends(1)
				r.batchWantSettled([]string{"a"})
				r.batchWantCreated(1)
			})
		}
	}
}

func TestABatchAPIThatNeverAnswered(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, simulator.Config{Outages: []simulator.Outage{{Length: time.Hour, Fault: simulator.Unreachable}}}, func(r *rig) {
		r.input("a")
		if summary := r.run(runner.ErrUnreachable); r.took > time.Minute || summary.OpenBatches > 0 {
			r.Errorf("after %v: %+v", r.took, summary)
		}
	})
}

func TestAnUploadThatCannotBeDeleted(t *testing.T) {
	t.Parallel()
	for _, status := range []int{403, 500} {
		batchOpenAI.rig(t, simulator.Config{Script: batchRuling(simulator.DeleteFile, -1, refusal(status, "", "No."))}, func(r *rig) {
			r.input("a")
			r.sends(1)
			r.wantSaid("batch", "could not be deleted")
		})
	}
}

func TestABatchThatTheProviderDoesNotHave(t *testing.T) {
	t.Parallel()
	for _, call := range []simulator.Call{simulator.GetBatch, simulator.FetchResults} {
		batchOpenAI.rig(t, simulator.Config{Script: batchRuling(call, 2, refusal(404, "", "Not found"))}, func(r *rig) {
			r.input("a")
			if summary := r.run(runner.ErrUnauthorized); !strings.Contains(summary.StopMessage, "batchllm cancel") {
				r.Error(summary.StopMessage)
			}
			r.batchWantCreated(1)
			r.batchCancel()
			r.sends(1)
		})
	}
}
