package runner_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func TestASlowRowStallsNothingAndStaysFirst(t *testing.T) {
	texts := numbered(2000)
	inRig(t, simulator.Config{Script: refusing(&simulator.Reply{Delay: 5 * time.Minute}, texts[0])}, func(r *rig) {
		r.input(texts...)
		r.sends(len(texts))
		r.wantAnswers(texts)
		if r.took > 5*time.Minute+2*time.Second {
			r.Errorf("took %v", r.took)
		}
	})
}

func TestABrokenInputSendsNothing(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input("fine", `{"prompt":`, "", "fine too")
		summary := r.run(runner.ErrInvalidInput)
		if !strings.Contains(summary.StopMessage, "in.jsonl:2") || r.server.Ledger().Requests > 0 {
			r.Errorf("message %q after %d requests", summary.StopMessage, r.server.Ledger().Requests)
		}
		if left, _ := filepath.Glob(r.job.Output.Path + "*"); len(left) > 0 {
			r.Errorf("left %v behind", left)
		}

		r.job.Input.SkipInvalid = true
		r.run(runner.ErrRowsFailed)
		r.wantAnswers([]string{"fine", "broken", "empty", "fine too"}, "broken", "empty")
		r.wantSaid("unsendable", "in.jsonl:2", "in.jsonl:3")
		r.job.Rerun.MaxErrorShare, r.job.Output.KeepFields = 0.5, []string{"tpyo"}
		r.sends(0)
		r.wantSaid("keep_fields", "tpyo")
	})
}

func TestAnInputThatChangesMidRunMisplacesNothing(t *testing.T) {
	inRig(t, simulator.Config{Quota: perMinute(600)}, func(r *rig) {
		texts := numbered(5000)
		r.input(texts...)
		time.AfterFunc(3*time.Second, func() { r.input(texts[7:]...) })
		r.sends(len(texts))
		r.wantAnswers(texts)
	})
}

func TestDrainKeepsWhatIsInFlight(t *testing.T) {
	texts := numbered(300)
	config := simulator.Config{Quota: perMinute(600), Script: refusing(refusal(500, "server_error", "oops"), texts[1])}
	inRig(t, config, func(r *rig) {
		r.input(texts...)
		drain := make(chan struct{})
		r.job.Drain = drain
		time.AfterFunc(10*time.Second, func() { close(drain) })
		first := r.run(runner.ErrInterrupted)
		if lines := r.lines(".partial"); len(lines) != first.Answered || first.Missing != len(texts)-len(lines) || lines[1].Row != 3 {
			r.Errorf("the .partial has %d lines; summary %+v", len(lines), first)
		}
		if _, err := os.Stat(r.job.Output.Path); err == nil || r.server.Ledger().Abandoned > 0 {
			r.Error("an unfinished run wrote its output, or abandoned requests")
		}
		r.job.Drain = nil
		r.run(runner.ErrRowsFailed)
		r.wantAnswers(texts, texts[1])
		r.wantNoneRepaid()
	})
}

func TestCancellingLeavesAtOnce(t *testing.T) {
	inRig(t, simulator.Config{Latency: simulator.Latency{Base: time.Minute}}, func(r *rig) {
		r.input(numbered(10)...)
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if r.runIn(ctx, runner.ErrInterrupted); r.took != time.Second {
			r.Errorf("took %v", r.took)
		}
	})
}

func TestASecondRunIsLockedOutButStatusIsNot(t *testing.T) {
	inRig(t, simulator.Config{Quota: perMinute(60)}, func(r *rig) {
		r.input(numbered(30)...)
		job := r.job
		job.Observer = nil
		time.AfterFunc(10*time.Second, func() {
			if _, err := runner.Run(r.Context(), job); !errors.Is(err, runner.ErrLocked) {
				r.Errorf("the second run ended with %v", err)
			}
			status, err := runner.Inspect(job.Output.Path)
			if timeline := status.Runs[0].Timeline; err != nil || !status.Running || timeline[len(timeline)-1].Done == 0 {
				r.Errorf("status %+v, %v", status, err)
			}
		})
		r.sends(30)
		if status, err := runner.Inspect(job.Output.Path); err != nil || status.Running || status.Runs[0].Summary.OK != 30 {
			r.Errorf("status %+v, %v", status, err)
		}
	})
}

func TestOutputsThatAreNotReplaced(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		texts := numbered(10)
		r.input(texts...)
		edit := func() { _ = os.WriteFile(r.job.Output.Path, []byte("mine\n"), 0o600) }
		edit()
		r.run(runner.ErrOutputExists)
		r.job.Output.Overwrite = true
		r.sends(10)
		r.job.Output.Overwrite = false

		r.job.Select.Limit = 3
		if summary := r.sends(0); len(r.lines(".partial")) != 3 || !strings.HasSuffix(summary.Output, ".partial") {
			r.Errorf("the trial's summary is %+v", summary)
		}
		r.wantAnswers(texts)

		r.job.Select.Limit = 0
		r.input(numbered(11)...)
		time.AfterFunc(time.Second/2, edit)
		r.run(runner.ErrOutputExists)
		r.run(runner.ErrOutputExists)

		r.job.Output = runner.Output{Path: r.job.Input.Path, Overwrite: true}
		r.run(runner.ErrInvalidJob)
	})
}

