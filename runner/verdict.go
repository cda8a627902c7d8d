package runner

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
	// timeoutRetries is low because a request that timed out was probably billed.
	timeoutRetries = 2
	// A pack that has failed so often is halved, in case one of its texts is the cause.
	triesBeforeHalving = 2
)

// judge acts on an attempt that has ended.
func (s *scheduler) judge(a *attempt) {
	now, l, p := time.Now(), a.lane, a.pack
	s.inFlight--
	l.endpoint.inFlight--
	l.inFlight--
	s.release(a.room)
	s.budget.settle(a.reserved, a.spentUSD)
	l.throttle.Settle(now, a.permit, throttle.Outcome{Ending: a.ending(), Usage: a.reply.Usage, Readings: a.reply.Readings, RetryAfter: a.reply.RetryAfter})
	l.count(a)
	if p.prefix.ID != 0 {
		s.learnWarmth(now, a)
	}
	if a.fault != nil || a.abandoned {
		l.endpoint.breaker.Dismiss(now, a.ticket)
		s.halt(asStop(a.fault))
		s.requeue(p)
		return
	}
	switch a.reply.Verdict {
	case provider.Answered:
		s.answered(now, a)
	case provider.Throttled:
		s.throttled(now, a)
	case provider.Retry:
		s.failed(now, a)
	case provider.FailRow:
		s.refused(now, a)
	case provider.Stop:
		l.endpoint.breaker.Dismiss(now, a.ticket)
		s.haltLane(now, a)
		s.requeue(p)
	}
}

func (a *attempt) ending() throttle.Ending {
	switch reply := &a.reply; {
	case a.abandoned || reply.Trouble == provider.OutOfFiles:
		return throttle.Abandoned
	case reply.Verdict == provider.Answered:
		return throttle.Answered
	case reply.Verdict == provider.Throttled:
		return throttle.Throttled
	case reply.Trouble == provider.Unavailable:
		return throttle.Overloaded
	case reply.Failure.Kind == record.Timeout:
		return throttle.TimedOut
	default:
		return throttle.Failed
	}
}

func (s *scheduler) requeue(p *pack) { p.queue.ready = append(p.queue.ready, p.queue.hold(p)) }

func (s *scheduler) learnWarmth(now time.Time, a *attempt) {
	id, prefixes := a.pack.prefix.ID, a.lane.prefixes
	if !prefixes[id].warm {
		a.pack.queue.unpark()
		delete(prefixes, id)
	}
	if a.reply.Verdict == provider.Answered {
		prefixes[id] = warmth{true, now}
	}
}

func (s *scheduler) answered(now time.Time, a *attempt) {
	s.serviceWorks(now, a)
	a.lane.accept(a.pack.size)
	q := a.pack.queue
	for at, it := range a.pack.items {
		answer, receipt := &a.reply.Answers[at], a.receipts[at]
		it.attempts++
		if receipt.interim {
			it.correct(answer)
			s.requeue((&pack{queue: q, prefix: a.pack.prefix}).part([]*item{it}))
		} else {
			q.out--
			q.note(it, answer.Error)
		}
		s.settle(it.slot, receipt.at, answer, receipt.interim)
	}
}

// throttled puts a pack back, first in line. But one that draws 429s for longer than any per-minute
// limit can explain may be their cause: it fails if it is over a whole limit, and else lets the others by.
func (s *scheduler) throttled(now time.Time, a *attempt) {
	l, p := a.lane, a.pack
	s.logThrottle(a)
	if !p.wasThrottled() {
		p.failure, p.due = a.reply.Failure, now.Add(longestPacing)
	}
	stuck := !now.Before(p.due)
	if stuck && slices.ContainsFunc(a.reply.Readings, a.exceeds) {
		failure := *a.reply.Failure
		failure.Kind, failure.Message = record.TooLong, "the request is larger than the provider's whole limit on tokens: "+failure.Message
		p.failure, a.reply.Failure, a.reply.Oversized = nil, &failure, true
		s.refused(now, a)
		return
	}
	l.endpoint.breaker.Dismiss(now, a.ticket)
	l.endpoint.hasAnswered = true
	if s.troubled(now); stuck && !p.queue.empty() {
		s.setAside(now, p.queue.hold(p))
	} else {
		s.requeue(p)
	}
}

