package runner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// alikeToStop is how many rows must fail alike, with none answered, to show that the fault is the job's.
	alikeToStop = 20
	// An endpoint that has never answered gets this long, if it cannot be reached or if it only fails.
	unreachablePatience = 3 * time.Second
	failingPatience     = 15 * time.Second
	// longestPacing is more than any per-minute limit can ask a request to wait.
	longestPacing = 2 * time.Minute
	// Once time is up, requests in flight get at least leastGrace, or blindGrace if no answer has shown how long one takes.
	leastGrace, blindGrace = 10 * time.Second, time.Minute
)

// note counts an item's ending toward the sign that the job's own settings are at fault. An item
// that failed in an earlier run does not count, so that a bad stretch of rows cannot block a job for good.
func (g *group) note(it *item, failure *record.Failure) {
	switch {
	case failure == nil:
		g.proven, g.alike = true, 0
	case has(it.slot, markFailed):
	case g.lastFailure != nil && failure.Kind == g.lastFailure.Kind && failure.HTTPStatus == g.lastFailure.HTTPStatus:
		g.alike++
	default:
		g.alike, g.lastFailure = 1, failure
	}
}

// allFailing holds a queue back until its answers in flight, which come slower than failures, are in.
func (g *group) allFailing() bool { return !g.proven && g.alike >= alikeToStop }

// hopeless returns why no queue with work left can make progress, if none can.
func (s *scheduler) hopeless(now time.Time) (stop *StopError) {
	if deadline := s.job.Deadline; !deadline.IsZero() && !s.job.BatchAPI && !now.Before(deadline) {
		return s.timeIsUp(now, stopf(ErrDeadline, "the deadline, %s, has passed", deadline.Local().Format(time.DateTime)))
	}
	for _, q := range s.queues {
		if q.empty() && q.out+q.held == 0 {
			continue
		}
		if q.allFailing() && q.out == 0 {
			stop = cmp.Or(stop, stopf(ErrAllFailing, "%s for %s failed alike, with no good answer among them (%s)", human.Plural(q.alike, s.noun()), q.model, describe(q.lastFailure)))
			continue
		}
		for _, l := range q.lanes {
			broken := s.broken(now, l)
			if broken == nil {
				return nil
			}
			stop = cmp.Or(stop, broken)
		}
	}
	return stop
}

// broken returns why waiting will not mend a lane, if it will not.
func (s *scheduler) broken(now time.Time, l *lane) *StopError {
	if l.halt != nil && l.halt.stop.Reason != ErrDailyQuota {
		return l.halt.stop
	}
	e := l.endpoint
	if e.hasAnswered || e.failingSince.IsZero() || s.job.Retries.MaxWait > 0 || e.lastTrouble == provider.Loading {
		return nil
	}
	_, down := e.breaker.Open()
	failing := now.Sub(e.failingSince)
	if e.lastTrouble == provider.Unreachable && failing >= unreachablePatience ||
		down && failing >= failingPatience && e.inFlight == 0 && !s.onlySuspectsLeft(e) {
		return e.unreachable(e.lastFailure)
	}
	return nil
}

func (e *endpoint) unreachable(failure *record.Failure) *StopError {
	return &StopError{Reason: ErrUnreachable, Endpoint: e.address, Err: fmt.Errorf("%s has never answered (%s)", e.address, describe(failure))}
}

func (r *run) maxWait() time.Duration { return cmp.Or(r.job.Retries.MaxWait, DefaultMaxWait) }

// outOfPatience returns why the job should leave and come back later, if it should.
func (s *scheduler) outOfPatience(now time.Time) *StopError {
	maxWait, resumes := s.maxWait(), now
	if s.inFlight == 0 && s.wait.until.After(now) {
		resumes = s.wait.until
	}
	since := s.troubleSince
	if since.IsZero() && resumes.Sub(now) > longestPacing {
		since = now
	}
	if since.IsZero() || resumes.Sub(since) < maxWait {
		return nil
	}
	if err := s.rememberSuspects(); err != nil {
		return asStop(err)
	}
	var daily *StopError
	for _, l := range s.lanes {
		if l.halt != nil && l.halt.stop.Reason == ErrDailyQuota && (daily == nil || l.halt.until.Before(daily.RetryAt)) {
			daily = l.halt.stop
		}
	}
	if daily != nil {
		return daily
	}
	cause := "the provider keeps answering 429"
	for _, e := range s.endpoints {
		if !e.failingSince.IsZero() {
			cause = fmt.Sprintf("%s keeps failing with %s", e.address, describe(e.lastFailure))
		}
	}
	stop := stopf(ErrMaxWait, "no answer within --max-wait %s: %s", human.Duration(maxWait), cause)
	if resumes.Sub(now) >= maxWait {
		stop = stopf(ErrMaxWait, "the job would have to wait %s for %s, which is longer than --max-wait %s", human.Duration(resumes.Sub(now)), s.wait.reason, human.Duration(maxWait))
	}
	if resumes.After(now) {
		stop.RetryAt = resumes
	}
	return s.timeIsUp(now, stop)
}

// timeIsUp gives the requests in flight, which are paid for, time to end, but does not wait for any that hang.
func (s *scheduler) timeIsUp(now time.Time, stop *StopError) *StopError {
	var slowest float64
	for _, l := range s.lanes {
		slowest = max(slowest, l.report.Measured.SlowestSeconds)
	}
	s.abandonAt = now.Add(max(leastGrace, cmp.Or(planner.Seconds(2*slowest), blindGrace)))
	return stop
}
