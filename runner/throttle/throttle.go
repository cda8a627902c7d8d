// Package throttle decides when the next request may go to one model at one endpoint.
//
// A request goes when the pool has a slot and all of these agree:
//
//   - a gauge for each limit in the provider's headers, which shadows that limit's counter;
//   - the user's ceilings, over a rolling minute;
//   - unseen, which follows a limit that shows only in 429s, and the pause after one;
//   - the ramp, which keeps a burst from going at once.
//
// The pool follows Little's law where a limit is known, and else a search for the server's size.
// Requests that the server seems to have lost give up their slots.
// A Throttle has no goroutine and no clock, and must be called from one goroutine.
package throttle

import (
	"cmp"
	"time"

	"github.com/batchllm/batchllm/planner"
)

// Config holds what is known before the first request. The zero value learns everything.
type Config struct {
	// Ceilings hold over any rolling minute, unless the provider reports a limit that is no higher.
	Ceilings planner.Limits
	// Share is the part of the provider's quota to use. Zero means all of it.
	Share float64
	// MaxConcurrency caps the requests in flight. Zero means no cap.
	MaxConcurrency int
	// Timeout is the deadline of one attempt, which a server's queue must stay well within. Zero means ten minutes.
	Timeout time.Duration
	// CacheReadsFree says that the provider does not count cached input against its limits.
	CacheReadsFree bool
	// SelfHosted says that the server may have few slots, so that the pool starts small.
	SelfHosted bool
}

// A Wait says why Admit refused, and when to ask again.
type Wait struct {
	// For is 0 when only a Settle can help.
	For time.Duration
	// Reason is a few words for a progress bar.
	Reason string
}

// A Permit lets one request go. It must be settled exactly once.
type Permit struct {
	tally
	sent    float64
	number  int     // among all requests, from 1
	entry   int     // in the ledger
	company float64 // the other requests in flight when it was sent
	probe   bool    // it went without a slot
	landed  bool
}

// A scene is what each limit needs to know of the throttle at one moment. Times are in seconds.
type scene struct {
	now                 float64
	ledger              ledger
	profile             profile
	flight              flight
	firstSend, lastSend float64
	share               float64
	// backlog is the number of typical requests that are still to be sent after the one at hand.
	backlog float64
}

// A Throttle paces the requests to one model at one endpoint.
type Throttle struct {
	config Config
	*family
	scene
	permits int

	course course

	gauges         []*gauge
	answersAreMute bool // some answer had no readings
	unseen         unseen
	pause          pause
	ramp           ramp

	pool  pool
	crowd crowd
}

// New returns a Throttle that has sent nothing.
func New(config Config) *Throttle {
	config.Share = min(cmp.Or(config.Share, 1), 1)
	config.Timeout = cmp.Or(config.Timeout, 10*time.Minute)
	t := &Throttle{config: config, ramp: newRamp(), pool: newPool(), crowd: newCrowd(config.openingSize(false), config.Timeout.Seconds())}
	t.share, t.course.stale, t.family = config.Share, true, &family{members: []*Throttle{t}}
	return t
}

// Sibling returns a Throttle for another model at the same endpoint, to be called from the same goroutine.
// It learns limits of its own, but the Ceilings hold for all siblings together.
func (t *Throttle) Sibling() *Throttle {
	sibling := New(t.config)
	sibling.family, t.members = t.family, append(t.members, sibling)
	return sibling
}

func (t *Throttle) advance(now time.Time) {
	if t.start.IsZero() {
		t.start = now.Add(-time.Second) // so that the time 0 can mean never
	}
	t.now = max(t.now, now.Sub(t.start).Seconds())
	t.rollLedger(t.now)
	if t.course.stale || t.now-t.course.at > replanSeconds {
		t.replan()
	}
}

// rollLedger keeps the entries to which a reply may yet refer.
func (t *Throttle) rollLedger(now float64) {
	t.ledger.advance(now, minute+2*max(t.profile.latency.mean, t.profile.meanAge(now)))
}

