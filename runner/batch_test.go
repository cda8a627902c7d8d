package runner_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

func TestBatchAnswersEveryRowAtHalfPrice(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(batchSteady), func(r *rig) {
		texts := numbered(30)
		r.input(texts...)
		summary := r.sends(30)
		r.batchWantSettled(texts)
		r.batchWantRoutes(30, 0)
		r.batchWantCreated(1)
		if billed, _ := r.batchBill(); math.Abs(summary.CostUSD-billed) > 1e-9 || summary.Requests > 0 {
			r.Errorf("the summary has %g in %d live requests, but the bill is %g", summary.CostUSD, summary.Requests, billed)
		}
	})
}

func TestEitherRouteReusesTheOthersAnswers(t *testing.T) {
	t.Parallel()
	batchOnEachRoute(t, batchConfig(), func(r *rig) {
		texts := numbered(30)
		for step := range 3 {
			r.job.BatchAPI = step != 1
			r.input(texts[:10*(step+1)]...)
			r.sends(10)
		}
		r.sends(0)
		r.batchWantSettled(texts)
		r.batchWantRoutes(20, 10)
	})
}

func TestBatchIsRefusedWhereThereIsNone(t *testing.T) {
	t.Parallel()
	for _, route := range []batchRoute{{"groq", "groq", record.Chat}, {"anthropic embed", "anthropic", record.Embed}} {
		route.rig(t, batchConfig(), func(r *rig) {
			r.input("a")
			if summary := r.run(runner.ErrInvalidJob); r.server.Ledger().Requests > 0 {
				r.Errorf("something was sent before %q", summary.StopMessage)
			}
		})
	}
	for route, call := range map[batchRoute]simulator.Call{batchOpenAI: simulator.UploadFile, batchAnthropic: simulator.CreateBatch} {
		route.rig(t, simulator.Config{Script: batchRuling(call, -1, refusal(404, "", "Not found"))}, func(r *rig) {
			r.input("a")
			if summary := r.run(runner.ErrInvalidJob); !strings.Contains(summary.StopMessage, "no Batch API") || summary.OpenBatches > 0 {
				r.Errorf("summary %+v", summary)
			}
			r.job.BatchAPI = false
			r.sends(1)
			r.batchWantSettled([]string{"a"})
		})
	}
}

func TestBatchesAreSplitByRows(t *testing.T) {
	t.Parallel()
	config := batchConfig()
	config.Dimensions = 1
	batchEmbed.rig(t, config, func(r *rig) {
		texts := numbered(50_001)
		r.input(texts...)
		r.job.Limits.Pack = 0
		r.sends(len(texts))
		r.batchWantCreated(2)
		r.batchWantSettled(texts)
	})
}

func TestBatchesAreSplitByBytes(t *testing.T) {
	if !*batchFullSize {
		t.Skip("needs -batch-full-size")
	}
	batchOpenAI.rig(t, batchConfig(), func(r *rig) {
		texts := numbered(210)
		for at := range texts {
			texts[at] += strings.Repeat(" padding", 1e6/8)
		}
		r.input(texts...)
		r.job.Output.KeepFields = []string{}
		r.sends(len(texts))
		r.batchWantCreated(2)
	})
}

func TestABatchHoldsOneModelAndOneAPI(t *testing.T) {
	t.Parallel()
	const chat = `{"custom_id":"%d","method":"POST","url":"/v1/chat/completions","body":{"model":"m","messages":[{"role":"user","content":%q}]}}`
	const responses = `{"custom_id":"%d","method":"POST","url":"/v1/responses","body":{"model":"m","input":%q}}`
	for api, batches := range map[record.API]int{"": 3, record.ChatAPI: 3, record.ResponsesAPI: 2} {
		batchOpenAI.rig(t, batchConfig(batchSteady), func(r *rig) {
			texts := numbered(30)
			var rows []string
			for at, text := range texts {
				rows = append(rows, fmt.Sprintf([]string{chat, responses, `{"id":%d,"model":"other","prompt":%q}`}[at%3], at, text))
			}
			r.input(rows...)
			r.job.Endpoints[0].API = api
			r.sends(30)
			r.batchWantSettled(texts)
			r.batchWantCreated(batches)
		})
	}
}

