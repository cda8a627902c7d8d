package runner_test

import (
	"math"
	"math/rand/v2"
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
