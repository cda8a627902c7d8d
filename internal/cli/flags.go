package cli

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// groups is every flag. Parsing, variables, help and completion all follow from it.
var groups = []*group{
	{options: outputFlags},
	{title: "Plan", options: planFlags},
	{title: "Where", options: whereFlags, variables: true},
	{title: "What", options: whatFlags},
	{title: "Pace", options: paceFlags, variables: true},
	{title: "Retries", options: retryFlags, variables: true},
	{title: "Money and time", options: moneyFlags},
	{title: "Files", options: fileFlags},
	{title: "Reruns", options: rerunFlags},
	{title: "Telling", options: tellingFlags},
}

var outputFlags = []*option{
	newOption("output", "FILE", inJobs|inReport|inMerge, into(name, func(s *settings) *string { return &s.output }),
		"the file to write"),
}

var planFlags = []*option{
	newOption("tokens", "N", inPlan, into(amount, func(s *settings) *float64 { return &s.planning.Tokens }),
		"tokens in one request, for a plan with no INPUT"),
	newOption("output-tokens", "N", inPlan, into(amount, func(s *settings) *float64 { return &s.planning.OutputTokens }),
		"tokens in one answer"),
	newOption("latency", "D", inPlan, into(duration, func(s *settings) *time.Duration { return &s.planning.Latency }),
		"time that one request takes, such as 20s"),
	newOption("rows", "N", inPlan, into(count, func(s *settings) *int { return &s.planning.Rows }),
		"rows in the job, for a plan with no INPUT"),
	newOption("rpd", "N", inPlan, into(amount, func(s *settings) *float64 { return &s.planning.RPD }),
		"daily quota of requests"),
	newOption("per-month", "N", inPlan, into(amount, func(s *settings) *float64 { return &s.planning.PerMonth }),
		"runs a month, for the monthly cost"),
	newOption("compare", "MODEL,...", inPlan, appended(names, func(s *settings) *[]string { return &s.planning.Compare }),
		"models to price side by side"),
}

var whereFlags = []*option{
	newOption("provider", "NAME", inJobs, into(providerNamed, func(s *settings) *spec { return &s.where.provider }),
		"who answers (default: follows from --base-url, the model or the key that is set); demo needs no key"),
	newOption("model", "NAME", inJobs, into(name, func(s *settings) *string { return &s.request.Model }),
		"the model (default: each row's own, else the provider's cheap one)"),
	newOption("base-url", "URL", inJobs|inCancel, (*settings).addBaseURL,
		"address of a compatible server, such as http://localhost:8000/v1; repeat it for a pool"),
	newOption("api-key-env", "NAME", inJobs|inCancel, (*settings).addKeyVariable,
		"variable that holds the key; in a pool one for each --base-url, and none for no key"),
	newOption("header", "'NAME: VALUE'", inJobs|inCancel, (*settings).addHeader,
		"extra HTTP header; in a pool, put it after the --base-url that gets it"),
	newOption("api", "chat|responses", inChat, into(oneOf(record.ChatAPI, record.ResponsesAPI), func(s *settings) *record.API { return &s.where.api }),
		"which of OpenAI's APIs to call (default: chat)"),
}

