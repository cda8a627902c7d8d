package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

// A shape is the way in which a limit gives back what was spent.
type shape uint8

const (
	bucket  shape = iota // continuously
	fixed                // all at once, at each boundary
	sliding              // each charge, one period after it was made
)

// An anchor is what a provider's counter showed just after it took the ledger's entry.
type anchor struct {
	at, remaining float64
	entry         int
	// boundary is the end of the fixed window that holds the anchor, or +Inf.
	boundary float64
}

// A theory is all that is needed to forecast a provider's counter.
type theory struct {
	dimension planner.Dimension
	shape     shape
	rule      rule

	capacity, period       float64
	flow, scale, tokenizer float64
	// lag delays whatever a window gives back.
	lag float64
}

// A shadow plays the ledger on from an anchor, to tell what the counter shows by now:
// base + flow × seconds − scale × charged.
type shadow struct {
	theory
	at, base, seconds, charged float64
	// unconfirmed is all that was charged since the anchor, and failed the part of it that is in doubt.
	unconfirmed, failed float64
	boundary            float64
	renewed             bool // a boundary has passed since the anchor
	next, expiring      int  // the next entries to charge, and to give back
}

func newShadow(t theory, from anchor, l *ledger) shadow {
	s := shadow{theory: t, at: from.at, base: from.remaining, next: max(from.entry+1, l.first), boundary: from.boundary}
	if t.shape == sliding {
		s.boundary, s.expiring = from.at+t.period, l.after(from.at-t.period)
	} else if math.IsInf(s.boundary, 1) {
		s.boundary = from.at + t.period
	}
	return s
}

func (s *shadow) level() float64 { return s.base + s.flow*s.seconds - s.scale*s.charged }

func (s *shadow) charge(t *tally) float64 { return s.rule.charge(s.dimension, t, s.tokenizer) }

// play charges the entries before a number.
func (s *shadow) play(l *ledger, until int) {
	for s.next = max(s.next, l.first); s.next < until; s.next++ {
		e := l.entry(s.next)
		s.elapse(l, e.at)
		charge := s.charge(&e.tally)
		s.charged += charge
		s.unconfirmed += charge
		s.failed += min(e.failed, charge)
	}
}

// elapse gives back what is due by a time.
func (s *shadow) elapse(l *ledger, now float64) {
	if now <= s.at {
		return
	}
	s.seconds += now - s.at
	s.at = now
	switch {
	case s.shape == fixed && now >= s.boundary+s.lag:
		s.boundary += s.period * (1 + math.Floor((now-s.boundary-s.lag)/s.period))
		s.restart()
		s.renewed, s.unconfirmed = true, 0
	case s.shape == sliding:
		s.slide(l, now)
	}
	if s.level() > s.capacity {
		s.restart()
	}
}

func (s *shadow) slide(l *ledger, now float64) {
	if now >= s.boundary+s.lag { // whatever others had spent by the anchor has expired too
		s.restart()
		s.charged, s.expiring = s.unconfirmed, l.after(s.boundary-s.period)
		s.renewed, s.boundary = true, math.Inf(1)
	}
	for s.expiring = max(s.expiring, l.first); s.expiring < s.next; s.expiring++ {
		e := l.entry(s.expiring)
		if e.at+s.period+s.lag > now {
			break
		}
		s.charged -= s.charge(&e.tally)
	}
}

func (s *shadow) restart() { s.base, s.seconds, s.charged = s.capacity, 0, 0 }

// renewal returns the time by which a window will have given back an amount.
func (s *shadow) renewal(l *ledger, amount float64) float64 {
	whole := s.boundary + s.lag
	if s.shape == fixed {
		return whole
	}
	if at := l.expiry(s.expiring, s.period, amount/s.scale, s.charge); at > 0 {
		return min(at, whole)
	}
	return min(whole, s.at+s.period)
}
