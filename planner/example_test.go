package planner_test

import (
	"fmt"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

func ExampleSustain() {
	plan := planner.Sustain(
		planner.Limits{RPM: 10_000, TPM: 2_000_000},
		planner.Load{Tokens: 2000, Latency: 20 * time.Second},
	)
	fmt.Printf("bound by %s: %.0f a minute, %d in flight\n", plan.Binding, plan.RequestsPerMinute, plan.Concurrency)
	// Output: bound by tokens: 1000 a minute, 333 in flight
}

func ExampleTime() {
	took := planner.Time(planner.Work{
		Requests: 100_000,
		Limits:   planner.Limits{RPM: 10_000, TPM: 2_000_000},
		Load:     planner.Load{Tokens: 2000, Latency: 20 * time.Second},
		Burst:    time.Minute,
	})
	fmt.Println(took.Round(time.Second))
	// Output: 1h39m20s
}

func ExamplePrice_Cost() {
	price := planner.Price{Input: 2, Output: 8}
	usage := record.Usage{OutputTokens: 10_000_000}
	fmt.Printf("$%.0f live, $%.0f by the Batch API\n", price.Cost(usage, record.Live), price.Cost(usage, record.Batch))
	// Output: $80 live, $40 by the Batch API
}

func ExampleLeaveBatchAt() {
	deadline := time.Date(2030, 1, 1, 7, 0, 0, 0, time.UTC)
	live, cancel := 40*time.Minute, 10*time.Minute
	fmt.Println(planner.LeaveBatchAt(deadline, live, cancel).Format("15:04"))
	// Output: 05:59
}
