package throttle

import (
	"math"
	"time"

	"github.com/batchllm/batchllm/planner"
)

const (
	// tokensInFlight bounds the packs in flight when no limit does, since their replies are megabytes.
	tokensInFlight = 600_000
	// A pack takes at most packShare of what a limit holds, and of what is left of a job that the limit holds back.
	packShare = 0.25
	// A large one takes at most packSeconds of refill, since the limit may really be enforced second by second.
	packSeconds = 0.25
	// Packs for a window are windowGrain times smaller, since what is left of it when the next does not fit is lost.
	windowGrain = 8
	// A pack should be answered in timeoutShare of the time-out. The first packs hold untriedPack tokens, unless requests are known to be scarce.
	timeoutShare = 0.1
	untriedPack  = 16_000
	smallestPack = 500
)

// PackTokens returns the most estimated tokens that the next embedding pack should hold, or 0 for any number.
func (t *Throttle) PackTokens(now time.Time, backlog Backlog) int {
	t.advance(now)
	most := math.Inf(1)
	if t.profile.answers > 0 {
		speed := t.profile.estimate.mean / max(t.profile.latency.mean, 1e-3)
		most = max(smallestPack, timeoutShare*t.config.Timeout.Seconds()*speed)
	} else if t.config.SelfHosted || t.config.Ceilings.RPM == 0 {
		most = untriedPack
	}

	unit := tally{estimate: 1, larger: 1, unreportedIn: 1}
	for _, g := range t.gauges {
		if each := g.charge(&unit, &t.profile); each > 0 {
			most = min(most, t.packWithin(g.capacity()/each, g.rate()/each, backlog))
		}
	}
	for _, dimension := range [...]planner.Dimension{planner.Tokens, planner.InputTokens} {
		if ceiling := t.course.ceilings.Of(dimension) / t.ceilingCharge(dimension, &unit); ceiling > 0 {
			most = min(most, t.packWithin(ceiling, ceiling/minute, backlog))
		}
	}
	if limits := &t.course.limits; limits.TPM == 0 && limits.ITPM == 0 {
		most = min(most, t.unseen.packTokens(&t.scene, t.course.stated))
	}
	if most > math.MaxInt32 {
		return 0
	}
	return max(1, int(most))
}

// packWithin sizes a pack for a limit that holds capacity tokens and gives back rate a second.
func (t *Throttle) packWithin(capacity, rate float64, backlog Backlog) float64 {
	size := packShare * capacity
	if t.course.windowed {
		size /= windowGrain
	}
	size = min(size, max(untriedPack, packSeconds*rate))
	if t.ledger.total.estimate+float64(backlog.InputTokens) > capacity {
		// The job ends one latency after the last token is allowed, and small packs are answered sooner.
		size = min(size, max(rate/4, packShare*float64(backlog.InputTokens)))
	}
	// A pace that was found from 429s does not count: it may be one of tokens, and would fall as the packs grew.
	if rpm := t.config.Share * lower(t.course.reported.RPM, t.config.Ceilings.RPM); rpm > 0 {
		size = max(size, 1.5*rate*minute/rpm) // smaller ones would run into the limit on requests
	}
	for _, g := range t.gauges {
		if g.dimension == planner.Requests && g.perMinute() == 0 { // nor must they use up a day's requests
			size = max(size, 1.5*float64(backlog.InputTokens)/max(1, g.anchor.remaining))
		}
	}
	return min(size, 0.9*capacity)
}
