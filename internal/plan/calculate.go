package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
	"github.com/batchllm/batchllm/runner/provider"
)

const example = "batchllm plan --tpm 2M --rpm 10k --tokens 2000 --latency 20s"

// Calculate plans a job that has no input, from its limits and the figures in o.
func Calculate(job runner.Job, o Options) (*Plan, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if len(job.Endpoints) == 0 {
		job.Endpoints = homeOf(modelOf(&job))
	}
	work, err := describe(job, o)
	if err != nil {
		return nil, err
	}
	if err := enoughToCalculate(job.Limits, o, work.Price != nil); err != nil {
		return nil, err
	}
	plan := &Plan{parts: []part{newPart(work, &job, o)}, sized: o.Rows > 0}
	return plan.complete(&job, o, plan.parts)
}

func (o Options) check() error {
	figures := []struct {
		flag  string
		value float64
	}{
		{"--tokens", o.Tokens}, {"--output-tokens", o.OutputTokens}, {"--latency", o.Latency.Seconds()},
		{"--rows", float64(o.Rows)}, {"--rpd", o.RPD}, {"--per-month", o.PerMonth},
	}
	for _, figure := range figures {
		if math.IsNaN(figure.value) || figure.value < 0 || figure.value > 1e12 {
			return fmt.Errorf("%s must be above zero and at most a trillion", figure.flag)
		}
	}
	if o.Tokens > 0 && o.OutputTokens > o.Tokens {
		return fmt.Errorf("--tokens is all the tokens of one request, input and output, so it cannot be less than --output-tokens\n"+
			"For %s in and %s out, give --tokens %.0f", human.Count(o.Tokens), human.Count(o.OutputTokens), o.Tokens+o.OutputTokens)
	}
	return nil
}

func enoughToCalculate(limits runner.Limits, o Options, priced bool) error {
	perMinute := limits.PerMinute
	asksCost := o.PerMonth > 0 || len(o.Compare) > 0
	switch hasTokens := o.Tokens > 0 || o.OutputTokens > 0; {
	case o.Tokens == 0 && (perMinute.TPM > 0 || perMinute.ITPM > 0):
		return errors.New("a token limit needs --tokens, the tokens of one request, input and output together:\n  " + example)
	case !hasTokens && perMinute.OTPM > 0:
		return errors.New("--otpm needs --output-tokens, the tokens of one answer")
	case !hasTokens && asksCost:
		return errors.New("a cost needs --tokens, the tokens of one request, and --output-tokens, how many of those are output")
	case perMinute == planner.Limits{} && limits.Concurrency == 0 && o.RPD == 0 && !priced && !asksCost:
		return errors.New("too little to plan from. Name an input file, or give a limit and the tokens of one request:\n" +
			"  batchllm plan prompts.jsonl --model MODEL\n  " + example)
	}
	return nil
}

// describe makes the work that the calculator's figures stand for: --rows like requests, or one.
func describe(job runner.Job, o Options) (runner.ModelWork, error) {
	model := modelOf(&job)
	endpoint := job.Endpoints[0]
	wantsPrice := (o.Rows > 0 || o.PerMonth > 0) && len(o.Compare) == 0 && job.Money.Price == nil
	if spec, known := provider.Lookup(cmp.Or(endpoint.Provider, "openai")); known && model == "" && wantsPrice && endpoint.BaseURL == "" {
		if model = spec.ChatModel; job.Kind == record.Embed {
			model = spec.EmbedModel
		}
	}
	work, err := runner.SurveyModel(job, model)
	work.Items, work.Requests = max(1, o.Rows), max(1, o.Rows)
	// The calculator's output is given, so only a cap makes a worst case of it.
	work.MaxOutputTokens = 0
	if work.CapTokens = work.Items * cmp.Or(job.Overrides.MaxTokens, job.Defaults.MaxTokens); work.CapTokens == 0 {
		work.Uncapped = work.Items
	}
	if o.Tokens == 0 && o.OutputTokens == 0 {
		work.Price = nil
	}
	return work, err
}

// homeOf returns the endpoint that a model's name suggests.
func homeOf(model string) []runner.Endpoint {
	if spec, known := provider.ForModel(model); known {
		return []runner.Endpoint{{Provider: spec.Name}}
	}
	return []runner.Endpoint{{}}
}

func modelOf(job *runner.Job) string { return cmp.Or(job.Overrides.Model, job.Defaults.Model) }
