package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/batchllm/batchllm/runner"
)

const (
	// echoWindow is how soon a signal is the same one again: timeout(1) signals both its child and its group.
	echoWindow = 25 * time.Millisecond
	// exitGrace is how long a cancelled job has to tidy up. One that is stuck on a pipe is
	// left behind, which loses nothing: its answers are in the journal.
	exitGrace = time.Second
)

// A task is a call of the runner.
type task func(context.Context, runner.Job) (runner.Summary, error)

// supervise runs a task under the display.
func (in *invocation) supervise(ctx context.Context, do task) error {
	in.startDisplay()
	return in.untilSignal(ctx, do)
}

// untilSignal runs a task, and stops it on SIGINT, SIGTERM or SIGHUP.
func (in *invocation) untilSignal(ctx context.Context, do task) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	return in.watch(ctx, do, signals)
}

// watch drains the task on the first signal and cancels it on the second.
// A task that has sent nothing yet has nothing to drain, so the first cancels it.
func (in *invocation) watch(ctx context.Context, do task, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	drain := make(chan struct{})
	var opened atomic.Bool
	job := in.job
	job.Drain = drain
	if in.display != nil {
		job.Observer = func(event runner.Event) {
			if _, ok := event.(runner.Opening); ok {
				opened.Store(true)
			}
			in.display.Observe(event)
		}
	}

	type outcome struct {
		summary runner.Summary
		err     error
	}
	done := make(chan outcome, 1)
	go func() {
		summary, err := do(ctx, job)
		done <- outcome{summary, err}
	}()

	var giveUp <-chan time.Time
	for {
		select {
		case result := <-done:
			in.summary = result.summary
			return result.err
		case <-giveUp:
			return &runner.StopError{Reason: runner.ErrInterrupted, Err: errors.New("interrupted")}
		case received := <-signals:
			if in.signal != nil && received == syscall.SIGHUP {
				continue // a closing terminal sends several, and none means that someone is waiting
			}
			if in.signal == nil {
				in.signal = received
				close(drain)
				if opened.Load() {
					in.announceDrain(signals)
					continue
				}
			}
			if cancel(); giveUp == nil {
				giveUp = time.After(exitGrace)
			}
		}
	}
}

func (in *invocation) announceDrain(signals <-chan os.Signal) {
	time.Sleep(echoWindow)
	select {
	case <-signals:
	default:
	}
	in.display.Observe(runner.Notice{
		At: time.Now(), Level: runner.Info, Topic: "signal",
		Message: "Stopping: waiting for the requests in flight. Interrupt again to leave at once.",
	})
}
