package throttle

import "math"

// A fit explains the changes in a provider's counter under one charging rule:
//
//	change = flow × seconds − scale × charged
//
// Flow is the refill less what other programs take, and scale corrects the rule for the provider's
// own way of counting. A Kalman filter follows both.
type fit struct {
	flow, scale                             float64
	flowVariance, scaleVariance, covariance float64
	// misfit is the recent negative log-likelihood of the counter, doubled.
	misfit float64
}

const (
	// scaleSpread is how far a provider's count usually is from our estimate of it.
	scaleSpread = 0.15
	// flowMemory is the seconds in which other programs may change the flow by the whole limit.
	flowMemory = 150
	// A surprise moves the fit by at most surpriseLimit standard deviations.
	surpriseLimit = 3
)

// drift loosens the fit by the time that has passed.
func (f *fit) drift(seconds, rate float64) {
	f.flowVariance = min(f.flowVariance+rate*rate*seconds/flowMemory, max(f.flowVariance, rate*rate))
	if f.scaleVariance > 0 {
		f.scaleVariance += 1e-5
	}
	if math.Abs(f.scale-1) < scaleSpread/2 { // at a steady pace, noise would trade one against the other
		f.scale += (1 - f.scale) / 100
	}
}

// update takes the amount by which the counter stood above the fit's forecast, and the variance of mere noise.
func (f *fit) update(surprise, seconds, charged, noise float64) {
	byFlow := f.flowVariance*seconds - f.covariance*charged
	byScale := f.covariance*seconds - f.scaleVariance*charged
	variance := max(0, byFlow*seconds-byScale*charged) + noise
	// Student's t, not the normal: one window that resets unforeseen must not decide the rule.
	f.misfit = 0.98*f.misfit + math.Log(variance) + 4*math.Log1p(surprise*surprise/(3*variance))

	variance = max(variance, surprise*surprise/(surpriseLimit*surpriseLimit))
	f.flow += byFlow * surprise / variance
	f.scale = clamp(f.scale+byScale*surprise/variance, 0.05, 20)
	f.flowVariance -= byFlow * byFlow / variance
	f.scaleVariance -= byScale * byScale / variance
	f.covariance -= byFlow * byScale / variance
}

// cost ranks fits: of two that forecast equally well, the better one needs less correction.
func (f *fit) cost(plainFlow, rate float64) float64 {
	scale, flow := math.Log(f.scale)/scaleSpread, (f.flow-plainFlow)/rate
	return f.misfit + scale*scale + 10*min(1, flow*flow)
}
