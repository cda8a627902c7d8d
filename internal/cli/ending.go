package cli

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

const (
	exitOK          = 0
	exitRowsFailed  = 1
	exitNeedsFixing = 2
	exitTryLater    = 75
	exitHungUp      = 129
	exitInterrupted = 130
	exitTerminated  = 143
)

// ending is the one place where an error becomes an exit code and words.
func (in *invocation) ending(err error) progress.Ending {
	ending := progress.Ending{Summary: in.summary}
	var stop *runner.StopError
	switch {
	case err == nil && in.job.Endpoints != nil && in.command.scope == inCancel:
		ending.Kept, ending.Next = "Every finished answer is kept.", []string{"To send the rest, run the job's command again."}
	case err == nil:
	case isClosedPipe(err):
		ending.Kept = "Stopped, since the reader of standard output has closed it."
	case errors.As(err, &stop):
		ending.ExitCode, ending.Error = in.exitCode(stop.Reason), stop.Error()
		ending.Stopped, ending.RetryAt = stop.Reason, stop.RetryAt
		if in.command.scope&(inRun|inEmbed) != 0 && !in.dryRun {
			ending.Kept, ending.Next = kept(stop.Reason, in.summary), in.nextSteps(stop)
		} else if in.command.scope&(inMerge|inCancel|inPrune) != 0 && stop.Reason != runner.ErrInvalidJob {
			ending.Kept, ending.Next = "Every stored answer is kept.", in.nextSteps(stop)
		}
	default:
		ending.ExitCode, ending.Error, ending.Stopped = exitNeedsFixing, err.Error(), runner.ErrInvalidJob
		ending.Next = []string{in.usageAdvice()}
	}
	return ending
}

func (in *invocation) exitCode(reason runner.Reason) int {
	switch {
	case reason == runner.ErrRowsFailed:
		return exitRowsFailed
	case reason == runner.ErrInterrupted && in.signal == syscall.SIGTERM:
		return exitTerminated
	case reason == runner.ErrInterrupted && in.signal == syscall.SIGHUP:
		return exitHungUp
	case reason == runner.ErrInterrupted:
		return exitInterrupted
	case reason.Temporary():
		return exitTryLater
	default:
		return exitNeedsFixing
	}
}

func (in *invocation) usageAdvice() string {
	switch {
	case in.command == nil:
		return "See batchllm --help."
	case in.command.scope&(inRun|inEmbed) != 0:
		return "Nothing was sent. See batchllm " + in.command.name + " --help."
	default:
		return "See batchllm " + in.command.name + " --help."
	}
}

// kept says what is safe after a job that did not end well.
func kept(reason runner.Reason, summary runner.Summary) string {
	done := summary.Items - summary.Missing
	switch {
	case reason == runner.ErrRowsFailed && summary.Output != "":
		return "Every row has its line in " + summary.Output + "."
	case reason == runner.ErrRowsFailed:
		return "Every row has its line."
	case summary.Items == 0 && reason == runner.ErrInterrupted:
		return "Every stored answer is kept."
	case summary.Items == 0 && summary.Requests == 0:
		return "Nothing was sent."
	case !summary.Resumable:
		return "A job with -o - stores nothing, so another run pays for every row. With -o FILE it would resume."
	case reason == runner.ErrStorage:
		return "Every stored answer is kept. Any that the disk did not take will be bought again."
	case done > 0 && summary.Output != "":
		return fmt.Sprintf("Every answer is kept; %s has %s of %s.", summary.Output, human.Count(done), human.Plural(summary.Items, "line"))
	case summary.Answered == 0 && summary.Stored == 0:
		return "No answer has arrived yet, so none is lost."
	default:
		return "Every answer is kept."
	}
}

// The advice never repeats the command, which may hold a header's value.
const again = "run the same command again"

var remedies = map[runner.Reason]string{
	runner.ErrInvalidInput: "When that is fixed, run it again.",
	runner.ErrOutputExists: "Move it away, or add --overwrite to replace it.",
	runner.ErrStorage:      "When the output has room and can be written to, " + again + ".",
	runner.ErrNoCredit:     "Add credit or raise the account's limit, then " + again + ".",
	runner.ErrUnknownModel: "Check the address, and that the server has the model; --model NAME chooses another.",
	runner.ErrUnreachable:  "Check the address, and that the server is up. To wait for it, add --max-wait 10m.",
	runner.ErrAllFailing:   "Add --dry-run to see the first request. When the cause is fixed, " + again + ".",
	runner.ErrMaxCost:      "To continue, " + again + " with a higher --max-cost.",
	runner.ErrInterrupted:  "To continue, " + again + ".",
	runner.ErrDeadline:     "To continue, " + again + ", with a later --deadline if it names a date.",
}

// nextSteps says what to type.
func (in *invocation) nextSteps(stop *runner.StopError) []string {
	out := shellWord(in.job.Output.Path)
	switch reason := stop.Reason; {
	case reason == runner.ErrRowsFailed:
		return redoSteps(in.summary)
	case reason == runner.ErrUnauthorized:
		return append(slices.Clone(in.keyAdvice), "With the right key, "+again+".")
	case reason == runner.ErrLocked:
		return []string{"Wait for it to end. To see how it stands: batchllm status " + out}
	case reason == runner.ErrPending:
		return []string{"To collect the answers, " + again + " later.", "To give up the rest: batchllm cancel " + out}
	case reason.Temporary() && !stop.RetryAt.IsZero():
		return []string{"To continue, " + again + " after " + progress.Moment(stop.RetryAt) + "."}
	case remedies[reason] != "":
		return []string{remedies[reason]}
	case reason.Temporary():
		return []string{"To continue, " + again + " later."}
	default:
		return []string{"See batchllm " + in.command.name + " --help."}
	}
}

func redoSteps(summary runner.Summary) []string {
	var steps []string
	var billed int
	for _, cause := range summary.Causes {
		billed += cause.Billed
	}
	switch {
	case !summary.Resumable:
		steps = append(steps, "With -o FILE, a second run would send only the rows that failed.")
	case summary.Errors > billed:
		steps = append(steps, "To retry the errors, fix any bad rows and "+again+".")
	}
	if summary.Resumable && billed > 0 {
		steps = append(steps, "To buy the refused, empty or invalid answers again, add --redo failed.")
	}
	if summary.Resumable && summary.Truncated > 0 {
		steps = append(steps, "To finish the truncated rows, raise --max-tokens and add --keep-answers max-tokens.")
	}
	return append(steps, "To accept some bad rows, add --max-errors N or --max-errors P%.")
}