var whatFlags = []*option{
	newOption("system", "TEXT|@FILE", inChat, notingEscapes("--system", into(textOrFile, func(s *settings) *string { return &s.request.System })),
		"system prompt; may hold {{field}}"),
	newOption("template", "TEXT|@FILE", inJobs, notingEscapes("--template", into(template, func(s *settings) *string { return &s.job.Rows.Template })),
		"make each row's text from its {{field}}s"),
	newOption("field", "NAME", inJobs, into(name, func(s *settings) *string { return &s.job.Rows.Field }),
		"take each row's text from this field"),
	newOption("id-field", "NAME", inJobs, into(name, func(s *settings) *string { return &s.job.Rows.IDField }),
		"field that holds the id (default: id or custom_id)"),
	newOption("max-tokens", "N", inChat, into(count, func(s *settings) *int { return &s.request.MaxTokens }),
		"most tokens in an answer"),
	newOption("temperature", "X", inChat, into(optional(number), func(s *settings) **float64 { return &s.request.Temperature }),
		"sampling temperature (default: not sent)"),
	newOption("param", "KEY=JSON", inJobs, (*settings).addParam,
		"further member of each request, such as top_p=0.9; may be repeated"),
	newOption("schema", "FILE", inChat, into(schemaFile, func(s *settings) *jsontext.Value { return &s.job.Rows.Schema }),
		"JSON Schema that every answer must satisfy"),
	newOption("image", "FIELD", inChat, into(name, func(s *settings) *string { return &s.job.Rows.ImageField }),
		"field that names a picture under the input's folder"),
	newOption("samples", "N", inChat, into(count, func(s *settings) *int { return &s.job.Rows.Samples }),
		"answers for each row (default: 1)"),
	newOption("dedupe", "", inChat, into(onOff, func(s *settings) *bool { return &s.job.Rows.Dedupe }),
		"send identical rows once"),
	newOption("limit", "N", inJobs, into(count, func(s *settings) *int { return &s.job.Select.Limit }),
		"try only the first N rows"),
	newOption("random", "N", inJobs, into(count, func(s *settings) *int { return &s.job.Select.Random }),
		"try N rows from all over the input, the same ones each time"),
	newOption("dimensions", "N", inEmbedding, into(count, func(s *settings) *int { return &s.request.Dimensions }),
		"length of each vector (default: the model's own)"),
	newOption("chunk", "TOKENS", inEmbedding, into(count, func(s *settings) *int { return &s.job.Rows.Chunk }),
		"split each text into pieces of at most this size"),
	newOption("overlap", "TOKENS", inEmbedding, into(countOrZero, func(s *settings) *int { return &s.job.Rows.Overlap }),
		"how much of a piece the next repeats (default: 0)"),
	newOption("pack", "N", inEmbedding, into(count, func(s *settings) *int { return &s.job.Limits.Pack }),
		"most texts in a request (default: all that fit)"),
}

var paceFlags = []*option{
	newOption("rpm", "N", inJobs, into(amount, func(s *settings) *float64 { return &s.job.Limits.PerMinute.RPM }),
		"most requests a minute (default: learned)"),
	newOption("tpm", "N", inJobs, into(amount, func(s *settings) *float64 { return &s.job.Limits.PerMinute.TPM }),
		"most tokens a minute (default: learned)"),
	newOption("itpm", "N", inJobs, into(amount, func(s *settings) *float64 { return &s.job.Limits.PerMinute.ITPM }),
		"most input tokens a minute (default: learned)"),
	newOption("otpm", "N", inJobs, into(amount, func(s *settings) *float64 { return &s.job.Limits.PerMinute.OTPM }),
		"most output tokens a minute (default: learned)"),
	newOption("share", "P%", inJobs, into(share, func(s *settings) *float64 { return &s.job.Limits.Share }),
		"part of the provider's quota to use (default: 100%)"),
	newOption("concurrency", "N", inJobs, into(count, func(s *settings) *int { return &s.job.Limits.Concurrency }),
		"most requests in flight (default: what the rate needs)"),
}

var retryFlags = []*option{
	newOption("max-retries", "N", inJobs, into(optional(countOrZero), func(s *settings) **int { return &s.job.Retries.Max }),
		"retries of a row that fails; a 429 uses none (default: 6)"),
	newOption("base-delay", "D", inJobs, into(delay, func(s *settings) *time.Duration { return &s.job.Retries.Backoff.Base }),
		"wait before the first retry; it doubles (default: 1s)"),
	newOption("max-delay", "D", inJobs, into(delay, func(s *settings) *time.Duration { return &s.job.Retries.Backoff.Max }),
		"longest wait before a retry (default: 32s)"),
	newOption("jitter", "full|equal|none", inJobs, into(oneOf(backoff.Full, backoff.Equal, backoff.None), func(s *settings) *backoff.Jitter { return &s.job.Retries.Backoff.Jitter }),
		"how waits are spread (default: full)"),
	newOption("timeout", "D", inJobs|inCancel, into(duration, func(s *settings) *time.Duration { return &s.job.Retries.Timeout }),
		"longest wait for one answer (default: 10m)"),
	newOption("max-wait", "D", inJobs|inCancel, into(duration, func(s *settings) *time.Duration { return &s.job.Retries.MaxWait }),
		"longest time with no answer at all, then exit 75 (default: 1h)"),
}

