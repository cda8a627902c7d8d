package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

const example = "batchllm plan --tpm 2M --rpm 10k --tokens 2000 --latency 20s"

// Calculate plans a job that has no input, from its limits and the figures in o.
func Calculate(job runner.Job, o Options) (*Plan, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	prices, err := newPriceList(job.Money)
	if err != nil {
		return nil, err
	}
	work := describe(&job, o, prices)
	if err := enoughToCalculate(job.Limits, o, work.Price != nil); err != nil {
		return nil, err
	}
	if job.BatchAPI && !work.HasBatchAPI {
		return nil, fmt.Errorf("%s has no Batch API that batchllm can use; leave out --batch-api", work.Provider)
	}
	plan := &Plan{parts: []part{newPart(work, &job, o)}, sized: o.Rows > 0}
	plan.complete(&job, o, plan.parts, prices)
	return plan, nil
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
func describe(job *runner.Job, o Options, prices *priceList) runner.ModelWork {
	var endpoint runner.Endpoint
	if len(job.Endpoints) > 0 {
		endpoint = job.Endpoints[0]
	}
	model := cmp.Or(job.Overrides.Model, job.Defaults.Model)
	vendor := vendorOf(endpoint.Provider, model)
	asksCost := o.Rows > 0 || o.PerMonth > 0
	if model == "" && job.Money.Price == nil && endpoint.BaseURL == "" && asksCost && len(o.Compare) == 0 {
		model = vendor.defaultModel
	}

	rows := max(1, o.Rows)
	work := runner.ModelWork{Model: model, Items: rows, Requests: rows, Provider: vendor.name, HasBatchAPI: vendor.hasBatchAPI}
	if work.CapTokens = rows * cmp.Or(job.Overrides.MaxTokens, job.Defaults.MaxTokens); work.CapTokens == 0 {
		work.Uncapped = rows
	}
	switch {
	case o.Tokens == 0 && o.OutputTokens == 0:
	case job.Money.Price != nil:
		work.Price, work.PriceGiven = job.Money.Price, true
	default:
		work.Price, work.PriceGiven = prices.of(vendor.name, model, endpoint.BaseURL == "")
	}
	return work
}