func TestBatchesArePolledOftenAtFirst(t *testing.T) {
	t.Parallel()
	for work, late := range map[time.Duration]time.Duration{3 * time.Second: 2 * time.Second, 2 * time.Hour: 3 * time.Minute} {
		batchOpenAI.rig(t, batchConfig(simulator.Course{Work: work}), func(r *rig) {
			r.input("a")
			r.sends(1)
			if polls := r.server.Ledger().Calls[simulator.GetBatch]; r.took > work+late || polls > 120 {
				r.Errorf("a batch of %v was collected after %v and %d polls", work, r.took, polls)
			}
		})
	}
}

func TestOnlyWhatABatchMissedGoesAgain(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]simulator.Course{
		"errored": {Errored: 0.4},
		"expired": {Unfinished: 0.4, Expiry: time.Minute},
		"failed":  {Fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			batchOnEachRoute(t, batchConfig(first, batchSteady), func(r *rig) {
				texts := numbered(40)
				r.input(texts...)
				r.sends(40)
				r.batchWantSettled(texts)
				r.batchWantCreated(2)
			})
		})
	}
}

func TestALineWithNoResultGoesAgain(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(simulator.Course{Unfinished: 0.5, Expiry: time.Minute}, batchSteady), func(r *rig) {
		r.job.Transport = batchRewriting(r.server, "/content", func(body []byte) []byte {
			if strings.Contains(string(body), "batch_expired") {
				return nil
			}
			return append(body, body...) // and a line that comes twice counts once
		})
		r.input(numbered(10)...)
		r.sends(10)
		r.batchWantSettled(numbered(10))
	})
}

func TestRowsThatAlwaysFailInBatches(t *testing.T) {
	t.Parallel()
	texts := numbered(20)
	for status, batches := range map[int]int{400: 1, 500: 1 + runner.DefaultMaxRetries} {
		for _, detach := range []bool{false, true} {
			config := batchConfig(simulator.Course{Work: 5 * time.Second})
			config.Script = refusing(refusal(status, map[int]string{400: "invalid_request_error", 500: "api_error"}[status], "No."), texts[5])
			batchOnEachRoute(t, config, func(r *rig) {
				r.input(texts...)
				if detach {
					r.batchCron(time.Hour, runner.ErrRowsFailed)
				} else {
					r.run(runner.ErrRowsFailed)
				}
				r.batchWantSettled(texts, texts[5])
				if r.job.Kind == record.Embed {
					// The bad text's pack fails once more, and its other texts are then answered alone.
					r.batchWantCreated(max(batches, 2))
				} else if r.batchWantCreated(batches); r.lines("")[5].Attempts != batches {
					r.Errorf("the line is %+v after %d batches", r.lines("")[5], batches)
				}
				r.batchSubmit() // the next job tries it afresh
			})
		}
	}
}

func TestBatchesThatAlwaysFailStopTheJob(t *testing.T) {
	t.Parallel()
	batchOpenAI.rig(t, batchConfig(simulator.Course{Fails: true}), func(r *rig) {
		r.input(numbered(5)...)
		r.run(runner.ErrAllFailing)
		r.batchWantCreated(3)
		if left := r.server.Ledger().FilesLeft; left > 0 {
			r.Errorf("%d uploads are left", left)
		}
	})
	batchOpenAI.rig(t, batchConfig(simulator.Course{Fails: true}), func(r *rig) {
		r.input(numbered(5)...)
		r.batchCron(time.Hour, runner.ErrAllFailing)
	})
	batchOnEachRoute(t, batchConfig(simulator.Course{Unfinished: 1, Expiry: time.Minute}), func(r *rig) {
		r.input(numbered(5)...)
		r.batchCron(time.Hour, runner.ErrRowsFailed)
	})
}

func TestARefusalOfEveryBatchLineStopsTheJob(t *testing.T) {
	t.Parallel()
	config := batchConfig()
	config.Models, config.OnlyListed = []string{"other"}, true
	batchOnEachRoute(t, config, func(r *rig) {
		r.input(numbered(5)...)
		r.run(runner.ErrUnknownModel)
		r.batchWantCreated(1)
	})
}

