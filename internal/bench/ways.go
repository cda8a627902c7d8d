package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/batchllm/batchllm/internal/plan"
	"github.com/batchllm/batchllm/internal/report"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// This file says a case in two ways: as a command line, and as a call of the library.

// The names are OpenAI's so that its tokenizer is used. Only the simulator is ever called.
const chatModel, embedModel = "gpt-4o-mini", "text-embedding-3-small"

func (c *benchCase) outputName() string { return cmp.Or(c.output, "out.jsonl") }

func (c *benchCase) vectorLength() int { return cmp.Or(c.dimensions, shortVector) }

func shardNames() (names []string) {
	for index := range shardCount {
		names = append(names, fmt.Sprintf("shard-%d.jsonl", index+1))
	}
	return names
}

func (c *benchCase) arguments(url string) []string {
	out := c.outputName()
	job := append([]string{c.verb, c.input, "--base-url", url, "--price", "1,2"}, c.flags...)
	switch c.verb {
	case "run":
		return append(job, "-o", out, "--model", chatModel)
	case "embed":
		return append(job, "-o", out, "--model", embedModel, "--dimensions", strconv.Itoa(c.vectorLength()))
	case "plan":
		return append(job, "--model", chatModel)
	case "merge":
		return append([]string{c.verb, "-o", out}, shardNames()...)
	case "report":
		return []string{c.verb, out, "-o", "-"}
	default:
		return []string{c.verb, out}
	}
}

func (c *benchCase) job(url string) runner.Job {
	job := runner.Job{
		Input: runner.Input{Path: c.input}, Output: runner.Output{Path: c.outputName()}, Endpoints: []runner.Endpoint{{BaseURL: url}},
		Overrides: record.Settings{Model: chatModel}, Money: runner.Money{Price: &planner.Price{Input: 1, Output: 2}},
	}
	if c.verb == "embed" {
		job.Kind, job.Overrides = record.Embed, record.Settings{Model: embedModel, Dimensions: c.vectorLength()}
	}
	if c.tune != nil {
		c.tune(&job)
	}
	return job
}

func (c *benchCase) call(ctx context.Context, url string) (err error) {
	switch job := c.job(url); c.verb {
	case "plan":
		job.Output.Path = ""
		_, err = plan.ForJob(ctx, job, plan.Options{})
	case "merge":
		_, err = runner.Merge(ctx, shardNames(), job.Output)
	case "prune":
		_, err = runner.Prune(job.Output.Path)
	case "status", "report":
		var status runner.Status
		if status, err = runner.Inspect(job.Output.Path); err == nil && c.verb == "report" {
			err = report.Write(io.Discard, job.Output.Path, status)
		}
	default:
		_, err = runner.Run(ctx, job)
	}
	return err
}
