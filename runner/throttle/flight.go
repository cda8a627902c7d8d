package throttle

import "math"

const (
	// No request is late before leastLate seconds.
	leastLate = 2
	// Each probe that is still out makes the next wait probeSpacing times as long, so a slow server gets very few.
	probeSpacing = 4
)

// A flight is the requests that are out. A server may lose some, or forget its queue until a new request
// comes, as llama.cpp can. They are left to their time-out, but must not hold back the others until then.
type flight struct {
	// permits are in order of sending. Any but the first may have landed.
	permits []*Permit
	// lost counts those that are written off but not settled, and probes those that went without a slot.
	lost, probes int
	// quietSince is when a request last went or ended, and slowest the longest of recent answers.
	quietSince, slowest float64
}

// late returns the seconds after which a request is worth a probe, and overdue those after which it is taken to be lost.
func (s *scene) late() float64 {
	if s.profile.answers == 0 {
		return math.Inf(1)
	}
	return max(leastLate, 2*s.flight.slowest)
}

func (s *scene) overdue() float64 { return 2 * s.late() }

// silent reports whether all that is in flight is overdue.
func (s *scene) silent() bool { return s.now >= s.flight.quietSince+s.overdue() }

// probeAt returns when one more request should go, although the pool is full.
func (s *scene) probeAt() float64 {
	return s.flight.quietSince + s.late()*math.Pow(probeSpacing, float64(s.flight.probes))
}

func (t *Throttle) takeOff(permit *Permit) {
	if t.flight.permits, t.flight.quietSince = append(t.flight.permits, permit), t.now; permit.probe {
		t.flight.probes++
	}
	t.profile.send(t.now, &permit.tally)
}

// land stops counting a request as in flight, because it has ended or is written off.
func (t *Throttle) land(permit *Permit) {
	f := &t.flight
	if f.quietSince = t.now; permit.landed {
		f.lost--
		return
	}
	if permit.landed = true; permit.probe {
		f.probes--
	} else {
		t.pool.release()
	}
	t.profile.land(permit.sent)
	for len(f.permits) > 0 && f.permits[0].landed {
		f.permits[0], f.permits = nil, f.permits[1:]
	}
}

// writeOff lands the requests that were already overdue when one that has now been answered was sent.
// A server that is only slow, and works through its queue in order, never shows that.
func (t *Throttle) writeOff(answered *Permit) {
	f := &t.flight
	f.slowest = max(t.now-answered.sent, f.slowest*(1-1.0/profileMemory))
	for before := answered.sent - t.overdue(); len(f.permits) > 0 && f.permits[0].sent <= before; f.lost++ {
		t.land(f.permits[0])
	}
}

// out returns all the requests that are not settled.
func (t *Throttle) out() int { return int(t.profile.inFlight) + t.flight.lost }
