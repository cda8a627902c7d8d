package runner_test

import (
	"bytes"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// A batchFlaw spoils what a provider says of an ended batch.
type batchFlaw struct {
	name    string
	route   batchRoute
	path    string
	rewrite func([]byte) []byte
	// kept is how many of ten answers can be read all the same.
	kept int
}

func batchFirstLines(body []byte) []byte {
	lines := bytes.SplitAfter(body, []byte("\n"))
	return bytes.Join(lines[:min(4, len(lines))], nil)
}

var batchFlaws = []batchFlaw{
	{"no file of results", batchOpenAI, "/batches", func(body []byte) []byte {
		return regexp.MustCompile(`"output_file_id":"[^"]*"`).ReplaceAll(body, []byte(`"output_file_id":null`))
	}, 0},
	{"cut after a line", batchOpenAI, "/content", batchFirstLines, 4},
	{"cut after a line", batchAnthropic, "/results", batchFirstLines, 4},
	{"a damaged line", batchOpenAI, "/content", func(body []byte) []byte { return body[1:] }, 9},
}

// until shows the flaw up to a time.
func (flaw batchFlaw) until(r *rig, mended time.Time) {
	r.job.Transport = batchRewriting(r.server, flaw.path, func(body []byte) []byte {
		if time.Now().Before(mended) {
			return flaw.rewrite(body)
		}
		return body
	})
}

func TestResultsThatComeLateAreNotBoughtAgain(t *testing.T) {
	t.Parallel()
	for _, flaw := range batchFlaws {
		t.Run(flaw.name, func(t *testing.T) {
			flaw.route.rig(t, batchConfig(), func(r *rig) {
				flaw.until(r, time.Now().Add(30*time.Second))
				r.input(numbered(10)...)
				r.sends(10)
				r.batchWantSettled(numbered(10))
				r.batchWantCreated(1)
			})
		})
	}
}

func TestCancelWritesOffResultsThatNeverCome(t *testing.T) {
	t.Parallel()
	for _, flaw := range batchFlaws {
		t.Run(flaw.name, func(t *testing.T) {
			flaw.route.rig(t, batchConfig(), func(r *rig) {
				flaw.until(r, time.Now().Add(24*time.Hour))
				r.input(numbered(10)...)
				r.job.Retries.MaxWait = 2 * time.Minute
				if summary := r.run(runner.ErrMaxWait); !strings.Contains(summary.StopMessage, "batchllm cancel") {
					r.Error(summary.StopMessage)
				}
				r.batchCancel()
				if billed, _ := r.batchBill(); r.batchSpent() < billed {
					r.Errorf("%g counts as spent, but %g is billed", r.batchSpent(), billed)
				}
				r.job.BatchAPI = false
				r.sends(10 - flaw.kept)
				r.wantAnswers(numbered(10))
			})
		})
	}
}

func TestBatchAnswersThatCannotBeReadCountAgainstTheCap(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(), func(r *rig) {
		r.job.Transport = batchRewriting(r.server, "/content", func(body []byte) []byte {
			return regexp.MustCompile(`"(choices|usage)"`).ReplaceAll(body, []byte(`"other"`))
		})
		r.input(numbered(100)...)
		r.job.Money.MaxCost = 0.01
		r.run(runner.ErrMaxCost)
		if billed, _ := r.batchBill(); billed > r.job.Money.MaxCost {
			r.Errorf("%g is billed", billed)
		}
	})
}

func TestCancelWritesOffAnOrderThatCannotBeLookedFor(t *testing.T) {
	t.Parallel()
	config := batchConfig()
	config.Script = func(request *simulator.Request) *simulator.Reply {
		return map[simulator.Call]*simulator.Reply{
			simulator.CreateBatch: {Fault: simulator.BadGateway}, simulator.ListBatches: refusal(404, "", "Not found"),
		}[request.Call]
	}
	for _, route := range batchRoutes[:2] {
		route.rig(t, config, func(r *rig) {
			r.input("a")
			if summary := r.run(runner.ErrInvalidJob); !strings.Contains(summary.StopMessage, "batchllm cancel") {
				r.Error(summary.StopMessage)
			}
			r.batchCancel()
			r.job.BatchAPI = false
			r.sends(1)
			r.batchWantSettled([]string{"a"})
		})
	}
}

