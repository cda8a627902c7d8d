package throttle

import "github.com/batchllm/batchllm/planner"

// ceilingWait returns the seconds until a request fits under one of the user's ceilings.
func (t *Throttle) ceilingWait(dimension planner.Dimension, ceiling float64, request *tally) float64 {
	return t.ledger.roomAt(ceiling, request, func(part *tally) float64 { return t.ceilingCharge(dimension, part) }) - t.now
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
