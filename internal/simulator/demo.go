package simulator

import (
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

// Demo returns the provider behind --provider demo. Its limits are enforced over a few seconds,
// so that even a small job meets them. It keeps its batches in stateDir, which it makes when
// it first needs it, or in memory if that is "".
func Demo(stateDir string) *Server {
	s := New(Config{
		Models: []string{"demo-chat", "demo-embed"},
		Quota: quota.Config{Charge: quota.Larger, Limits: []quota.Limit{
			{Dimension: planner.Requests, Amount: 3000, Window: 2 * time.Second},
			{Dimension: planner.Tokens, Amount: 4_000_000},
		}},
		Latency:       Latency{Base: 100 * time.Millisecond, PerOutputToken: 5 * time.Millisecond},
		ContextTokens: 1_000_000,
		Pack:          PackLimit{Inputs: 2048, Tokens: 300_000, TokensPerInput: 8192},
		Dimensions:    256,
		Batches: BatchConfig{
			Courses:  []Course{{Start: time.Second, Work: 5 * time.Second, Cancelling: time.Second}},
			MaxLines: 50_000,
			Shuffled: true,
		},
		NoBills: true,
	})
	s.batches.dir = stateDir
	return s
}
