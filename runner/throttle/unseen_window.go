package throttle

import "math"

// A windowLimit is taken to hold so many requests in any minute, until a request beyond that is let in.
type windowLimit struct {
	holds  float64
	asked  float64 // when a request last went beyond, or was refused
	beyond bool    // that request went beyond, and has not been refused
}

func (w *windowLimit) shut(s *scene) {
	w.holds, w.beyond = max(1, s.ledger.lastMinute.requests), false
}

// opening returns the time at which the last minute has room for one more request.
func (w *windowLimit) opening(s *scene) float64 {
	excess := s.ledger.lastMinute.requests + 1 - w.holds
	if at := s.ledger.expiry(s.ledger.minuteFrom, minute, max(excess, 0.5), func(t *tally) float64 { return t.requests }); at > 0 {
		return at
	}
	return math.Inf(1)
}

func (w *windowLimit) full(s *scene) bool { return s.ledger.lastMinute.requests+0.5 > w.holds }

func (w *windowLimit) wait(s *scene, pollInterval, grace float64) float64 {
	if w.beyond {
		return max(0, w.asked+grace-s.now)
	}
	if !w.full(s) {
		return 0
	}
	opening := w.opening(s)
	// Just after a request, the window may only seem to have room, by the guard.
	if poll := max(w.asked+pollInterval, s.lastSend+2*guard); poll < opening-2*guard {
		return max(0, poll-s.now)
	}
	return opening - s.now
}

func (w *windowLimit) send(s *scene) {
	if !w.beyond && w.full(s) {
		w.beyond, w.asked = true, s.now
	}
}