// Admit returns a permit, or nil and the reason to wait. It takes nothing when it refuses.
// Ask again after every Settle, and when the wait ends.
func (t *Throttle) Admit(now time.Time, demand Demand, backlog Backlog) (*Permit, Wait) {
	request := t.tallyOf(demand)
	if t.permits == 0 {
		t.profile.expect(&request, demand.Embed)
		t.crowd.size, t.course.stale = t.config.openingSize(demand.Embed), true
	}
	t.advance(now)
	t.backlog = float64(max(0, backlog.Requests-1))
	if demand.Embed {
		t.backlog = float64(max(0, backlog.InputTokens-demand.InputTokens)) / max(1, t.profile.estimate.mean)
	}

	// The slot comes first and the quota last, so that nothing waits with quota in hand.
	if most := t.config.MaxConcurrency; most > 0 && t.out() >= most {
		return nil, Wait{Reason: "replies"}
	}
	size, _ := t.poolSize()
	hasSlot := t.pool.acquire(size)
	if !hasSlot && t.now < t.probeAt() {
		return nil, t.poolWait()
	}
	if wait := t.quotaWait(&request); wait.For > 0 {
		if hasSlot {
			t.pool.release()
		}
		return nil, wait
	}
	return t.send(&request, !hasSlot), Wait{}
}

func (t *Throttle) tallyOf(demand Demand) tally {
	estimate, outputCap := float64(demand.InputTokens), float64(demand.MaxTokens)
	if t.config.CacheReadsFree {
		estimate = max(0, estimate-float64(demand.CachedTokens))
	}
	return tally{
		sent: 1, requests: 1, estimate: estimate, cap: outputCap, larger: max(estimate, outputCap),
		unreported: 1, unreportedIn: estimate,
	}
}

func (t *Throttle) poolWait() Wait {
	wait := Wait{Reason: "replies"}
	if t.profile.answers > 0 {
		wait.For = duration(t.probeAt() - t.now)
	} else if size, searched := t.poolSize(); searched && !t.config.SelfHosted && size < blindGrowth*blindPool {
		wait.For = time.Second / 4 // the pool grows with time alone
	}
	return wait
}

// quotaWait returns the longest wait that any limit asks for.
func (t *Throttle) quotaWait(request *tally) Wait {
	longest, reason := 0.0, ""
	hold := func(seconds float64, why string) {
		if seconds > longest {
			longest, reason = seconds, why
		}
	}
	hold(t.ramp.wait(t.now, t.topPace()), "ramping up")
	hold(t.pause.wait(t.now), "pause after a 429")
	hold(t.unseen.wait(&t.scene, request, t.pause.grace()), "unstated limit")
	for _, g := range t.gauges {
		hold(g.wait(&t.scene, request), g.reason())
	}
	for _, dimension := range planner.Dimensions {
		hold(t.ceilingWait(dimension, t.course.ceilings.Of(dimension), request, t), limitName(dimension))
		if len(t.members) > 1 {
			hold(t.ceilingWait(dimension, t.course.flags.Of(dimension), request, t.members...), limitName(dimension))
		}
	}
	return Wait{duration(longest), reason}
}

func (t *Throttle) send(request *tally, probe bool) *Permit {
	if t.permits++; t.permits == 1 {
		t.firstSend = t.now
	}
	t.unseen.send(&t.scene, request)
	t.pause.send(t.now, t.permits)
	t.ramp.credit--
	permit := &Permit{tally: *request, sent: t.now, number: t.permits, entry: t.ledger.record(t.now, request), company: t.profile.inFlight, probe: probe}
	t.takeOff(permit)
	t.lastSend = t.now
	return permit
}

// gaugeOn returns a gauge on a dimension, if there is one.
func (t *Throttle) gaugeOn(dimension planner.Dimension) *gauge {
	for _, g := range t.gauges {
		if g.dimension == dimension {
			return g
		}
	}
	return nil
}
