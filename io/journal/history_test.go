package journal

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestMoney(t *testing.T) {
	type step = func(*Records)
	reserve := func(id int64, usd float64) step { return func(r *Records) { r.Reserve(id, usd) } }
	settle := func(id int64, usd float64) step { return func(r *Records) { r.Settle(id, usd) } }
	start := func(s Start) step { return func(r *Records) { r.Start(s) } }
	end := func(finished bool) step { return func(r *Records) { r.End(End{Finished: finished}) } }
	batch := func(r *Records) { r.Batch(&Batch{Tag: "a", ReservedUSD: 8}, nil) }
	collect := func(closed bool) step {
		return func(r *Records) { r.Step(Step{Tag: "a", Collected: true, CostUSD: 3, Closed: closed}) }
	}
	for _, tt := range []struct {
		name           string
		steps          []step
		spent, batched float64
	}{
		{"a kill leaves a reservation spent", []step{reserve(1, 4)}, 4, 0},
		{"a reply settles its own reservation", []step{reserve(1, 4), reserve(2, 2), settle(1, 1)}, 3, 0},
		{"a cost with no reservation counts", []step{reserve(1, 4), settle(0, 1), settle(0, 1)}, 6, 0},
		{"a number used again frees nothing", []step{reserve(1, 4), start(Start{}), reserve(1, 2), settle(1, 1)}, 5, 0},
		{"a restart does not renew", []step{reserve(1, 4), settle(0, 1), end(false), start(Start{})}, 5, 0},
		{"a finish renews", []step{reserve(1, 4), settle(0, 1), end(true), start(Start{}), reserve(1, 2)}, 2, 0},
		{"another input renews", []step{reserve(1, 4), settle(0, 1), start(Start{NewBudget: true})}, 0, 0},
		{"an open batch outlasts a renewal", []step{batch, end(true), start(Start{NewBudget: true})}, 0, 8},
		{"a collected batch counts once", []step{batch, collect(false), collect(true)}, 3, 0},
	} {
		j := open(t, t.TempDir())
		write(t, j, start(Start{}))
		for _, step := range tt.steps {
			write(t, j, step)
		}
		history := reopen(t, j).History
		if _, batched := history.Uncollected(); history.SpentUSD() != tt.spent || batched != tt.batched {
			t.Errorf("%s: spent %v and %v in batches, want %v and %v", tt.name, history.SpentUSD(), batched, tt.spent, tt.batched)
		}
	}
}

func TestRunsKeepTheirOwnEndsAndTimelines(t *testing.T) {
	j := open(t, t.TempDir())
	write(t, j, func(r *Records) {
		r.Start(Start{})
		r.Progress(jsontext.Value("1"))
		r.Start(Start{})
		r.Progress(jsontext.Value("2"))
		r.End(End{})
		r.End(End{Finished: true}) // of a run whose start was lost
		r.Start(Start{})
		r.End(End{Finished: true})
	})
	j = reopen(t, j)
	var got []string
	for _, run := range j.History.Runs {
		got = append(got, fmt.Sprint(run.End != nil, run.Finished()))
	}
	check(t, j.Timelines(func(run int, point jsontext.Value) error {
		got[run] += " " + string(point)
		return nil
	}))
	equal(t, "ended, finished and points", got, []string{"false false 1", "true false 2", "true true"})
}