func TestSchemaCorrectionsGoInASecondBatch(t *testing.T) {
	t.Parallel()
	texts := numbered(10)
	config := batchConfig(simulator.Course{}, simulator.Course{Unfinished: 1, Expiry: time.Minute}, simulator.Course{})
	config.Script = func(request *simulator.Request) *simulator.Reply {
		if request.Prompt == texts[2] || request.InBatch && strings.Contains(string(request.Body), texts[7]) {
			return &simulator.Reply{Answer: &simulator.Answer{Text: "not JSON"}}
		}
		return nil
	}
	for _, route := range []batchRoute{batchOpenAI, batchAnthropic} {
		route.rig(t, config, func(r *rig) {
			r.input(texts...)
			r.job.Rows.Schema = []byte(`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`)
			r.batchCron(time.Hour, runner.ErrRowsFailed)
			r.batchWantCreated(3) // the corrections' first batch expires
			r.batchWantRoutes(10, 0)
			lines, cost := r.lines(""), 0.0
			if lines[2].Status != record.OK || lines[7].Error == nil || lines[7].Error.Kind != record.InvalidAnswer {
				r.Errorf("the corrected lines are %+v and %+v", lines[2], lines[7])
			}
			for _, line := range lines {
				cost += *line.CostUSD
			}
			if billed, _ := r.batchBill(); math.Abs(cost-billed) > billed/1000 {
				r.Errorf("the lines cost %g, but the bill is %g", cost, billed)
			}
		})
	}
}

func TestBatchesGoInWavesUnderTheQueueLimit(t *testing.T) {
	t.Parallel()
	config := batchConfig(batchSteady)
	config.Batches.QueuedTokens = 250
	for _, detach := range []bool{false, true} {
		batchOnEachRoute(t, config, func(r *rig) {
			texts := numbered(200)
			r.input(texts...)
			if detach {
				r.batchCron(time.Hour, "")
			} else {
				r.sends(200)
			}
			r.batchWantSettled(texts)
			r.wantSaid("batch", "waves")
			ledger := r.server.Ledger()
			if fewest := ledger.Batch.InputTokens/250 + 1; ledger.Calls[simulator.CreateBatch] > 3*fewest {
				r.Errorf("%d orders for what fits in %d batches", ledger.Calls[simulator.CreateBatch], fewest)
			}
		})
	}
}

func TestARowLargerThanTheQueueFailsAlone(t *testing.T) {
	t.Parallel()
	config := batchConfig(batchSteady)
	config.Batches.QueuedTokens = 250
	for _, route := range []batchRoute{batchOpenAI, batchEmbed} {
		route.rig(t, config, func(r *rig) {
			texts := slices.Insert(numbered(10), 3, strings.Repeat("long ", 500))
			r.input(texts...)
			r.batchCron(time.Hour, runner.ErrRowsFailed)
			r.batchWantSettled(texts, texts[3])
		})
	}
}

func TestAQueueFullOfOtherWork(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		room int
		busy time.Duration
		want runner.Reason
	}{{0, 10 * time.Minute, ""}, {8, 5 * time.Minute, ""}, {0, 2 * time.Hour, runner.ErrMaxWait}} {
		config := batchConfig(simulator.Course{Work: tt.busy}, batchSteady)
		config.Batches.QueuedTokens = 2000
		for _, route := range []batchRoute{batchOpenAI, batchAnthropic} {
			route.rig(t, config, func(r *rig) {
				own := r.job.Output.Path
				r.job.Output.Path += ".other"
				r.input(strings.Repeat("x", 4*(2000-tt.room)))
				r.batchSubmit()

				texts := numbered(100)
				r.job.Output.Path, r.job.Retries.MaxWait = own, 15*time.Minute
				r.input(texts...)
				if r.run(tt.want); r.took > tt.busy+15*time.Minute {
					r.Errorf("the waves stayed small: the job took %v", r.took)
				}
				r.batchCron(time.Hour, "")
				r.wantAnswers(texts)
				r.wantNoneRepaid()
			})
		}
	}
}
