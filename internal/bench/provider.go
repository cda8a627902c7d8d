package main

import (
	"hash/crc32"
	"math/rand/v2"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

// newProvider returns a simulator that does as little as it can. Its limits are stated, as a
// hosted provider's are, and too high to bind.
func newProvider() *simulator.Server {
	// A vector is a stretch of noise, whose components take as many digits as a real model's.
	const starts, longest, spread = 1 << 12, 1 << 13, 0.025
	noise, random := make([]float32, starts+longest), rand.New(rand.NewPCG(1, 2))
	for at := range noise {
		noise[at] = float32(spread * random.NormFloat64())
	}
	return simulator.New(simulator.Config{
		NoBills: true,
		Quota:   quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: 1e8}, {Dimension: planner.Tokens, Amount: 1e11}}},
		Embed: func(text string, dimensions int) []float32 {
			return noise[crc32.ChecksumIEEE([]byte(text))%starts:][:dimensions]
		},
	})
}
