package cli

import (
	"fmt"
	"strings"
)

const (
	helpColumns = 80
	// usageColumn is where the description of a flag starts.
	usageColumn = 26
)

const aboutProgram = `Run a file of prompts or texts against an LLM API, as fast as its limits allow.

  echo '{"prompt": "Say hello"}' | batchllm run - -o - --provider demo
  batchllm run prompts.jsonl -o out.jsonl --model gpt-5-mini

The demo needs no key. A real model needs one, in a variable: OPENAI_API_KEY.
Interrupted? Run the same command again: it sends only what is missing.
`

const aboutRun = `Send each row of INPUT to a model, and write the answers in input order.

  batchllm run prompts.jsonl -o out.jsonl --provider demo
  batchllm run prompts.jsonl -o out.jsonl --model gpt-5-mini --max-cost 5

A row is {"id": "a", "prompt": "..."}, or has "messages", or is any data with
--template. INPUT is a file or a folder; - is standard input or output.
Interrupted? Run the same command again: it sends only what is missing.
`

const aboutEmbed = `Embed each row of INPUT, and write the vectors in input order.

  batchllm embed texts.jsonl -o vectors.jsonl --provider demo
  batchllm embed docs/ -o vectors.npy --chunk 512 --model text-embedding-3-small

A row is {"id": "a", "text": "..."}, or is any data with --field or --template.
INPUT is a file or a folder; - is standard input or output.
Run the same command again to send only what is new, changed or missing.
`

const aboutPlan = `Work out the rate, concurrency, time and cost of a job. It sends nothing.

  batchllm plan --tpm 2M --rpm 10k --tokens 2000 --latency 20s
  batchllm plan prompts.jsonl --model gpt-5-mini --tpm 2M

With INPUT it takes the flags of run and embed. With -o it leaves out the rows
that are answered, and uses what earlier runs measured. The plan is for embed if
the model's name or a flag says so; batchllm embed --dry-run is explicit.
`

const aboutStatus = `Say how a running or ended job stands. OUT is the job's -o.

  batchllm status out.jsonl

With --json, "state" is running, finished, trial, pending, stopped or killed.
`

const aboutReport = `Write one self-contained HTML page about a job. OUT is the job's -o.

  batchllm report out.jsonl

The page goes to OUT.report.html, unless -o names another file, or -.
`

const aboutMerge = `Join the outputs of a job's shards, in input order: JSONL or .npy.

  batchllm merge out-*.jsonl -o all.jsonl

It refuses if a shard is missing, unfinished, repeated or from another job.
`

const aboutCancel = `Cancel a job's open provider batches, and keep what they have finished.

  batchllm cancel out.jsonl

The job remembers where its batches are. The key is found as for run.
`

const aboutPrune = `Drop the stored answers that a job no longer uses. OUT is the job's -o.

  batchllm prune out.jsonl

It keeps all that the last finished full run, or any later run, used.
`

const aboutCompletion = `Print a script that completes commands and flags.

  source <(batchllm completion bash)
  source <(batchllm completion zsh)
`

const aboutValues = `Numbers may be typed as 2000000, 2M, 10k or 2,000,000, and times as 90s or 1h.
Flags under Where, Pace and Retries have variables: --rpm is BATCHLLM_RPM.
`

const aboutExitCodes = `Exit codes:
  0         every row is ok, or no more than --max-errors are not
  1         the job finished, and some rows are errors or truncated
  2         something must be fixed: command, input, key, credit, cap or disk
  75        try again later: deadline, daily quota, outage, already running
  130, 143  stopped by SIGINT or SIGTERM (129: by SIGHUP)
`

// helpOf returns the help of a command, or of the program if it is nil.
func helpOf(c *command) string {
	if c == nil {
		return programHelp()
	}
	sections := []string{c.about, fmt.Sprintf("Usage: batchllm %s %s\n", c.name, c.arguments)}
	var flags strings.Builder
	var current *group
	for _, o := range c.options() {
		if o.group != current && o.group.title != "" && c.scope&inJobs != 0 {
			fmt.Fprintf(&flags, "\n%s:\n", o.group.title)
		}
		current = o.group
		flags.WriteString(entry(o.synopsis(), o.usage))
	}
	if flags.Len() > 0 {
		sections = append(sections, flags.String())
	}
	if c.scope&inJobs != 0 {
		sections = append(sections, aboutValues)
	}
	if c.scope&(inRun|inEmbed) != 0 {
		sections = append(sections, aboutExitCodes)
	}
	return strings.Join(sections, "\n")
}

func programHelp() string {
	var list strings.Builder
	for _, c := range commands() {
		list.WriteString(entry(c.name+" "+c.arguments, c.purpose))
	}
	more := "batchllm COMMAND --help lists a command's flags; --version prints the version.\n"
	return strings.Join([]string{aboutProgram, "Commands:\n" + list.String(), more, aboutExitCodes}, "\n")
}

func (o *option) synopsis() string {
	text := dashed(o.name)
	for short, long := range shortNames {
		if long == o.name {
			text = dashed(short) + ", " + text
		}
	}
	return strings.TrimSpace(text + " " + o.placeholder)
}

// entry sets a term beside its description, which it wraps.
func entry(term, description string) string {
	var text strings.Builder
	line := "  " + term
	if len(line) > usageColumn-2 {
		text.WriteString(line + "\n")
		line = ""
	}
	line = fmt.Sprintf("%-*s", usageColumn-1, line)
	// A default is kept in one piece.
	for word := range strings.SplitSeq(strings.ReplaceAll(description, "(default: ", "(default:\x00"), " ") {
		if len(line)+1+len(word) >= helpColumns {
			text.WriteString(line + "\n")
			line = strings.Repeat(" ", usageColumn-1)
		}
		line += " " + strings.ReplaceAll(word, "\x00", " ")
	}
	return text.String() + line + "\n"
}
