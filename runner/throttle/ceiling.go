package throttle

import "github.com/batchllm/batchllm/planner"

// ceilingWait returns the seconds until a request fits under a ceiling on the rolling minute.
// A request that is larger than the ceiling goes alone.
func (t *Throttle) ceilingWait(dimension planner.Dimension, ceiling float64, request *tally) float64 {
	measure := func(part *tally) float64 { return t.ceilingCharge(dimension, part) }
	excess := measure(&t.ledger.lastMinute) + min(measure(request), ceiling) - ceiling
	if excess <= 1e-9*ceiling {
		return 0
	}
	return max(0, t.ledger.expiry(t.ledger.minuteFrom, minute, excess, measure)-t.now)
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
