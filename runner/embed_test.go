package runner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func TestABadTextFailsAloneAndRepeatsAreSentOnce(t *testing.T) {
	texts := numbered(3000)
	for _, reply := range []*simulator.Reply{refusal(400, "invalid_request_error", "no"), refusal(500, "server_error", "oops")} {
		inRig(t, simulator.Config{Dimensions: 8, Script: refusing(reply, texts[0], texts[1500])}, func(r *rig) {
			rows := slices.Concat(texts, texts[:100])
			r.input(rows...)
			r.job.Kind = record.Embed
			if summary := r.run(runner.ErrRowsFailed); summary.Requests > 100 || r.took > 3*time.Minute {
				r.Errorf("%d requests in %v", summary.Requests, r.took)
			}
			r.wantAnswers(rows, texts[0], texts[1500])
			r.wantNoneRepaid()
		})
	}
}

func TestAnUnknownServersPackSizeIsLearned(t *testing.T) {
	script := func(request *simulator.Request) *simulator.Reply {
		if len(request.Inputs) > 20 {
			return refusal(400, "invalid_request_error", "no")
		}
		return nil
	}
	for _, config := range []simulator.Config{{Script: script}, {Pack: simulator.PackLimit{Inputs: 20}}, {Pack: simulator.PackLimit{Tokens: 100}}} {
		config.Dimensions = 8
		inRig(t, config, func(r *rig) {
			texts := numbered(10_000)
			r.input(texts...)
			r.job.Kind = record.Embed
			if summary := r.sends(len(texts)); summary.Failed > 40 || summary.Requests > 600 {
				r.Errorf("%d requests, %d of them refused", summary.Requests, summary.Failed)
			}
			r.wantAnswers(texts)
		})
	}
}

func TestPacksSuitASmallQuotaAndTheCeiling(t *testing.T) {
	config := simulator.Config{Dimensions: 8, Quota: quota.Config{Limits: []quota.Limit{{Dimension: planner.Tokens, Amount: 1000}}}}
	inRig(t, config, func(r *rig) {
		texts := numbered(1000)
		r.input(texts...)
		r.job.Kind = record.Embed
		summary := r.sends(len(texts))
		if ideal := time.Duration(summary.Usage.InputTokens-1000) * time.Minute / 1000; r.took > ideal*11/10 {
			r.Errorf("took %v, where %v would do", r.took, ideal)
		}
	})
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(100)...)
		r.job.Kind, r.job.Limits.Pack = record.Embed, 7
		if r.sends(100); r.server.Ledger().LargestPack != 7 {
			r.Errorf("the largest pack had %d texts", r.server.Ledger().LargestPack)
		}
	})
}

func TestEditingAFewDocumentsSendsFewTokens(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 4}, func(r *rig) {
		random, words := rand.New(rand.NewPCG(5, 5)), strings.Fields("the party shall give notice of any delay in payment or delivery within ten days")
		paragraph := func() string {
			var text strings.Builder
			for range 20 + random.IntN(60) {
				text.WriteString(words[random.IntN(len(words))] + " ")
			}
			return text.String() + "so it goes.\n\n"
		}
		documents := make([]string, 300)
		for at := range documents {
			for range 12 {
				documents[at] += paragraph()
			}
		}
		r.input(documents...)
		r.job.Kind, r.job.Rows.Chunk = record.Embed, 128
		whole := r.run("").Usage.InputTokens
		for at := range 3 {
			documents[100*at] = fmt.Sprint("A new first paragraph, number ", at, ".\n\n", documents[100*at])
		}
		r.input(documents...)
		if share := float64(r.run("").Usage.InputTokens) / float64(whole); share == 0 || share > 0.005 {
			r.Errorf("an insertion in 1%% of the documents sent %.2f%% of the tokens", 100*share)
		}
	})
}

func TestVectorsOfAnotherLengthNeverJoinTheStoredOnes(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 8}, func(r *rig) {
		r.input(numbered(10)...)
		r.job.Kind = record.Embed
		r.sends(10)
		r.input(numbered(20_000)...)
		r.job.Transport = simulator.New(simulator.Config{Dimensions: 4, Latency: simulator.Latency{Base: time.Second}})
		if summary := r.run(runner.ErrAllFailing); summary.OK != 10 || summary.Requests > 200 || !strings.Contains(summary.StopMessage, "--redo all") {
			r.Errorf("summary %+v", summary)
		}
	})
}

func TestPacksShrinkToFitTheBudget(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 8}, func(r *rig) {
		r.input(numbered(300)...)
		r.job.Kind, r.job.Money = record.Embed, runner.Money{Price: &dear, MaxCost: 2}
		if r.sends(300); r.billed() < 1 || r.billed() > 2 {
			r.Errorf("billed $%v", r.billed())
		}
	})
}

func TestBadTextsDoNotShrinkThePacksForGood(t *testing.T) {
	texts := numbered(20_000)
	inRig(t, simulator.Config{Dimensions: 4, Script: refusing(refusal(400, "invalid_request_error", "no"), texts[0], texts[1], texts[900])}, func(r *rig) {
		r.input(texts...)
		r.job.Kind, r.job.Limits.Concurrency = record.Embed, 1
		if summary := r.run(runner.ErrRowsFailed); summary.Requests > 80 {
			r.Errorf("%d requests", summary.Requests)
		}
	})
}

func TestAFoldersBrokenFileKeepsItsName(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 4}, func(r *rig) {
		r.job.Kind, r.job.Input = record.Embed, runner.Input{Path: r.TempDir(), SkipInvalid: true}
		for name, text := range map[string]string{"a.txt": "fine", "b.txt": "caf\xe9 au lait"} {
			if err := os.WriteFile(filepath.Join(r.job.Input.Path, name), []byte(text), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		r.run(runner.ErrRowsFailed)
		if line := r.lines("")[1]; string(line.ID) != `"b.txt"` || line.Error.Kind != record.InvalidRow {
			r.Errorf("line %+v", line)
		}
	})
}
