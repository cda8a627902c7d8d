package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

// A windowLimit is taken to hold as much in any minute as it held at the last refusal,
// until a request beyond that is let in.
type windowLimit struct {
	// What it held. The limit is on whichever of the two has been the steadier from one refusal to the next.
	requests, tokens float64
	tokenLead        average
	// ofPacks says that the requests are packs, and that the limit is taken to be on their tokens.
	ofPacks bool

	// fill is what it took between two episodes, and before all that was accepted by the last.
	fill, before float64
	// misjudged says that the last refusal came while the minute had room, as with a shorter window.
	misjudged bool

	asked  float64 // when a request last went beyond, or was refused
	beyond bool    // that request went beyond, and has not been refused
}

// shut takes the first refusal of an episode.
func (w *windowLimit) shut(s *scene) {
	held := s.ledger.since(s.now - minute + jitter)
	requests, tokens := max(1, held.requests), max(1, s.profile.spent(planner.Tokens, &held))
	if w.requests > 0 {
		lead := math.Abs(math.Log(requests/w.requests)) - math.Abs(math.Log(tokens/w.tokens))
		w.tokenLead.add(clamp(lead, -0.1, 0.1), 12)
	}
	w.requests, w.tokens = requests, tokens
	if total := s.ledger.total.requests; total > w.before {
		w.fill, w.before = max(total-w.before, w.fill*0.9), total
	}
}

// unsend corrects what it held by a request that has turned out to be refused too.
func (w *windowLimit) unsend(s *scene, request *tally) {
	w.requests, w.tokens = max(1, w.requests-1), max(1, w.tokens-s.profile.spent(planner.Tokens, request))
}

// topPace bounds a burst that only a refusal will end, since all that is sent while that travels is refused too.
func (w *windowLimit) topPace(grace float64) float64 {
	if !w.beyond && !w.misjudged {
		return math.Inf(1)
	}
	return max(3*w.requests/minute, 3*pollShare*min(w.fill, w.requests)/grace)
}

func (w *windowLimit) onTokens() bool {
	return w.ofPacks || w.tokenLead.count > 2 && w.tokenLead.mean > 0
}

// opening returns the time at which the last minute has room for a request, or 0 if it has now.
func (w *windowLimit) opening(s *scene, request *tally) float64 {
	dimension, holds := planner.Requests, w.requests
	if w.onTokens() {
		dimension, holds = planner.Tokens, w.tokens
	}
	spent := func(t *tally) float64 { return s.profile.spent(dimension, t) }
	return roomAt(holds, spent(request), account{&s.ledger, spent})
}

func (w *windowLimit) wait(s *scene, request *tally, pollInterval, grace float64) float64 {
	if w.beyond {
		return max(0, w.asked+grace-s.now)
	}
	opening := w.opening(s, request)
	// Just after a request, the window may only seem to have room, by the guard.
	if poll := max(w.asked+pollInterval, s.lastSend+2*guard); poll < opening-2*guard {
		opening = poll
	}
	return max(0, opening-s.now)
}

func (w *windowLimit) send(s *scene, request *tally) {
	if !w.beyond && w.opening(s, request) > 0 {
		w.beyond, w.asked = true, s.now
	}
}
