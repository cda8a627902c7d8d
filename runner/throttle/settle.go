package throttle

import (
	"cmp"
	"slices"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

const (
	// mostGauges keeps a server that makes up names from costing time and memory.
	mostGauges = 16
	// A figure of boundless or more means that there is no limit.
	boundless = 1e15
	// A job of up to smallJob requests skips the ramp once headers vouch for it, or the ramp would be most of its time.
	smallJob = 300
)

// Settle ends a permit and learns from its outcome.
func (t *Throttle) Settle(now time.Time, permit *Permit, outcome Outcome) {
	t.advance(now)
	if outcome.Ending == Answered {
		t.writeOff(permit)
		t.answer(permit, outcome.Usage)
	}
	lost := permit.landed
	t.land(permit)

	switch outcome.Ending {
	case Abandoned:
		// It may have been sent, and nothing came back to say otherwise.
		return
	case Throttled:
		t.refund(permit)
	case Failed, Overloaded:
		t.ledger.amend(permit.entry, &tally{unreported: -1, failed: permit.estimate + permit.cap})
	}
	t.read(permit, &outcome)

	switch {
	case outcome.Ending == Throttled:
		t.throttled(permit, outcome.RetryAfter.Seconds())
	case lost: // later ones were answered, so the server was not full
	case outcome.Ending == Overloaded, outcome.Ending == TimedOut:
		t.crowd.turnAway(t.now, permit, t.profile.inFlight, outcome.Ending == TimedOut, t.crowd.searching && !t.trusted())
	}
}

func (t *Throttle) answer(permit *Permit, usage record.Usage) {
	latency, input, output := t.now-permit.sent, float64(usage.InputTokens), float64(usage.OutputTokens)
	if t.config.CacheReadsFree {
		input = max(0, input-float64(usage.CachedTokens))
	}
	if usage == (record.Usage{}) {
		t.ledger.record(t.now, &tally{delivered: t.profile.expectedOutput()})
	} else {
		t.ledger.amend(permit.entry, &tally{input: input, output: output, unreported: -1, unreportedIn: -permit.estimate})
		t.ledger.record(t.now, &tally{delivered: output})
	}
	t.tellCrowd(permit, latency, output)
	t.profile.answer(latency, permit.estimate, input, output)
	for _, g := range t.gauges {
		g.relax(&t.profile)
	}

	t.ramp.answer(t.profile.latency.mean)
	if len(t.gauges) > 0 && t.pause.until == 0 && float64(t.permits)+t.backlog <= smallJob {
		t.ramp.pace = max(t.ramp.pace, 2*t.backlog/max(latency, shortestPause))
	}
	t.course.stale = t.course.stale || t.profile.answers < 5 // while each still moves the means
}

// refund takes back all that a refused request was charged, except that it was sent.
func (t *Throttle) refund(permit *Permit) {
	refund := tally{sent: 1}
	refund.add(&permit.tally, -1)
	t.ledger.amend(permit.entry, &refund)
	for _, g := range t.gauges {
		g.outdated = g.outdated || permit.entry > g.anchor.entry
	}
}

// read passes each of a reply's readings to its gauge.
func (t *Throttle) read(permit *Permit, outcome *Outcome) {
	if permit.entry < t.ledger.first {
		return
	}
	if outcome.Ending == Answered && len(outcome.Readings) == 0 {
		// Where only refusals say that nothing remains, and not of how much, there is no counter to follow.
		t.answersAreMute = true
		t.gauges = slices.DeleteFunc(t.gauges, func(g *gauge) bool { return g.limit == 0 && !g.seenAnswer })
	}
	for i := range outcome.Readings {
		r := report{Reading: &outcome.Readings[i], permit: permit, refused: outcome.Ending == Throttled}
		if r.refused && outcome.RetryAfter > 0 {
			r.retryAt = t.now + outcome.RetryAfter.Seconds()
		}
		if g := t.gaugeFor(r); g != nil {
			before := g.perMinute()
			g.read(&t.scene, r)
			t.course.stale = t.course.stale || g.perMinute() != before
		}
	}
}

// gaugeFor finds or makes the gauge of a reading. It returns nil for one that says nothing of use.
func (t *Throttle) gaugeFor(r report) *gauge {
	reading := r.Reading
	if usable := reading.Remaining >= 0 && reading.Remaining < boundless && reading.Limit != 0 && reading.Limit < boundless; !usable {
		return nil
	}
	window := cmp.Or(reading.Window.Seconds(), minute)
	for _, g := range t.gauges {
		if g.dimension == reading.Dimension && g.name == reading.Name && g.window == window {
			return g
		}
	}
	if len(t.gauges) == mostGauges || t.answersAreMute && r.refused && reading.Limit < 0 {
		return nil
	}
	t.gauges = append(t.gauges, newGauge(reading, t.config.Ceilings.Of(reading.Dimension)))
	return t.gauges[len(t.gauges)-1]
}

// throttled answers a 429: one episode of them causes one cut and one pause.
func (t *Throttle) throttled(permit *Permit, retryAfter float64) {
	news := t.pause.refuse(t.now, permit)
	t.pause.extend(t.now + retryAfter)
	if !news {
		t.unseen.echo(&t.scene, &permit.tally)
		return
	}
	t.ramp.cut()
	t.course.stale = true

	blocked, pause := t.now-t.pause.blockedSince, t.pause.backoff(t.now)
	switch {
	case t.explain(permit):
	case t.crowd.refusesAtPeak(t.now, permit, blocked == 0):
		t.unseen = unseen{}
	default:
		announced := max(0, retryAfter-1) // it is often rounded up to a whole second
		t.unseen.refuse(&t.scene, &permit.tally, blocked == 0, blocked+announced, t.statedPace())
		pause = t.unseen.pause(&t.scene, &permit.tally, pause)
	}
	// A Retry-After that has proved too short again and again is no longer enough.
	if retryAfter == 0 || blocked > 10*retryAfter {
		t.pause.extend(t.now + pause)
	}
}

// explain blames a refusal on the reported limit that had least to spare, if any can account for it.
func (t *Throttle) explain(permit *Permit) bool {
	var culprit *gauge
	var least float64
	for _, g := range t.gauges {
		spare, possible := g.blame(&t.scene, &permit.tally)
		if possible && (culprit == nil || spare/g.capacity() < least/culprit.capacity()) {
			culprit, least = g, spare
		}
	}
	if culprit != nil {
		culprit.beware(&t.scene, least)
	}
	return culprit != nil
}
