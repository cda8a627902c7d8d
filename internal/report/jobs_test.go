package report

import (
	"math"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

var evening = time.Date(2027, 1, 2, 22, 0, 0, 0, time.UTC)

// liveRun answers 600 rows a minute for so many minutes, with a reading every six seconds.
// It opens with a burst, draws 429s in its second minute and is down throughout its fourth.
func liveRun(minutes int) runner.PastRun {
	run := runner.PastRun{Started: evening}
	p := runner.Progress{AllowedPerMinute: 620, Binding: planner.Tokens}
	for reading := range minutes * 10 {
		answers := 60
		switch p.Outage = reading/10 == 3; {
		case reading == 0:
			answers = 600
		case p.Outage:
			answers, p.Failed = 0, p.Failed+2
		case reading/10 == 1:
			p.Throttled += 3
		}
		p.At, p.InFlight, p.LatencySeconds = evening.Add(time.Duration(reading+1)*6*time.Second), answers/3, 2+math.Sin(float64(reading))/4
		p.Answered += answers
		p.Done, p.Requests, p.CostUSD = p.Answered, p.Answered+p.Throttled+p.Failed, float64(p.Answered)/1000
		p.Usage = record.Usage{InputTokens: p.Answered * 250, OutputTokens: p.Answered * 50}
		run.Timeline = append(run.Timeline, p)
	}
	run.Opening = runner.Opening{
		Models: []string{"small-model"}, Endpoints: []string{"demo"}, Rows: p.Done, InputRows: p.Done, Items: p.Done, ToSend: p.Done,
		Expected: runner.Expectation{Seconds: float64(minutes) * 48, CostUSD: p.CostUSD * 2, RequestsPerMinute: 620, Concurrency: 21},
	}
	run.Summary = &runner.Summary{Items: p.Done, OK: p.Done, Traffic: p.Traffic, Seconds: float64(minutes) * 60, Lanes: []runner.Lane{{
		Endpoint: "demo", Model: "small-model", Traffic: p.Traffic,
		Limits: planner.Limits{TPM: 186000}, Binding: planner.Tokens, Used: 0.96, PeakInFlight: 200, LatencySeconds: 2,
	}}}
	return run
}

func changed(run runner.PastRun, change func(*runner.PastRun)) runner.PastRun {
	change(&run)
	return run
}

func unfinished(run *runner.PastRun) {
	run.Summary, run.Opening.Items, run.Opening.Rows = nil, 10000, 10000
	latest := &run.Timeline[len(run.Timeline)-1]
	latest.Errors, latest.SecondsLeft = 4, 350
}

func idleRerun(run *runner.PastRun) {
	run.Started, run.Timeline = evening.AddDate(0, 0, 1), nil
	run.Summary = &runner.Summary{Items: run.Opening.Items, OK: run.Opening.Items, Stored: run.Opening.Items, Seconds: 0.2}
}

func batchRun(run *runner.PastRun) {
	run.Opening.BatchAPI, run.Opening.Expected = true, runner.Expectation{}
	for i, p := range run.Timeline {
		done := i / 25 * 1500
		run.Timeline[i] = runner.Progress{At: p.At, Done: done, InBatches: run.Opening.Items - done, Traffic: runner.Traffic{Answered: done, Unpriced: done}}
	}
	latest := run.Timeline[len(run.Timeline)-1]
	run.Summary = &runner.Summary{
		Items: run.Opening.Items, OK: latest.Done, Missing: latest.InBatches, Traffic: latest.Traffic,
		Seconds: 600, OpenBatches: 2, Stopped: runner.ErrPending,
	}
}

func jobOf(runs ...runner.PastRun) runner.Status { return runner.Status{Runs: runs} }
