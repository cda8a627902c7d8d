package runner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

var dear = planner.Price{Input: 1000, Output: 4000}

// billed returns what the provider has charged at that price.
func (r *rig) billed() float64 {
	usage := r.server.Ledger().Live
	return (float64(usage.InputTokens)*dear.Input + float64(usage.OutputTokens)*dear.Output) / 1e6
}

func (r *rig) capAt(usd float64) {
	r.job.Money, r.job.Defaults.MaxTokens = runner.Money{Price: &dear, MaxCost: usd}, 40
}

func TestCostsAddUp(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input(numbered(50)...)
		if summary := r.sends(50); summary.CostUSD != 0 || summary.Unpriced != 50 || r.lines("")[0].CostUSD != nil {
			r.Errorf("with no price: %+v", summary)
		}
		before := r.billed()
		r.capAt(0)
		summary, lines := r.sends(50), 0.0
		for _, line := range r.lines("") {
			lines += *line.CostUSD
		}
		if billed := r.billed() - before; math.Abs(summary.CostUSD-billed) > 1e-9 || math.Abs(lines-billed) > 1e-6 {
			r.Errorf("summary $%v, lines $%v, billed $%v", summary.CostUSD, lines, billed)
		}
	})
}

func TestSpendNeverPassesTheCap(t *testing.T) {
	for seed := range uint64(*histories) {
		config := simulator.Config{
			Seed: seed, OutputTokens: simulator.Range{Min: 5, Max: 60}, BytesPerToken: 1 + float64(seed%4),
			Faults: map[simulator.Fault]float64{simulator.TruncatedBody: 0.1, simulator.Hang: 0.02, simulator.ServerError: 0.05},
		}
		inRig(t, config, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 2))
			texts, limit := numbered(2000), 2+20*random.Float64()
			r.capAt(limit)
			r.job.Retries.Timeout = 5 * time.Second
			for at := range 4 {
				r.input(texts[at*100:]...)
				r.kill(oddMoment(random, 3*time.Second))
			}
			r.run(runner.ErrMaxCost)
			if again := r.run(runner.ErrMaxCost); again.Requests > 0 || r.billed() > limit {
				r.Errorf("seed %d: billed $%v under a cap of $%v, and a restart sent %d more", seed, r.billed(), limit, again.Requests)
			}
		})
	}
}

func TestTheCapHoldsForWritesToAnHoursCache(t *testing.T) {
	// The worst case that bytes allow is a token for each, and all are written at twice the price of input.
	const tokens, each = 4000, 2 * 4000 * 1000 / 1e6
	reply := &simulator.Reply{Status: 200, Body: `{"type":"message","content":[{"type":"text","text":"yes"}],"stop_reason":"end_turn",
		"usage":{"input_tokens":0,"cache_creation_input_tokens":4000,"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":4000}}}`}
	const mark = `"cache_control":{"type":"ephemeral","ttl":"1h"}`
	for _, row := range []string{
		`{"messages":[{"role":"user","content":[{"type":"text","text":%q,` + mark + `}]}]}`,
		`{"custom_id":"%.25[1]s","params":{"model":"m","max_tokens":40,"system":[{"type":"text","text":%[1]q,` + mark + `}],"messages":[{"role":"user","content":"go"}]}}`,
		`{"custom_id":"%.25[1]s","params":{"model":"m","max_tokens":40,` + mark + `,"messages":[{"role":"user","content":%[1]q}]}}`,
	} {
		inRig(t, simulator.Config{Script: func(*simulator.Request) *simulator.Reply { return reply }}, func(r *rig) {
			rows := numbered(10)
			for at, text := range rows {
				rows[at] = fmt.Sprintf(row, text+strings.Repeat("x", tokens))
			}
			r.input(rows...)
			r.job.Endpoints[0].Provider = "anthropic"
			r.capAt(3.9 * each)
			if summary := r.run(runner.ErrMaxCost); summary.Requests != 3 || math.Abs(summary.CostUSD-3*each) > 1e-9 || r.lines(".partial")[0].Usage.HourWriteTokens != tokens {
				r.Errorf("%s: %d requests of $%v each cost $%v", row, summary.Requests, each, summary.CostUSD)
			}
		})
	}
}

func TestWhatRenewsTheBudget(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		texts := numbered(1000)
		r.input(texts[:200]...)
		r.capAt(10)
		first := r.run(runner.ErrMaxCost)
		if r.wantSaid("max_cost", "$10.00"); first.CostUSD < 9.5 {
			r.Errorf("stopped at $%v of $10", first.CostUSD)
		}
		r.input(texts[199:400]...)
		if shared := r.run(runner.ErrMaxCost); shared.Requests > 0 {
			r.Errorf("an input with one unanswered row in common sent %d", shared.Requests)
		}
		r.input(texts[400:470]...)
		r.sends(70)
		r.input(texts[400:540]...)
		r.sends(70)
	})
}

func TestACapNeedsAPriceAndABound(t *testing.T) {
	inRig(t, simulator.Config{}, func(r *rig) {
		r.input("hello")
		r.capAt(10)
		r.job.Money.Price = nil
		r.run(runner.ErrInvalidJob)
		r.capAt(10)
		r.job.Defaults.MaxTokens = 0
		r.run(runner.ErrInvalidJob)
	})
}
