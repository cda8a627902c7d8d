package backoff

import (
	"cmp"
	"math"
	"time"
)

const (
	// A run of failures opens the circuit once it is this unlikely at the service's usual failure rate.
	chanceOfFalseAlarm = 1e-5
	shortestRun        = 5
	longestRun         = 40
	flakinessWeight    = 0.02
)

// A Breaker tells an outage from a flaky service, and during one lets single probes through.
//
// Failures come back fast and successes slowly, so it judges attempts in the order in which
// they began: only an unbroken run of failures, with none undecided among them and no success
// after them, opens the circuit. The zero value is ready for use by one goroutine at a time.
type Breaker struct {
	// Policy spaces the probes: a tenth of the outage's length so far, between Base and Max.
	Policy Policy

	recent      []fate // the attempts begun after the newest success, oldest first
	lastSuccess int
	flakiness   float64

	open      bool
	openings  int
	openedAt  time.Time
	openedBy  int // the first attempt of the run that opened the circuit
	nextProbe time.Time
}

type fate uint8

const (
	undecided fate = iota
	failed
	dismissed
)

// An Attempt is one call to the service. End it with Succeeded, Failed or Dismiss.
type Attempt struct {
	number, openings int
	probe            bool
}

// Wait returns how long the next attempt must wait. It is 0 while the circuit is closed.
func (b *Breaker) Wait(now time.Time) time.Duration {
	if !b.open {
		return 0
	}
	return max(0, b.nextProbe.Sub(now))
}

// Open reports whether the service is taken to be down, and since when.
func (b *Breaker) Open() (since time.Time, open bool) { return b.openedAt, b.open }

// Begin starts an attempt. While the circuit is open it is the one probe.
func (b *Breaker) Begin(now time.Time) Attempt {
	b.recent = append(b.recent, undecided)
	if b.open {
		// A probe that hangs must not end the probing.
		b.nextProbe = now.Add(max(DefaultMax, b.Policy.Max))
	}
	return Attempt{number: b.lastSuccess + len(b.recent), openings: b.openings, probe: b.open}
}

// Succeeded records that the service answered, which closes the circuit unless the attempt began before the outage.
func (b *Breaker) Succeeded(attempt Attempt) {
	b.learn(0)
	if attempt.number <= b.lastSuccess {
		return
	}
	passed := attempt.number - b.lastSuccess
	for _, earlier := range b.recent[:passed] {
		if earlier == failed && !b.open {
			b.learn(1)
		}
	}
	b.recent, b.lastSuccess = b.recent[passed:], attempt.number
	b.open = b.open && attempt.number < b.openedBy
}

// Failed records that the service failed. No probe goes before retryAfter has passed.
func (b *Breaker) Failed(now time.Time, attempt Attempt, retryAfter time.Duration) {
	at := attempt.number - b.lastSuccess - 1
	if at < 0 {
		b.learn(1)
		return
	}
	b.recent[at] = failed
	if !b.open {
		first, length := b.runAround(at)
		if length < b.alarmingRun() {
			return
		}
		b.open, b.openedAt, b.openedBy = true, now, b.lastSuccess+1+first
		b.openings++
	} else if !attempt.probe {
		return
	}
	b.scheduleProbe(now, retryAfter)
}

// Dismiss ends an attempt that says nothing about the service.
func (b *Breaker) Dismiss(now time.Time, attempt Attempt) {
	if at := attempt.number - b.lastSuccess - 1; at >= 0 {
		b.recent[at] = dismissed
	}
	if b.open && attempt.probe {
		b.scheduleProbe(now, 0)
	}
}

// Excuses reports whether an outage has overlapped the attempt, so that its failure was not its own fault.
func (b *Breaker) Excuses(attempt Attempt) bool {
	return attempt.probe || attempt.openings != b.openings
}

// UpAfter reports whether an attempt that began after this one has succeeded.
func (b *Breaker) UpAfter(attempt Attempt) bool { return b.lastSuccess > attempt.number }

func (b *Breaker) scheduleProbe(now time.Time, floor time.Duration) {
	gap := min(max(now.Sub(b.openedAt)/10, b.Policy.Ceiling(0)), cmp.Or(b.Policy.Max, DefaultMax))
	b.nextProbe = now.Add(max(gap, floor))
}

// runAround measures the run of failures that holds recent[at].
func (b *Breaker) runAround(at int) (first, length int) {
	first = at
	for first > 0 && b.recent[first-1] != undecided {
		first--
	}
	for _, next := range b.recent[first:] {
		if next == undecided {
			break
		}
		if next == failed {
			length++
		}
	}
	return first, length
}

func (b *Breaker) alarmingRun() int {
	return int(min(max(math.Log(chanceOfFalseAlarm)/math.Log(b.flakiness), shortestRun), longestRun))
}

func (b *Breaker) learn(failure float64) { b.flakiness += flakinessWeight * (failure - b.flakiness) }
