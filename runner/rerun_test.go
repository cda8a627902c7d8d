package runner_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

var histories = flag.Int("histories", 12, "random histories in each property test")

func TestOnlyNewAndChangedRowsArePaidFor(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		texts := numbered(100)
		r.input(texts...)
		r.job.Select.Limit = 20
		r.sends(20)
		r.job.Select = runner.Selection{Random: 10}
		trial := r.run("")
		r.sends(0)
		if rows := r.lines(""); trial.Items != 10 || rows[9].Row < 50 {
			r.Errorf("the random trial has %d rows, the last %+v", trial.Items, rows[9])
		}
		r.job.Select = runner.Selection{}
		r.sends(80 - trial.Answered)

		edited := append(slices.Clone(texts[10:]), "new", texts[50], texts[50])
		slices.Reverse(edited)
		r.input(edited...)
		r.sends(3)
		r.wantAnswers(edited)
		r.input(texts...)
		r.sends(0)
	})
}

func TestSamplesAndDedupe(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input("a", "b", "a")
		r.job.Rows.Dedupe = true
		r.sends(2)
		if lines := r.lines(""); lines[2].Usage != nil || lines[0].Usage == nil || !lines[2].answers("a") {
			r.Errorf("lines %+v", lines)
		}
		r.job.Rows = runner.RowOptions{Samples: 2}
		r.sends(4)
		r.job.Rows.Samples = 3
		r.sends(3)
		if lines := r.lines(""); len(lines) != 9 || lines[8].Row != 3 || lines[8].Sample != 3 {
			r.Errorf("lines %+v", lines)
		}
	})
}

func TestChangedSettings(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(10)...)
		r.sends(10)
		r.input(numbered(12)...)
		r.job.Overrides.Model = "n"
		r.sends(12)
		r.wantSaid("changed", "model (m → n)", "10 rows", "--keep-answers model")

		r.job.Overrides.MaxTokens, r.job.Rerun.KeepAnswers = 500, []record.Setting{record.SettingMaxTokens}
		r.sends(0)
		r.job.Endpoints[0].BaseURL = "http://b.test/v1"
		r.job.Rerun.KeepAnswers = []record.Setting{record.SettingMaxTokens, record.SettingEndpoint}
		r.sends(0)
		if pruned, err := runner.Prune(r.job.Output.Path); err != nil || pruned.Kept != 12 || pruned.Dropped != 10 {
			r.Errorf("Prune = %+v, %v", pruned, err)
		}
		r.sends(0)
		r.job.Overrides.Temperature = new(0.5)
		r.sends(12)
		r.job.Endpoints[0].BaseURL, r.job.Rerun.KeepAnswers = "http://c.test/v1", nil
		r.sends(12)
		r.wantSaid("changed", "endpoint", "12 rows")
	})
}

func TestAChangeIsNamedForAsLongAsItSendsRowsAgain(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(3)...)
		r.sends(3)
		r.job.Overrides.MaxTokens, r.job.Rerun.KeepAnswers = 600, []record.Setting{record.SettingMaxTokens}
		r.sends(0)
		r.job.Rerun.KeepAnswers = nil
		r.sends(3)
		r.wantSaid("changed", "an earlier run: max-tokens (none → 600)", "3 rows")

		r.job.Overrides.Temperature, r.job.Select.Limit = new(1.0), 1
		r.sends(1)
		r.job.Select.Limit = 0
		r.sends(2)
		r.wantSaid("changed", "temperature (none → 1)", "2 rows")

		r.job.Overrides.Temperature, r.job.Rows.Samples = nil, 2
		if r.sends(3); r.said("changed") != "" {
			r.Errorf("only new samples were sent, but it said %q", r.said("changed"))
		}
	})
}

func TestDemoAnswersNeverCountForARealEndpoint(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(5)...)
		served := r.job.Endpoints
		r.job.Endpoints = []runner.Endpoint{{Provider: "demo"}}
		r.sends(5)
		r.job.Endpoints, r.job.Rerun.KeepAnswers = served, []record.Setting{record.SettingEndpoint}
		r.sends(5)
	})
}

