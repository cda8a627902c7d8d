package throttle

import "math"

const (
	// Where no limit is stated, a minute's tokens go in blindGrain packs.
	blindGrain = 40
	// Each stage of the trial takes trialSeconds, and the second has packs trialFactor times as large.
	trialSeconds = 130
	trialFactor  = 4
)

// unseenPacks sizes packs of embeddings for a limit that shows only in 429s. One on tokens, the likelier, can be
// found and filled only with many packs a minute. One trial of larger packs shows if it is on requests after all.
type unseenPacks struct {
	size, since float64
	// before is the packs that a minute held before the trial, once that has begun.
	before            float64
	tried, onRequests bool
}

// packTokens returns the most estimated tokens for a pack.
func (u *unseen) packTokens(s *scene, stated bool) float64 {
	p, held := &u.packs, u.window.requests
	switch {
	case p.onRequests || u.episodes == 0 && stated:
		return math.Inf(1)
	case u.episodes == 0:
		return max(untriedPack, s.ledger.lastMinute.estimate/blindGrain)
	case p.size == 0:
		p.size, p.since = max(smallestPack, u.window.tokens/s.profile.tokenizer()/blindGrain), s.now
	case p.tried || s.now < p.since+trialSeconds:
	case p.before == 0:
		p.size, p.since, p.before, u.steady = p.size*trialFactor, s.now, held, steadyLimit{}
	default:
		p.size, p.tried, p.onRequests, u.steady = p.size/trialFactor, true, held > p.before*2/trialFactor, steadyLimit{}
	}
	return p.size
}