// setAside delays a held pack. Since each 429 pauses the lane, it stays aside while there are rows to read.
func (s *scheduler) setAside(now time.Time, p *pack) {
	p.due = now.Add(longestPacing)
	heap.Push(&s.delayed, p)
}

func (p *pack) wasThrottled() bool { return p.failure != nil && p.failure.Kind == record.RateLimited }

// exceeds goes only by a limit that the provider states. One inferred from the 429s themselves would prove nothing.
func (a *attempt) exceeds(stated throttle.Reading) bool {
	var asked int
	switch stated.Dimension {
	case planner.InputTokens:
		asked = a.demand.InputTokens
	case planner.Tokens:
		asked = a.demand.InputTokens + a.demand.MaxTokens
	}
	return stated.Limit > 0 && float64(asked) > stated.Limit
}

// refused fails a row that the server will never take, or halves a pack until that row stands alone.
func (s *scheduler) refused(now time.Time, a *attempt) {
	s.serviceWorks(now, a)
	p := a.pack.queue.hold(a.pack)
	if a.reply.Failure.Kind == record.BadReply {
		// Such replies are paid for, so a server that has turned to sending only them must stop the job.
		p.queue.proven = false
	}
	if len(p.items) > 1 {
		a.lane.refuse(p.size, &a.reply)
		p.refused = cmp.Or(p.refused, p.size)
		p.halve()
		return
	}
	a.lane.acquit(p.refused)
	p.items[0].attempts++
	s.giveUp(p, a.lane, a.reply.Failure)
}

// giveUp ends a held pack with a failure.
func (s *scheduler) giveUp(p *pack, l *lane, failure *record.Failure) {
	p.queue.held -= p.footprint()
	for _, it := range p.items {
		p.queue.note(it, failure)
	}
	s.halt(asStop(s.fail(l, p.items, record.Live, failure)))
}

// failed delays a pack after an error that another attempt may not meet.
func (s *scheduler) failed(now time.Time, a *attempt) {
	p, reply := a.pack, &a.reply
	if reply.Trouble == provider.OutOfFiles {
		s.outOfFiles()
	}
	s.serviceFails(now, a)
	delay := s.job.Retries.Backoff.Delay(p.failures, reply.RetryAfter)
	if p.spent(s.job.Retries.max(), reply.Failure) {
		// No retry is due: wait only for the breaker, which may yet excuse the attempt.
		delay = s.job.Retries.Backoff.Ceiling(0)
	} else {
		s.logRetry(a, delay)
	}
	p.failures++
	p.due, p.lane, p.ticket, p.failure, p.trouble = now.Add(delay), a.lane, a.ticket, reply.Failure, reply.Trouble
	heap.Push(&s.delayed, p.queue.hold(p))
}

// spent reports whether one more such failure leaves a pack no retry.
func (p *pack) spent(retries int, failure *record.Failure) bool {
	return p.tries >= retries || failure.Kind == record.Timeout && p.timeouts >= timeoutRetries
}

// releaseDue charges each pack whose delay is over for its attempt, unless the service was at fault.
func (s *scheduler) releaseDue(now time.Time) {
	for len(s.delayed) > 0 && !s.delayed[0].due.After(now) {
		p := heap.Pop(&s.delayed).(*pack)
		if q := p.queue; p.wasThrottled() && q.allowance != 0 && q.held < mostHeld {
			s.setAside(now, p)
			continue
		}
		if p.wasThrottled() || s.excused(p) {
			p.failures = min(p.failures, p.tries+1)
			p.queue.ready = append(p.queue.ready, p)
			continue
		}
		p.suspect = p.suspect || p.lane.endpoint.breaker.UpAfter(p.ticket)
		spent := p.spent(s.job.Retries.max(), p.failure)
		if p.tries++; p.failure.Kind == record.Timeout {
			p.timeouts++
		}
		for _, it := range p.items {
			it.attempts++
		}
		switch {
		case len(p.items) > 1 && (spent || p.tries >= triesBeforeHalving):
			p.tries, p.failures, p.timeouts = p.tries-1, p.tries-1, 0
			p.halve()
		case spent:
			s.giveUp(p, p.lane, p.failure)
		default:
			p.queue.ready = append(p.queue.ready, p)
		}
	}
}