func TestRedo(t *testing.T) {
	var mended atomic.Bool
	script := func(request *simulator.Request) *simulator.Reply {
		if mended.Load() {
			return nil
		}
		return map[string]*simulator.Reply{
			"refused": {Answer: &simulator.Answer{Text: "no", Refused: true}},
			"cut":     {Answer: &simulator.Answer{Text: "and so", Truncated: true}},
			"bad":     refusal(400, "invalid_request_error", "bad"),
		}[request.Prompt]
	}
	inRig(t, simulator.Config{Script: script, Quota: perMinute(120)}, func(r *rig) {
		texts := append(numbered(37), "refused", "cut", "bad")
		r.input(texts...)
		r.job.Rerun.MaxErrors = 3
		r.sends(39)
		mended.Store(true)
		r.sends(1)
		r.job.Rerun.Redo = runner.RedoFailed
		r.sends(1)
		r.job.Rerun.Redo = runner.RedoTruncated
		r.sends(1)
		r.wantAnswers(texts)

		r.job.Rerun.Redo, r.job.Deadline = runner.RedoAll, time.Now().Add(8*time.Second)
		first := r.run(runner.ErrDeadline)
		if _, err := runner.Prune(r.job.Output.Path); err != nil {
			r.Fatal(err)
		}
		r.job.Deadline = time.Time{}
		r.sends(40 - first.Answered)
		r.sends(40)
	})
}

func TestPruneNeedsAFinishedFullRun(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(10)...)
		r.job.Select.Limit = 5
		r.sends(5)
		if _, err := runner.Prune(r.job.Output.Path); !errors.Is(err, runner.ErrInvalidJob) {
			r.Errorf("Prune = %v", err)
		}
	})
}

// kill runs the job for a while, and then leaves its files as a kill -9 at that moment would.
func (r *rig) kill(after time.Duration) {
	dir, snapshot := filepath.Dir(r.job.Output.Path), filepath.Join(r.TempDir(), "snapshot")
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	killed := false
	timer := time.AfterFunc(after, func() {
		killed = os.CopyFS(snapshot, os.DirFS(dir)) == nil
		cancel()
	})
	_, _ = runner.Run(ctx, r.job)
	if timer.Stop() {
		return
	}
	if <-ctx.Done(); !killed {
		r.Fatal("no snapshot")
	}
	if err := errors.Join(os.RemoveAll(dir), os.Rename(snapshot, dir)); err != nil {
		r.Fatal(err)
	}
}

// oddMoment is a time at which nothing else in a test happens, so that no file is changing.
func oddMoment(random *rand.Rand, within time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(within)))/time.Millisecond*time.Millisecond + 333*time.Nanosecond
}

func TestAnyHistoryOfEditsAndKillsEndsLikeOneCleanRun(t *testing.T) {
	for seed := range uint64(*histories) {
		config := simulator.Config{
			Seed: seed, Quota: perMinute(1200), Faults: map[simulator.Fault]float64{simulator.ServerError: 0.05},
			Latency: simulator.Latency{Base: 100 * time.Millisecond, PerOutputToken: 30 * time.Millisecond},
		}
		inRig(t, config, func(r *rig) {
			random, pool := rand.New(rand.NewPCG(seed, 1)), numbered(400)
			if seed%3 == 0 {
				r.job.Kind, r.job.Limits.Pack = record.Embed, 3
			}
			texts := slices.Clone(pool[:100])
			for range 8 {
				switch at := random.IntN(len(texts)); random.IntN(4) {
				case 0:
					random.Shuffle(len(texts), func(a, b int) { texts[a], texts[b] = texts[b], texts[a] })
				case 1:
					texts = slices.Delete(texts, at, min(at+10, len(texts)-1))
				default:
					texts, pool = slices.Insert(texts, at, pool[100:120]...), pool[20:]
				}
				r.input(texts...)
				r.kill(oddMoment(random, 4*time.Second))
			}
			r.run("")
			r.wantAnswers(texts)
			r.wantNoneRepaid()
			r.sends(0)
		})
	}
}

func TestADamagedAnswerIsTheOnlyOneBoughtAgain(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		texts := numbered(20)
		r.input(texts...)
		r.sends(20)
		path := r.job.Output.Path + ".batchllm/journal"
		stored, _ := os.ReadFile(path)
		stored[strings.Index(string(stored), simulator.Mark(texts[7]))] ^= 1
		_ = os.WriteFile(path, stored, 0o600)
		r.sends(1)
		r.wantSaid("state", "damaged")
		r.wantAnswers(texts)
	})
}