func TestKeptAnswersMayBeInAnOpenBatch(t *testing.T) {
	t.Parallel()
	texts := numbered(20)
	config := batchConfig(batchSteady)
	config.Script = func(request *simulator.Request) *simulator.Reply {
		if request.Prompt == texts[3] && request.MaxTokens == 100 {
			return &simulator.Reply{Answer: &simulator.Answer{Text: "and so", Truncated: true}}
		}
		return nil
	}
	for _, batchAPI := range []bool{true, false} {
		batchOpenAI.rig(t, config, func(r *rig) {
			r.input(texts[:15]...)
			r.batchSubmit()
			r.input(texts...)
			r.job.BatchAPI, r.job.Defaults.MaxTokens, r.job.Rerun.KeepAnswers = batchAPI, 200, []record.Setting{record.SettingMaxTokens}
			r.run("")
			r.wantAnswers(texts)
			if repaid := r.server.Ledger().Repaid(); repaid != 1 {
				r.Errorf("%d answers were bought twice, want only the one that was cut", repaid)
			}
			if _, err := runner.Prune(r.job.Output.Path); err != nil {
				r.Fatal(err)
			}
			r.sends(0)
		})
	}
}

func TestASlowImportIsWaitedForEvenWhenDetached(t *testing.T) {
	t.Parallel()
	batchRoutes[3].rig(t, batchConfig(), func(r *rig) {
		began := time.Now()
		r.job.Transport = batchRewriting(r.job.Transport, "/files/", func(body []byte) []byte {
			if time.Since(began) < 5*time.Minute {
				return bytes.ReplaceAll(body, []byte(`"processed"`), []byte(`"pending"`))
			}
			return body
		})
		r.input("a")
		if r.batchSubmit(); r.took < 5*time.Minute || r.said("outage") != "" {
			r.Errorf("after %v: %s", r.took, r.said("outage"))
		}
		r.batchWantCreated(1)
	})
}

func TestStatusCountsWhatCancelCollected(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		batchOpenAI.rig(t, batchConfig(simulator.Course{Unfinished: 0.4}), func(r *rig) {
			if r.input(numbered(20)...); killed {
				r.batchKilled(6)
			} else {
				r.batchSubmit()
			}
			r.batchCancel()
			billed, _ := r.batchBill()
			run := r.batchStatus().Runs[0]
			newest := run.Timeline[len(run.Timeline)-1]
			if newest.Done != 12 || newest.InBatches != 0 || math.Abs(newest.CostUSD-billed) > 1e-9 {
				r.Errorf("the bill is %g, and the progress %+v", billed, newest)
			}
			r.job.BatchAPI = false
			r.sends(8)
			if s := r.batchStatus().Runs[0].Summary; !killed && (s.OK != 12 || s.Missing != 8 || s.OpenBatches != 0 || math.Abs(s.CostUSD-billed) > 1e-9) {
				r.Errorf("the bill is %g, and the summary %+v", billed, s)
			}
		})
	}
}

func TestScoutsThatAllFailDoNotHangAJobOfTwoModels(t *testing.T) {
	t.Parallel()
	config := batchConfig()
	config.Script = func(request *simulator.Request) *simulator.Reply {
		if request.Model == "m" {
			return refusal(400, "invalid_request_error", "No.")
		}
		return nil
	}
	batchOpenAI.rig(t, config, func(r *rig) {
		texts := numbered(5000)
		for at := range 30 {
			texts[at] = `{"model":"other","prompt":"` + texts[at] + `"}`
		}
		r.input(texts...)
		r.job.Deadline = time.Now().Add(24 * time.Hour)
		r.batchDrainAfter(10 * time.Minute)
		r.run(runner.ErrAllFailing)
	})
}
