package runner

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// haltRetest is how often a pool tests a member that has refused its key or model.
	haltRetest = time.Minute
	// unstatedReset is the wait for a daily quota that does not say when it resets.
	unstatedReset = 24 * time.Hour
)

// serviceWorks notes a reply that shows the endpoint to be up, even if it refuses the row.
func (s *scheduler) serviceWorks(now time.Time, a *attempt) {
	e := a.lane.endpoint
	since, wasDown := e.breaker.Open()
	e.breaker.Succeeded(a.ticket)
	if _, down := e.breaker.Open(); down {
		return
	}
	if wasDown {
		s.notify(Info, "outage", "%s is back after %s.", e.address, human.Duration(now.Sub(since)))
	}
	if halt := a.lane.halt; halt != nil && a.began.After(halt.since) {
		a.lane.halt = nil
		s.notify(Info, "endpoint", "%s is answering again.", e.address)
	}
	e.hasAnswered, e.failingSince, s.troubleSince = true, time.Time{}, time.Time{}
}

// serviceFails tells the breaker of a failure, unless that may well be the row's own.
func (s *scheduler) serviceFails(now time.Time, a *attempt) {
	e, p, trouble := a.lane.endpoint, a.pack, a.reply.Trouble
	if e.failingSince.IsZero() {
		e.failingSince = now
	}
	e.lastFailure, e.lastTrouble = a.reply.Failure, trouble
	away := trouble == provider.Unreachable || trouble == provider.Loading
	if away {
		s.troubled(now)
	}
	_, wasDown := e.breaker.Open()
	if !away && (p.suspect || trouble == provider.OutOfFiles || p.failures > 0 && trouble != provider.Unavailable) {
		e.breaker.Dismiss(now, a.ticket)
	} else {
		e.breaker.Failed(now, a.ticket, a.reply.RetryAfter)
	}
	if _, down := e.breaker.Open(); down && !s.onlySuspectsLeft(e) {
		if s.troubled(now); !wasDown {
			s.notify(Warning, "outage", "%s is not answering (%s). Its rows wait, and spend no attempts, while single probes test it.", e.address, describe(e.lastFailure))
		}
	}
}

// excused reports whether a pack's last failure was not its own.
func (s *scheduler) excused(p *pack) bool {
	switch p.trouble {
	case provider.Unreachable, provider.Loading, provider.OutOfFiles:
		return true
	default:
		return p.lane.endpoint.breaker.Excuses(p.ticket) && !s.onlySuspectsLeft(p.lane.endpoint)
	}
}

// onlySuspectsLeft reports that all that is left is a few rows that draw plain 500s or time out. With no other
// row to test the service, they cannot be told from an outage, and are left to spend their attempts.
func (s *scheduler) onlySuspectsLeft(e *endpoint) bool {
	if e.lastFailure == nil || s.left() >= alikeToStop {
		return false
	}
	// In a pool, the rows of a member that is down go to the others.
	for _, other := range s.endpoints {
		if _, down := other.breaker.Open(); !down && other != e {
			return false
		}
	}
	return mayBeTheRows(e.lastFailure)
}

func mayBeTheRows(failure *record.Failure) bool {
	return failure.HTTPStatus == http.StatusInternalServerError || failure.Kind == record.Timeout
}

// rememberSuspects stores the failures that a supposed outage excused. If the rows themselves are
// the cause, they then spend their attempts in the next run, which would otherwise end like this one.
func (s *scheduler) rememberSuspects() error {
	waiting := slices.Clone([]*pack(s.delayed))
	for _, q := range s.queues {
		waiting = append(waiting, q.ready...)
	}
	var records journal.Records
	for _, p := range waiting {
		if p.failure == nil || p.lane == nil || !mayBeTheRows(p.failure) {
			continue
		}
		for _, it := range p.items {
			records.Answer(&it.Item, p.lane.endpoint.origin, new(failedAnswer(p.failure, nil, record.Live, it.attempts)), true)
		}
	}
	_, err := s.state.Append(&records)
	return err
}

func (s *scheduler) troubled(now time.Time) {
	if s.troubleSince.IsZero() {
		s.troubleSince = now
	}
}

func describe(failure *record.Failure) string {
	if failure.HTTPStatus == 0 {
		return failure.Message
	}
	return fmt.Sprintf("HTTP %d: %s", failure.HTTPStatus, failure.Message)
}

// stopFor turns a refusal that every request would draw into the job's ending.
func stopFor(now time.Time, e *endpoint, reply *provider.Reply) *StopError {
	stop := &StopError{Endpoint: e.address}
	var what string
	switch reply.Failure.Kind {
	case record.DailyQuota:
		stop.Reason, stop.RetryAt, what = ErrDailyQuota, now.Add(cmp.Or(reply.RetryAfter, unstatedReset)), "has no quota left for today"
	case record.NoCredit:
		stop.Reason, what = ErrNoCredit, "wants credit or a higher spending limit"
	case record.UnknownModel:
		stop.Reason, what = ErrUnknownModel, "does not know the model or the path"
	case record.Unauthorized:
		stop.Reason, what = ErrUnauthorized, "refused the key"
	default:
		stop.Reason, what = ErrAllFailing, "refused the request"
	}
	stop.Err = fmt.Errorf("%s %s (%s)", e.address, what, describe(reply.Failure))
	return stop
}

func (s *scheduler) haltLane(now time.Time, a *attempt) {
	l, stop := a.lane, stopFor(now, a.lane.endpoint, &a.reply)
	if s.troubled(now); l.halt == nil && (len(s.lanes) > 1 || stop.Reason == ErrDailyQuota) {
		s.notify(Warning, "endpoint", "No more goes to %s for now: %s", l.model, sentence(stop.Error()))
	}
	l.halt = &halt{stop: stop, since: now, until: cmp.Or(stop.RetryAt, now.Add(haltRetest))}
}
