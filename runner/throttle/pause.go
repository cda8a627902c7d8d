package throttle

const (
	// shortestPause and longestPause bound, in seconds, a pause whose length the provider does not give.
	shortestPause = 0.2
	longestPause  = 30.0
)

// A pause stops all sending after a 429. It ends with a single probe; if no refusal
// of that comes back in the time that refusals take, the others follow.
type pause struct {
	began, until float64
	// blockedSince is the start of the first of a run of pauses with only refused probes between them.
	blockedSince float64
	probeDue     bool
	probe        int     // the last probe's number among all requests
	verdictAt    float64 // when its silence means that it was let in
	refusalTime  average
}

// wait returns the seconds until the next request.
func (p *pause) wait(now float64) float64 { return max(0, p.until-now, p.verdictAt-now) }

// grace is how long a refusal may take to come back.
func (p *pause) grace() float64 { return 1.5*p.refusalTime.mean + 0.005 }

func (p *pause) send(now float64, number int) {
	if p.probeDue {
		p.probeDue, p.probe, p.verdictAt = false, number, now+p.grace()
	}
}

// refuse takes a 429 and reports whether it is news, rather than an echo of the episode that caused the last pause.
func (p *pause) refuse(now float64, permit *Permit) (news bool) {
	p.refusalTime.add(min(now-permit.sent, 2), 8)
	if permit.sent <= p.began && p.until > 0 {
		return false
	}
	if permit.number != p.probe {
		p.blockedSince = now
	}
	p.began, p.probeDue = now, true
	return true
}

// backoff returns a pause that grows with the time for which every probe has been refused.
func (p *pause) backoff(now float64) float64 {
	return clamp((now-p.blockedSince)/2, shortestPause, longestPause)
}

func (p *pause) extend(until float64) { p.until = max(p.until, until) }
