package sweep

import (
	"math"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// receive is the provider's side of a rehearsal.
func (r *rehearsal) receive(a *attempt) {
	r.requests++
	r.dozing = false
	r.takeFromQueue()
	switch {
	case r.during(r.blackout) || r.lost > 0 && r.dice.chance(r.lost):
		return
	case r.during(r.outage):
		r.reply(a, throttle.Overloaded, nil)
		return
	case r.dice.chance(r.grudging):
		r.refused++
		r.reply(a, throttle.Throttled, nil)
		return
	case slices.ContainsFunc(a.rows, r.isPoisoned):
		r.account.Reject(r.now)
		r.reply(a, throttle.Failed, r.account.Status(r.now))
		return
	}

	refusal := r.account.Admit(r.now, a.Request)
	a.admittedAt, a.statuses = r.now, r.account.Status(r.now)
	switch {
	case refusal != nil && refusal.TooLarge():
		r.reply(a, throttle.Failed, a.statuses)
	case refusal != nil:
		r.refused++
		a.wait = refusal.Wait
		r.reply(a, throttle.Throttled, a.statuses)
	case r.dice.chance(r.flaky):
		r.end(a, throttle.Overloaded)
	case r.slots == 0 || r.busy < r.slots:
		r.work(a)
	case r.queue == 0 || len(r.waiting) < r.queue:
		r.waiting = append(r.waiting, a)
	case r.fullIs429:
		r.refused++
		r.end(a, throttle.Throttled)
	default:
		r.refused++
		r.end(a, throttle.Overloaded)
	}
}

func (r *rehearsal) during(outage simulator.Outage) bool {
	return r.now >= outage.Start && r.now < outage.Start+outage.Length
}

func (r *rehearsal) isPoisoned(row row) bool {
	return r.poisonedAbove > 0 && row.estimate > r.poisonedAbove
}

func (r *rehearsal) work(a *attempt) {
	r.busy++
	r.admitted = append(r.admitted, r.now)
	r.after(a.Latency, func() {
		r.busy--
		r.end(a, throttle.Answered)
		r.takeFromQueue()
	})
}

func (r *rehearsal) takeFromQueue() {
	for !r.dozing && len(r.waiting) > 0 && r.busy < r.slots {
		next := r.waiting[0]
		if r.waiting = r.waiting[1:]; next.place >= 0 {
			r.work(next)
		}
	}
}

func (r *rehearsal) end(a *attempt, ending throttle.Ending) {
	r.account.Finish(r.now, a.Request)
	r.reply(a, ending, a.statuses)
}

func (r *rehearsal) reply(a *attempt, ending throttle.Ending, statuses []quota.Status) {
	outcome := throttle.Outcome{Ending: ending}
	if ending == throttle.Answered {
		outcome.Usage = record.Usage{InputTokens: a.InputTokens, OutputTokens: a.OutputTokens}
	}
	switch {
	case r.headers == simulator.FullHeaders && !r.anthropic:
		outcome.RetryAfter = roundUp(a.wait, time.Millisecond)
	case r.headers != simulator.NoHeaders:
		outcome.RetryAfter = roundUp(a.wait, time.Second)
	}
	if r.headers <= simulator.RemainingOnly {
		for _, status := range statuses {
			outcome.Readings = append(outcome.Readings, r.reading(a, status))
		}
	}
	r.after(r.trip, func() { a.client.settle(a, outcome) })
}

func (r *rehearsal) reading(a *attempt, status quota.Status) throttle.Reading {
	reading := throttle.Reading{
		Dimension: status.Dimension, Window: status.Per, Remaining: math.Floor(status.Remaining + 1e-6),
		Limit: status.Limit, Reset: status.Reset.Round(time.Millisecond),
	}
	switch {
	case r.headers == simulator.RemainingOnly:
		reading.Limit, reading.Reset = throttle.Unknown, throttle.Unknown
	case r.anthropic:
		reading.Reset = max(0, (a.admittedAt+status.Reset).Truncate(time.Second)-r.now.Truncate(time.Second))
		if reading.ResetFromReply = true; status.Dimension != planner.Requests {
			reading.Remaining, reading.Rounding = math.Round(status.Remaining/1000)*1000, 1000
		}
	}
	return reading
}

func roundUp(d, step time.Duration) time.Duration { return (d + step - 1).Truncate(step) }
