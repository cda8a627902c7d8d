package main

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/runner"
)

type scale int

const (
	tiny scale = iota
	small
	medium
	large
)

var scaleNames = [...]string{tiny: "tiny", small: "small", medium: "medium", large: "large"}

// A ladder gives the numbers of rows at each scale.
type ladder [len(scaleNames)][]int

var (
	oneRow    = ladder{{1}, {1}, {1}, {1}}
	someRows  = ladder{{20}, {1000}, {1000, 20_000}, {1000, 100_000}}
	someFiles = ladder{{4}, {100}, {100, 2000}, {100, 10_000}}
	wholeJobs = ladder{{20}, {10_000}, {100_000, 1_000_000}, {100_000, 1_000_000, 10_000_000}}
	gigabyte  = ladder{{20}, {1000}, {1000, 100_000}, {1000, 1_000_000}}
)

// A benchCase is one feature. Its flags and its tune must ask for the same thing.
type benchCase struct {
	name  string
	sizes ladder
	// verb is the subcommand, and input a key of inputs.
	verb, input string
	// output is a file's name. Empty means out.jsonl.
	output string
	// dimensions is the length of a vector. Zero means shortVector.
	dimensions int
	flags      []string
	tune       func(*runner.Job)
	needs      precondition
}

// A precondition is what must have run before a case.
type precondition int

const (
	nothing precondition = iota
	// finishedJob is the job in finishedOutput. The case "chat" leaves one, which saves making it.
	finishedJob
	finishedShards
)

const (
	finishedOutput = "finished.jsonl"
	shardCount     = 4
	// shortVector keeps the reply from hiding the cost of whatever else a case is about.
	shortVector = 8

	system   = "You label customer reviews for a chain of shops."
	template = "Review {{id}}, from {{city}}:\n\n{{prompt}}\n\nIs it positive?"
	schema   = `{"type":"object","properties":{"label":{"enum":["good","bad"]},"score":{"type":"integer"},"why":{"type":"string"}},` +
		`"required":["label","score","why"],"additionalProperties":false}`
	schemaFile = "schema.json"
)

// source is a case that embeds, since packs leave the reading a larger share of the work than chat does.
func source(name, input string, sizes ladder) benchCase {
	return benchCase{name: "source " + name, sizes: sizes, verb: "embed", input: input}
}

func onFinished(name, verb string) benchCase {
	return benchCase{name: name, sizes: wholeJobs, verb: verb, input: "prompts.jsonl", output: finishedOutput, needs: finishedJob}
}

var cases = []benchCase{
	{name: "start-up", sizes: oneRow, verb: "run", input: "prompts.jsonl"},

	source("JSONL", "texts.jsonl", someRows),
	source("JSON", "texts.json", someRows),
	source("CSV", "texts.csv", someRows),
	source("Parquet", "texts.parquet", someRows),
	source("text", "texts.txt", someRows),
	source(".gz", "texts.jsonl.gz", someRows),
	source(".zst", "texts.jsonl.zst", someRows),
	source("folder of texts", "documents", someFiles),
	{
		name: "source folder of pictures", sizes: someFiles, verb: "run", input: "pictures",
		flags: []string{"--template", "What is this?"}, tune: func(j *runner.Job) { j.Rows.Template = "What is this?" },
	},

	{name: "sink JSONL", sizes: someRows, verb: "run", input: "prompts.jsonl"},
	{name: "sink CSV", sizes: someRows, verb: "run", input: "prompts.jsonl", output: "out.csv"},
	{
		name: "sink openai", sizes: someRows, verb: "run", input: "prompts.jsonl",
		flags: []string{"--output-format", "openai"}, tune: func(j *runner.Job) { j.Output.Format = "openai" },
	},
	{name: "sink npy, 1,536 dimensions", sizes: someRows, verb: "embed", input: "texts.jsonl", output: "out.npy", dimensions: 1536},

	{name: "embed, 1,536 dimensions", sizes: someRows, verb: "embed", input: "texts.jsonl", dimensions: 1536},
	{
		name: "chunking", sizes: someFiles, verb: "embed", input: "documents",
		flags: []string{"--chunk", "256", "--overlap", "32"}, tune: func(j *runner.Job) { j.Rows.Chunk, j.Rows.Overlap = 256, 32 },
	},
	{
		name: "template", sizes: someRows, verb: "run", input: "prompts.jsonl",
		flags: []string{"--system", system, "--template", template},
		tune:  func(j *runner.Job) { j.Overrides.System, j.Rows.Template = system, template },
	},
	{
		name: "schema", sizes: someRows, verb: "run", input: "prompts.jsonl",
		flags: []string{"--schema", schemaFile}, tune: func(j *runner.Job) { j.Rows.Schema = jsontext.Value(schema) },
	},
	{
		name: "cap on cost", sizes: someRows, verb: "run", input: "prompts.jsonl",
		flags: []string{"--max-cost", "1000000"}, tune: func(j *runner.Job) { j.Money.MaxCost = 1e6 },
	},
	{
		name: "Batch API", sizes: someRows, verb: "run", input: "prompts.jsonl",
		flags: []string{"--batch-api"}, tune: func(j *runner.Job) { j.BatchAPI = true },
	},
	{name: "plan", sizes: gigabyte, verb: "plan", input: "essays.jsonl"},

	{name: "chat", sizes: wholeJobs, verb: "run", input: "prompts.jsonl", output: finishedOutput},
	onFinished("resume", "run"),
	onFinished("status", "status"),
	onFinished("report", "report"),
	onFinished("prune", "prune"),
	{name: "merge", sizes: someRows, verb: "merge", input: "prompts.jsonl", needs: finishedShards},
}
