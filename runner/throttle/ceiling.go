package throttle

import (
	"time"

	"github.com/batchllm/batchllm/planner"
)

// A family is the throttles of one endpoint. They keep the same time, and share the user's ceilings.
type family struct {
	start   time.Time
	members []*Throttle
}

// ceilingWait returns the seconds until a request may fit under a ceiling on what some throttles send.
func (t *Throttle) ceilingWait(dimension planner.Dimension, ceiling float64, request *tally, senders ...*Throttle) float64 {
	if ceiling == 0 {
		return 0
	}
	accounts := make([]account, len(senders))
	for at, sender := range senders {
		sender.rollLedger(t.now)
		accounts[at] = account{&sender.ledger, func(part *tally) float64 { return sender.ceilingCharge(dimension, part) }}
	}
	return roomAt(ceiling, t.ceilingCharge(dimension, request), accounts...) - t.now
}

// ceilingCharge counts the tokens that are really used, or those that the provider charges if they are more.
func (t *Throttle) ceilingCharge(dimension planner.Dimension, part *tally) float64 {
	if dimension == planner.Requests {
		return part.sent
	}
	spent := t.profile.spent(dimension, part)
	if g := t.gaugeOn(dimension); g != nil && g.rule != chargeActual {
		return max(spent, g.charge(part, &t.profile))
	}
	return spent
}