func TestACallbackThatFailsStopsTheJob(t *testing.T) {
	inRig(t, simulator.Config{Quota: perMinute(60)}, func(r *rig) {
		r.input(numbered(100)...)
		enough := errors.New("enough")
		r.job.Output = runner.Output{Each: func(record.Result) error { return enough }}
		if summary, err := runner.Run(r.Context(), r.job); !errors.Is(err, enough) || summary.Answered > 10 {
			r.Errorf("Run = %+v, %v", summary, err)
		}
	})
}

func TestASchemaGetsOneMoreTry(t *testing.T) {
	script := func(request *simulator.Request) *simulator.Reply {
		body := string(request.Body)
		if strings.Contains(body, "hopeless") || request.Prompt == "slips" {
			return &simulator.Reply{Answer: &simulator.Answer{Text: `{"n":"one"}`, OutputTokens: 100}}
		}
		return &simulator.Reply{Answer: &simulator.Answer{Text: `{"n":1}`, OutputTokens: 10}}
	}
	inRig(t, simulator.Config{Script: script}, func(r *rig) {
		r.input("good", "slips", "hopeless")
		r.job.Rows.Schema = []byte(`{"type":"object","properties":{"n":{"type":"integer"}}}`)
		ctx, cancel := context.WithTimeout(r.Context(), 1500*time.Millisecond)
		defer cancel()
		r.runIn(ctx, runner.ErrInterrupted)
		if summary := r.run(runner.ErrRowsFailed); summary.Requests != 2 {
			r.Errorf("the rerun made %d requests, want only the two corrections", summary.Requests)
		}
		lines := r.lines("")
		if slips := lines[1]; string(slips.Output) != `{"n":1}` || slips.Attempts != 2 || slips.Usage.OutputTokens != 110 {
			r.Errorf("the corrected line is %+v", slips)
		}
		if hopeless := lines[2]; hopeless.Error.Kind != record.InvalidAnswer || !strings.Contains(string(hopeless.Output), "one") {
			r.Errorf("the invalid line is %+v", hopeless)
		}
		if summary := r.run(runner.ErrRowsFailed); summary.Requests != 0 {
			r.Errorf("a billed failure was sent again: %+v", summary)
		}
	})
}

func TestASharedPrefixIsWrittenOnce(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.job.Endpoints = []runner.Endpoint{{Provider: "anthropic", BaseURL: "http://a.test"}}
		var rows []string
		for at := range 200 {
			rows = append(rows, fmt.Sprintf(`{"system":"%s","prompt":"question %d"}`, strings.Repeat(fmt.Sprintf("document %d. ", at/50), 3000), at))
		}
		r.input(rows...)
		usage := r.sends(200).Usage
		if each := usage.InputTokens / 200; usage.CacheWriteTokens > 4*each || usage.CachedTokens < 195*each {
			r.Errorf("usage %+v, with %d tokens in each row", usage, each)
		}
		if r.took > 8*time.Second {
			r.Errorf("took %v: the four prefixes should warm side by side", r.took)
		}
	})
}

func TestModelsHaveTheirOwnLimits(t *testing.T) {
	config := simulator.Config{ModelQuotas: map[string]quota.Config{"x": perMinute(120), "y": perMinute(120)}}
	inRig(t, config, func(r *rig) {
		texts := numbered(480)
		var rows []string
		for at, text := range texts {
			rows = append(rows, fmt.Sprintf(`{"model":"%c","prompt":%q}`, 'x'+at/240, text))
		}
		r.input(rows...)
		if r.sends(480); r.took > 130*time.Second {
			r.Errorf("took %v, though each model needs two minutes", r.took)
		}
		r.wantAnswers(texts)
	})
}

func TestAnUnusedCapIsNamed(t *testing.T) {
	inRig(t, simulator.Config{Quota: quota.Config{Limits: []quota.Limit{{Dimension: planner.Tokens, Amount: 400_000}}}}, func(r *rig) {
		r.input(numbered(600)...)
		r.job.Defaults.MaxTokens = 4000
		if advice := strings.Join(r.sends(600).Advice, " "); !strings.Contains(advice, "--max-tokens 40 ") {
			r.Errorf("advice %q", advice)
		}
		r.wantSaid("max_tokens", "4,000")
	})
}

func TestTheModelOfRowsThatNameNone(t *testing.T) {
	inRig(t, simulator.Config{Models: []string{"only"}}, func(r *rig) {
		r.input("hello")
		r.job.Defaults.Model = ""
		if model := r.sends(1).Lanes[0].Model; model != "only" {
			r.Errorf("model %q, want the one that the server lists", model)
		}
		r.job.Transport = simulator.New(simulator.Config{Models: []string{"one", "another"}})
		r.sends(0)
	})
}

func TestAFolderOfTextsNeedsNoField(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.job.Input.Path = filepath.Dir(r.job.Output.Path)
		_ = os.WriteFile(filepath.Join(r.job.Input.Path, "a.md"), []byte("a document"), 0o600)
		r.sends(1)
		r.sends(0)
		r.wantAnswers([]string{"a document"})
	})
}

func TestASlowServerOnOllamasPortIsNotFlooded(t *testing.T) {
	inRig(t, simulator.Config{Slots: 1, Latency: simulator.Latency{Base: 40 * time.Second}}, func(r *rig) {
		r.input(numbered(60)...)
		r.job.Endpoints[0].BaseURL = "http://gpu.test:11434/v1"
		if summary := r.sends(60); summary.Failed > 0 || r.took > 41*time.Minute {
			r.Errorf("took %v; summary %+v", r.took, summary)
		}
	})
}
