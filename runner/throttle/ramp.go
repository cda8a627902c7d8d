package throttle

const (
	// The first openingBurst requests go at once, and the next at openingPace a second.
	openingBurst = 2
	openingPace  = 15.0
	// acceleration is the growth of the pace, in requests a second, for each second that it holds requests back.
	// A pace above that grows by itself.
	acceleration = 200
	// timerSlack is the seconds' worth of requests that may go together, since timers are late.
	timerSlack = 0.01
)

// An allowance spaces requests evenly: credit accrues at some pace, and each request takes one.
type allowance struct{ credit, at float64 }

// accrue adds credit up to depth, and returns the seconds during which there was room for it.
func (a *allowance) accrue(now, pace, depth float64) (used float64) {
	used = clamp((depth-a.credit)/pace, 0, now-a.at)
	a.credit, a.at = min(depth, a.credit+pace*used), now
	return used
}

func (a *allowance) wait(pace float64) float64 { return max(0, 1-1e-9-a.credit) / pace }

// A ramp keeps a burst from going at once. A refusal comes back long before an answer does,
// so a pace that grows smoothly oversteps an unknown limit by only a few requests.
type ramp struct {
	allowance
	pace float64
}

func newRamp() ramp { return ramp{allowance{credit: openingBurst}, openingPace} }

// wait returns the seconds until the next request, at a pace of at most top.
func (r *ramp) wait(now, top float64) float64 {
	held := min(now-r.at, r.allowance.wait(r.pace))
	r.accrue(now, r.pace, openingBurst+r.pace*timerSlack)
	r.pace = min(r.pace+max(acceleration, r.pace)*held, max(top, openingPace))
	return r.allowance.wait(r.pace)
}

// answer speeds up for a server that answers so fast that the pace is what holds it back.
func (r *ramp) answer(latency float64) {
	if r.credit < 1+r.pace*timerSlack/2 {
		r.pace += 0.25 / max(latency, 0.005)
	}
}

func (r *ramp) cut() { r.pace, r.credit = max(openingPace, r.pace/2), min(r.credit, 1) }
