package quota

import (
	"cmp"
	"math"
	"time"
)

// tolerance forgives the rounding of floats, so that a request sent at the stated moment fits.
const tolerance = 1e-6

// A meter is the running state of one Limit.
type meter struct {
	Limit
	neighbour Neighbour // From is the time of its next request
	now       time.Duration
	used      float64
	writing   float64 // output of admitted requests that has yet to be charged
	charges   []entry // those inside a Sliding window, oldest first
}

type entry struct {
	expires time.Duration
	amount  float64
}

func newMeter(limit Limit, neighbour Neighbour) *meter {
	limit.Per = cmp.Or(limit.Per, time.Minute)
	limit.Window = cmp.Or(limit.Window, limit.Per)
	m := &meter{Limit: limit, neighbour: neighbour}
	m.spend(limit.Spent * m.capacity())
	return m
}

func (m *meter) worth(span time.Duration) float64 { return m.Amount * float64(span) / float64(m.Per) }
func (m *meter) capacity() float64                { return m.worth(m.Window) }

func (m *meter) spend(amount float64) {
	m.used += amount
	if m.Algorithm == Sliding && amount > 0 {
		m.charges = append(m.charges, entry{m.now + m.Window, amount})
	}
}

// advance plays the neighbour's requests and the changes of limit up to now.
func (m *meter) advance(now time.Duration) {
	step := min(m.Window/20, time.Second/4)
	for {
		neighbourDue := m.neighbour.Share > 0 && m.neighbour.From < m.neighbour.Until && m.neighbour.From <= now
		switch {
		case len(m.Changes) > 0 && m.Changes[0].At <= now && (!neighbourDue || m.Changes[0].At <= m.neighbour.From):
			m.recover(m.Changes[0].At)
			m.Amount, m.Changes = m.Changes[0].Amount, m.Changes[1:]
		case neighbourDue:
			m.recover(m.neighbour.From)
			m.spend(m.neighbour.Share * m.worth(step))
			m.neighbour.From += step
		default:
			m.recover(now)
			return
		}
	}
}

// recover gives back what the algorithm frees by now.
func (m *meter) recover(now time.Duration) {
	switch m.Algorithm {
	case Bucket:
		m.used = max(0, m.used-m.worth(now-m.now))
	case Fixed:
		if now >= m.windowEnd() {
			m.used = 0
		}
	case Sliding:
		for len(m.charges) > 0 && m.charges[0].expires <= now {
			m.used = max(0, m.used-m.charges[0].amount)
			m.charges = m.charges[1:]
		}
	}
	m.now = now
}

func (m *meter) windowEnd() time.Duration {
	gone := (m.now + time.Duration(m.Phase*float64(m.Window))) % m.Window
	return m.now + m.Window - gone
}

// wait returns the time until amount fits, which is 0 only if it fits now.
func (m *meter) wait(amount float64) time.Duration {
	return m.untilFreed(m.used + m.writing + amount - m.capacity())
}

func (m *meter) untilFreed(amount float64) time.Duration {
	switch {
	case amount <= tolerance:
		return 0
	case m.Algorithm == Fixed:
		return m.windowEnd() - m.now
	case m.Algorithm == Bucket && m.Amount > 0:
		return time.Duration(math.Ceil(amount / m.Amount * float64(m.Per)))
	case len(m.charges) > 0 && amount == m.used:
		return m.charges[len(m.charges)-1].expires - m.now
	}
	for _, charge := range m.charges {
		if amount -= charge.amount; amount <= tolerance {
			return charge.expires - m.now
		}
	}
	return m.Window
}
