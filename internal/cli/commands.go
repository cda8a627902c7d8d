package cli

import (
	"context"
	"fmt"
	"slices"
)

// A scope is a set of commands.
type scope uint16

const (
	inRun scope = 1 << iota
	inEmbed
	inPlan
	inStatus
	inReport
	inMerge
	inCancel
	inPrune

	inChat      = inRun | inPlan
	inEmbedding = inEmbed | inPlan
	inJobs      = inRun | inEmbed | inPlan
)

type command struct {
	name, arguments, purpose string
	scope                    scope
	// about opens the command's help.
	about  string
	action func(in *invocation, ctx context.Context, args []string) error
}

func commands() []*command {
	return []*command{
		{"run", "INPUT -o OUT", "answer every row", inRun, aboutRun, (*invocation).run},
		{"embed", "INPUT -o OUT", "embed every row", inEmbed, aboutEmbed, (*invocation).run},
		{"plan", "[INPUT]", "rate, concurrency, time and cost; sends nothing", inPlan, aboutPlan, (*invocation).plan},
		{"status", "OUT", "how a running or ended job stands", inStatus, aboutStatus, (*invocation).status},
		{"report", "OUT", "one self-contained HTML page about the job", inReport, aboutReport, (*invocation).report},
		{"merge", "SHARD... -o OUT", "join the outputs of shards", inMerge, aboutMerge, (*invocation).merge},
		{"cancel", "OUT", "cancel the job's open provider batches", inCancel, aboutCancel, (*invocation).cancel},
		{"prune", "OUT", "drop stored answers that the job no longer uses", inPrune, aboutPrune, (*invocation).prune},
		{"completion", "bash|zsh", "print a script that completes commands and flags", 0, aboutCompletion, (*invocation).completion},
	}
}

func commandNamed(name string) *command {
	all := commands()
	if i := slices.IndexFunc(all, func(c *command) bool { return c.name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func commandNames(within scope) []string {
	var names []string
	for _, c := range commands() {
		if within == 0 || c.scope&within != 0 {
			names = append(names, c.name)
		}
	}
	return names
}

// options lists the command's flags, in the order of its help.
func (c *command) options() []*option {
	var own []*option
	for _, o := range allOptions {
		if o.scope&c.scope != 0 {
			own = append(own, o)
		}
	}
	return own
}

// only returns the command's one argument. A surplus is not echoed: it may be the rest of an unquoted header.
func (c *command) only(args []string, what string) (string, error) {
	switch {
	case len(args) == 0 || args[0] == "":
		return "", fmt.Errorf("%s is missing: batchllm %s %s", what, c.name, c.arguments)
	case len(args) > 1:
		return "", fmt.Errorf("%s takes one %s, and got %d arguments; type batchllm %[1]s %[4]s, with quotes around any value that holds spaces",
			c.name, what, len(args), c.arguments)
	}
	return args[0], nil
}
