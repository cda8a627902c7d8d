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
	exitInterrupted = 130
	exitTerminated  = 143
)

// ending is the one place where an error becomes an exit code and words.
func (in *invocation) ending(err error) progress.Ending {
	ending := progress.Ending{Summary: in.summary}
	var stop *runner.StopError
	switch {
	case err == nil:
	case isClosedPipe(err):
		ending.Kept = "Stopped, since the reader of standard output has closed it."
	case errors.As(err, &stop):
		ending.ExitCode, ending.Error = in.exitCode(stop.Reason), stop.Error()
		ending.Stopped, ending.RetryAt = stop.Reason, stop.RetryAt
		if in.command.scope&(inRun|inEmbed) != 0 && !in.dryRun {
			ending.Kept, ending.Next = kept(stop.Reason, in.summary), in.nextSteps(stop)
		} else if in.command.scope&(inMerge|inCancel|inPrune) != 0 {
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
		return "See batchllm --help. To try it with no key: " + demoCommand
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
		return "A job with -o - stores nothing, so another run starts from the first row."
	case done > 0 && summary.Output != "":
		return fmt.Sprintf("Every answer is kept; %s has %s of %s.", summary.Output, human.Count(done), human.Plural(summary.Items, "line"))
	case summary.Answered == 0 && summary.Stored == 0:
		return "No answer has arrived yet, so none is lost."
	default:
		return "Every answer is kept."
	}
}

// nextSteps says what to type. It never repeats the command, which may hold a header's value.
func (in *invocation) nextSteps(stop *runner.StopError) []string {
	const again = "run the same command again"
	switch stop.Reason {
	case runner.ErrRowsFailed:
		return redoSteps(in.summary)
	case runner.ErrUnauthorized:
		return append(slices.Clone(in.keyAdvice), "Then "+again+".")
	case runner.ErrInvalidJob:
		return []string{"See batchllm " + in.command.name + " --help."}
	case runner.ErrLocked:
		return []string{"Wait for it to end. To see how it stands: batchllm status " + shellWord(in.job.Output.Path)}
	case runner.ErrPending:
		return []string{"To collect them later, " + again + ". To give them up: batchllm cancel " + shellWord(in.job.Output.Path)}
	case runner.ErrMaxCost:
		return []string{"To continue, " + again + " with a higher --max-cost."}
	case runner.ErrInterrupted, runner.ErrDeadline:
		return []string{"To continue, " + again + "."}
	case runner.ErrDailyQuota, runner.ErrMaxWait:
		if stop.RetryAt.IsZero() {
			return []string{"To continue, " + again + " later."}
		}
		return []string{"To continue, " + again + " after " + progress.Moment(stop.RetryAt) + "."}
	default:
		return []string{"When that is fixed, " + again + "."}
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
		steps = append(steps, "To retry the errors, fix any bad rows and run the same command again.")
	}
	if summary.Resumable && billed > 0 {
		steps = append(steps, "To buy the refused, empty or invalid answers again, add --redo failed.")
	}
	if summary.Resumable && summary.Truncated > 0 {
		steps = append(steps, "To finish the truncated rows, raise --max-tokens and add --keep-answers max-tokens.")
	}
	return append(steps, "To accept some bad rows, add --max-errors N or --max-errors P%.")
}