var moneyFlags = []*option{
	newOption("max-cost", "DOLLARS", inJobs, into(dollars, func(s *settings) *float64 { return &s.job.Money.MaxCost }),
		"never spend more than this"),
	newOption("price", "IN,OUT", inJobs|inCancel, (*settings).setPrice,
		"dollars per million tokens (default: built in, for a provider's own address)"),
	newOption("price-file", "FILE", inJobs|inCancel, into(name, func(s *settings) *string { return &s.job.Money.PriceFile }),
		"prices in the format of LiteLLM's list"),
	newOption("deadline", "WHEN", inJobs, into(deadlineFromNow, func(s *settings) *time.Time { return &s.job.Deadline }),
		"stop then, or with --batch-api finish by then: 8h, 07:00 or 2030-01-31T07:00:00Z"),
	newOption("batch-api", "", inJobs, into(onOff, func(s *settings) *bool { return &s.job.BatchAPI }),
		"use the provider's Batch API: half the price, up to a day"),
	newOption("detach", "", inJobs, into(onOff, func(s *settings) *bool { return &s.job.Detach }),
		"with --batch-api, do not wait: exit 75 until the job is done"),
}

var fileFlags = []*option{
	newOption("format", "NAME", inJobs, into(name, func(s *settings) *string { return &s.job.Input.Format }),
		"jsonl, json, csv, tsv, parquet or text (default: by extension)"),
	newOption("encoding", "NAME", inJobs, into(name, func(s *settings) *string { return &s.job.Input.Encoding }),
		"code page of the input, such as windows-1252 (default: UTF-8)"),
	newOption("skip-invalid", "", inJobs, into(onOff, func(s *settings) *bool { return &s.job.Input.SkipInvalid }),
		"make a broken row an error row, rather than stop"),
	newOption("output-format", "NAME", inJobs, into(name, func(s *settings) *string { return &s.job.Output.Format }),
		"jsonl, csv, openai or npy (default: by extension)"),
	newOption("keep-fields", "A,B|none", inJobs, (*settings).addKeptFields,
		"fields of the input to copy to the output (default: all)"),
	newOption("overwrite", "", inJobs|inMerge, into(onOff, func(s *settings) *bool { return &s.job.Output.Overwrite }),
		"replace an output that batchllm did not write, or that was edited"),
	newOption("shard", "K/N|auto", inJobs, into(name, func(s *settings) *string { return &s.shard }),
		"do part K of N, from 1; put {shard} in OUT. auto asks Slurm, and auto/N Kubernetes"),
}

var rerunFlags = []*option{
	newOption("redo", "failed|truncated|all", inJobs, into(oneOf(runner.RedoFailed, runner.RedoTruncated, runner.RedoAll), func(s *settings) *runner.Redo { return &s.job.Rerun.Redo }),
		"pay for these stored answers again"),
	newOption("keep-answers", "SETTING,...", inJobs, appended(settingNames, func(s *settings) *[]record.Setting { return &s.job.Rerun.KeepAnswers }),
		"keep good answers although these changed: "+listed(requestSettings, "or")),
	newOption("max-errors", "N|P%", inJobs, (*settings).setMaxErrors,
		"exit 0 if no more rows than this are bad (default: 0)"),
}

var tellingFlags = []*option{
	newOption("dry-run", "", inJobs, into(onOff, func(s *settings) *bool { return &s.dryRun }),
		"print the plan of this job, and stop"),
	newOption("quiet", "", inJobs|inReport|inMerge|inCancel|inPrune, into(onOff, func(s *settings) *bool { return &s.quiet }),
		"print nothing when all is well"),
	newOption("verbose", "", inJobs|inCancel, into(onOff, func(s *settings) *bool { return &s.verbose }),
		"tell of each throttle and retry"),
	newOption("json", "", inJobs|inStatus|inMerge|inCancel|inPrune, into(onOff, func(s *settings) *bool { return &s.json }),
		"tell it in JSON, for programs"),
}
