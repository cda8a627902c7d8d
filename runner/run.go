// Package runner runs a file of prompts or texts against LLM APIs as fast as their limits allow,
// and gives back one result for each row, in order.
//
// [Run] checks the whole input before it sends anything, and stores each answer as it arrives, so
// the same job again sends only what is missing. It reads no environment variables but the usual
// proxy ones, and prints nothing. [Survey] is its dry run; [Inspect], [Prune], [Cancel] and
// [Merge] work on the state that runs leave behind.
package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/batchllm/batchllm/internal/compose"
	"github.com/batchllm/batchllm/internal/schema"
	"github.com/batchllm/batchllm/internal/spool"
	"github.com/batchllm/batchllm/runner/provider"
)

// A run is one call of Run, Survey or Cancel. It belongs to the calling goroutine: workers and
// the sink use only the journal, the spool, and what never changes after the check.
type run struct {
	job       *Job
	started   time.Time
	endpoints []*endpoint
	catalog   catalog
	schema    *schema.Schema

	state   *state
	answers *answers
	budget  budget

	composer     *compose.Composer
	defaultModel func() (string, error)
	prefixes     *provider.Prefixes
	spool        *spool.Spool
	groups       []*group
	lanes        []*lane
	opening      Opening

	tally tally
	// settled nudges the sink, and faults carries its or the disk's failure back.
	settled chan struct{}
	faults  chan *StopError
}

// Run answers every row of a job. The Summary is meaningful even when there is an error,
// which is always a [*StopError].
func Run(ctx context.Context, job Job) (Summary, error) {
	r, err := newRun(&job)
	if err != nil {
		return Summary{}.endedBy(err)
	}
	defer r.close()
	out, err := r.prepare(ctx)
	if err != nil {
		return Summary{}.endedBy(err)
	}
	return r.conclude(out, r.execute(ctx, out))
}

func newRun(job *Job) (*run, error) {
	r := &run{job: job, started: time.Now(), settled: make(chan struct{}, 1), faults: make(chan *StopError, 1)}
	err := job.validate()
	if err == nil && job.Rows.Schema != nil {
		job.Rows.Schema = schema.Unwrap(job.Rows.Schema)
		r.schema, err = schema.Compile(job.Rows.Schema)
	}
	if err == nil {
		r.catalog, err = newCatalog(job.Money)
	}
	if err == nil {
		r.endpoints, err = newEndpoints(job)
	}
	return r, because(ErrInvalidJob, err)
}

// prepare does all that comes before the first request, and ends by storing the run's start.
func (r *run) prepare(ctx context.Context) (*output, error) {
	out, err := newOutput(r.job)
	if err != nil {
		return nil, err
	}
	input, err := r.openInput()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if r.state, err = openState(r.job.Output.Path); err != nil {
		return nil, err
	}
	if err := r.state.suits(r.job); err != nil {
		return nil, err
	}
	if r.spool, err = spool.Create(r.state.path(spoolName)); err != nil {
		return nil, because(ErrStorage, err)
	}
	intake, err := r.check(ctx, input, out.needsColumns(input), nil)
	if err != nil {
		return nil, err
	}
	if err := out.create(r.state, r.opening.Trial, intake.columns); err != nil {
		return nil, err
	}
	if err := r.begin(intake); err != nil {
		out.discard()
		return nil, err
	}
	r.observe(r.opening)
	for _, notice := range r.announcements(intake) {
		r.observe(notice)
	}
	return out, nil
}

// execute sends what is missing while the sink writes what is there. It returns why it stopped short, if it did.
func (r *run) execute(ctx context.Context, out *output) error {
	r.state.layBallast(r.left())
	defer r.state.dropBallast()
	var background errgroup.Group
	sent := make(chan struct{})
	background.Go(func() error { return r.reportFault(r.deliver(out, sent)) })
	background.Go(func() error { return r.reportFault(r.state.syncUntil(sent)) })

	err := r.sendBatches(ctx)
	if err == nil {
		err = r.sendLive(ctx, everything)
	}
	close(sent)
	if fault := background.Wait(); fault != nil {
		return fault
	}
	return err
}

// reportFault asks the sender to stop because of a failure on another goroutine.
func (r *run) reportFault(err error) error {
	if err != nil {
		select {
		case r.faults <- asStop(err):
		default:
		}
	}
	return err
}

// interruption returns why nothing more should be sent, as told from outside, or nil.
func (r *run) interruption(ctx context.Context) *StopError {
	select {
	case fault := <-r.faults:
		return fault
	default:
		return r.job.interruption(ctx)
	}
}

func (j *Job) interruption(ctx context.Context) *StopError {
	select {
	case <-ctx.Done():
		return &StopError{Reason: ErrInterrupted, Err: fmt.Errorf("interrupted: %w", ctx.Err())}
	case <-j.Drain:
		return &StopError{Reason: ErrInterrupted, Err: errors.New("interrupted")}
	default:
		return nil
	}
}

func (r *run) close() {
	for _, endpoint := range r.endpoints {
		endpoint.close()
	}
	if r.spool != nil {
		r.spool.Close()
	}
	if r.state != nil {
		r.state.close()
	}
}

func (r *run) observe(event Event) {
	if r.job.Observer != nil {
		r.job.Observer(event)
	}
}

func (r *run) notify(level Level, topic, format string, args ...any) {
	if r.job.Observer != nil {
		r.job.Observer(newNotice(level, topic, fmt.Sprintf(format, args...)))
	}
}

func newNotice(level Level, topic, message string) Notice {
	return Notice{At: time.Now(), Level: level, Topic: topic, Message: message}
}
