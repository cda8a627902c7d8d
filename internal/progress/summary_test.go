package progress

import (
	"strings"
	"testing"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func TestSummary(t *testing.T) {
	traffic := runner.Traffic{
		Requests: 1003, Throttled: 2, Failed: 1, Answered: 1000, CostUSD: 1.5,
		Usage: record.Usage{InputTokens: 12_000, CachedTokens: 3000, OutputTokens: 40_000},
	}
	got := summaryLines(runner.Summary{
		Items: 1200, OK: 1197, Truncated: 2, Errors: 1, Stored: 199, Traffic: traffic, Seconds: 65, Output: "out.jsonl",
		Causes: []runner.Cause{{Kind: record.TooLong, HTTPStatus: 400, Count: 1, Examples: []runner.Example{{Row: 7, Message: "too long"}}}},
		Lanes:  []runner.Lane{{Traffic: traffic, Limits: planner.Limits{TPM: 2e6}, Binding: planner.Tokens, Used: 0.97, PeakInFlight: 333}},
	}, "row")
	const want = `Result   1,200 rows: 1,197 ok, 2 truncated, 1 error (199 from earlier runs)
Errors   1 too_long (HTTP 400), first at row 7: too long
Tokens   12,000 in (3,000 cached), 40,000 out
Cost     $1.50
Time     1m 5s, 1,003 requests (2 throttled, 1 failed)
Limit    2,000,000 tokens a minute, 97% used; up to 333 in flight
Output   out.jsonl`
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("got:\n%s\nwant:\n%s", text, want)
	}
}

func TestAnUnknownPriceIsNotShownAsFree(t *testing.T) {
	if got := spendOf(runner.Traffic{Answered: 3, Unpriced: 3}); strings.Contains(got, "$") {
		t.Errorf("got %q", got)
	}
}

func TestJSONCannotSteerATerminal(t *testing.T) {
	var line strings.Builder
	if err := WriteJSON(&line, "\x1b\u009b\u202e\u2028é"); err != nil || line.String() != `"\u001b\u009b\u202e\u2028é"`+"\n" {
		t.Errorf("got %q, %v", line.String(), err)
	}
}

func TestStanding(t *testing.T) {
	ended := func(reason runner.Reason, missing int) runner.PastRun {
		return runner.PastRun{Opening: anOpening, Summary: &runner.Summary{Items: 10, Missing: missing, Stopped: reason, Traffic: runner.Traffic{CostUSD: 2}}}
	}
	unended := runner.PastRun{Opening: anOpening, Timeline: []runner.Progress{{Done: 1}, {Done: 4, Traffic: runner.Traffic{CostUSD: 0.5}}}}
	trial := ended("", 0)
	trial.Opening.Trial = true
	tests := []struct {
		status runner.Status
		state  State
		done   int
		cost   float64
	}{
		{runner.Status{Running: true}, Running, 0, 0},
		{runner.Status{Running: true, Runs: []runner.PastRun{unended}}, Running, 4, 0.5},
		{runner.Status{Runs: []runner.PastRun{ended("", 0), unended}}, Killed, 4, 2.5},
		{runner.Status{Runs: []runner.PastRun{unended, ended(runner.ErrRowsFailed, 0)}}, Finished, 10, 2.5},
		{runner.Status{Runs: []runner.PastRun{ended(runner.ErrMaxCost, 3)}}, Stopped, 7, 2},
		{runner.Status{Runs: []runner.PastRun{ended(runner.ErrPending, 10)}, OpenBatches: 1}, Pending, 0, 2},
		{runner.Status{Runs: []runner.PastRun{trial}}, Trial, 10, 2},
	}
	for _, tt := range tests {
		got := StandingOf(tt.status)
		if got.State != tt.state || got.Done != tt.done || got.CostUSD != tt.cost {
			t.Errorf("got %s, %d done, $%v; want %s, %d, $%v", got.State, got.Done, got.CostUSD, tt.state, tt.done, tt.cost)
		}
		var text strings.Builder
		if err := got.WriteText(&text, "out"); err != nil || !strings.HasPrefix(text.String(), "out: "+stateWords[tt.state].meaning+"\n") {
			t.Errorf("%s reads %q, %v", tt.state, text.String(), err)
		}
	}
}
