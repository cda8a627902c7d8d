package runner_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func limitedTo(rpm float64) simulator.Config {
	return simulator.Config{Quota: quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: rpm, Window: 5 * time.Second}}}}
}

func TestAPoolUsesTheSumOfItsLimits(t *testing.T) {
	for _, down := range []time.Duration{0, time.Minute} {
		inRig(t, simulator.Config{}, func(r *rig) {
			largest := limitedTo(1000)
			largest.Outages = []simulator.Outage{{Start: time.Minute, Length: down, Fault: simulator.Unreachable}}
			r.pool(limitedTo(100), limitedTo(300), largest)
			texts := numbered(7000)
			r.input(texts...)
			summary := r.sends(len(texts))
			r.wantAnswers(texts)
			used := float64(len(texts)) / (1400*r.took.Minutes() - 1000*down.Minutes())
			r.Logf("down for %v: %.1f%% of the sum, %d of %d throttled", down, 100*used, summary.Throttled, summary.Requests)
			if used < 0.95 || len(summary.Lanes) != 3 || summary.Lanes[0].Endpoint != "http://c.test/v1" {
				r.Errorf("used %.3f; lanes %+v", used, summary.Lanes)
			}
			r.job.Endpoints = r.job.Endpoints[:1]
			r.sends(0)
		})
	}
}

func TestAPoolStopsOnlyWhenNoMemberIsLeft(t *testing.T) {
	locked := simulator.Config{Key: "another"}
	dead := simulator.Config{Outages: []simulator.Outage{{Length: quota.Day, Fault: simulator.Unreachable}}}
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(500)...)
		r.pool(locked, dead)
		r.run(runner.ErrUnauthorized)
		r.pool(locked, dead, limitedTo(200))
		if summary := r.sends(500); r.took > 155*time.Second || summary.Failed > 150 {
			r.Errorf("took %v; summary %+v", r.took, summary)
		}
	})
}

func (r *rig) shard(index, count int) runner.Job {
	job := r.job
	job.Observer, job.Select.Shard = nil, runner.Shard{Index: index, Count: count}
	job.Output.Path = filepath.Join(filepath.Dir(r.job.Output.Path), fmt.Sprintf("%d-of-%d.jsonl", index, count))
	return job
}

// runShards runs all the shards at once.
func (r *rig) runShards(count int) (outputs []string, summaries []runner.Summary) {
	summaries = make([]runner.Summary, count)
	var all sync.WaitGroup
	for at := range count {
		job := r.shard(at+1, count)
		outputs = append(outputs, job.Output.Path)
		all.Go(func() {
			var err error
			if summaries[at], err = runner.Run(r.Context(), job); err != nil {
				r.Error(err)
			}
		})
	}
	all.Wait()
	return outputs, summaries
}

func TestFourProcessesShareOneKey(t *testing.T) {
	inRig(t, simulator.Config{Quota: quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: 1000}}}}, func(r *rig) {
		r.input(numbered(8000)...)
		began := time.Now()
		_, summaries := r.runShards(4)
		took, ledger := time.Since(began), r.server.Ledger()
		used, throttled := 7/took.Minutes(), float64(ledger.Throttled)/float64(ledger.Requests)
		r.Logf("%.1f%% of the limit, %.2f%% throttled", 100*used, 100*throttled)
		if used < 0.9 || throttled > 0.03 {
			r.Errorf("used %.3f of the limit, with %.3f throttled", used, throttled)
		}
		for at, summary := range summaries {
			if r.Logf("shard %d took %.0f s", at+1, summary.Seconds); summary.Seconds < took.Seconds()/2 {
				r.Errorf("shard %d finished in %.0f s of %v, starving the others", at+1, summary.Seconds, took)
			}
		}
	})
}

func TestShardsMergeIntoTheWhole(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		merge := func(want string, shards ...string) {
			r.Helper()
			_, err := runner.Merge(r.Context(), shards, r.job.Output)
			if want == "" && err != nil || want != "" && (!errors.Is(err, runner.ErrInvalidInput) || !strings.Contains(err.Error(), want)) {
				r.Errorf("Merge = %v, want %q", err, want)
			}
		}
		texts := numbered(200)
		r.input(texts[1:]...)
		r.runShards(3)
		r.input(texts...)
		shards, summaries := r.runShards(3)
		if sent := summaries[0].Answered + summaries[1].Answered + summaries[2].Answered; sent != 1 {
			r.Errorf("one new row at the top sent %d", sent)
		}
		merge("", shards[2], shards[0], shards[1])
		r.wantAnswers(texts)
		merge("shard 2 of 3", shards[0], shards[2])
		merge("shard 1 of 3 is repeated", append(shards, shards[0])...)

		r.input(numbered(300)...)
		second := r.shard(2, 3)
		second.Deadline = time.Now()
		_, _ = runner.Run(r.Context(), second)
		merge("(shard 2 of 3) is unfinished", shards...)
		_, _ = runner.Run(r.Context(), r.shard(2, 3))
		merge("(shard 2) is from another job", shards...)

		r.input("one row for five shards")
		shards, _ = r.runShards(5)
		merge("", shards...)
		r.wantAnswers([]string{"one row for five shards"})
	})
}

func TestAShardTakesItsPartOfTheCeilings(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(1000)...)
		r.job.Limits.PerMinute.RPM = 200
		if _, summaries := r.runShards(2); summaries[0].Seconds < 240 || summaries[0].Lanes[0].Limits.RPM != 100 {
			r.Errorf("summary %+v", summaries[0])
		}
	})
}

func TestModelsShareTheCeilingsButNotTheProvidersLimits(t *testing.T) {
	var rows []string
	for at, text := range numbered(300) {
		rows = append(rows, fmt.Sprintf(`{"model":"m%d","prompt":%q}`, at%3, text))
	}
	var sent []time.Time
	var noting sync.Mutex
	note := func(*simulator.Request) *simulator.Reply {
		noting.Lock()
		defer noting.Unlock()
		sent = append(sent, time.Now())
		return nil
	}
	inRig(t, simulator.Config{Script: note}, func(r *rig) {
		r.job.Limits.PerMinute.RPM = 60
		r.input(rows...)
		r.sends(len(rows))
		for at, later := range sent[60:] {
			if span := later.Sub(sent[at]); span < time.Minute {
				r.Fatalf("61 requests within %v", span)
			}
		}
		if r.took > 4*time.Minute+10*time.Second {
			r.Errorf("five minutes' worth took %v", r.took)
		}
	})
	inRig(t, simulator.Config{Quota: perMinute(60)}, func(r *rig) {
		r.job.Limits.PerMinute.RPM = 60
		r.input(rows...)
		if r.sends(len(rows)); r.took > 110*time.Second {
			r.Errorf("took %v, though the provider says that each model has 60 a minute", r.took)
		}
	})
}
