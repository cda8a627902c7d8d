// Package backoff decides when to try again: exponential delays with jitter,
// the Retry-After header, and a circuit breaker that makes callers wait
// instead of failing. It holds no clock: times go in and waits come out.
package backoff

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// A Jitter is how a delay is spread, so that callers do not return together.
type Jitter string

// The kinds of jitter.
const (
	Full  Jitter = "full"  // anywhere from nothing to the whole delay
	Equal Jitter = "equal" // from half of the delay to all of it
	None  Jitter = "none"
)

// Defaults for the zero values of a Policy.
const (
	DefaultBase = time.Second
	DefaultMax  = 32 * time.Second
)

// A Policy is delay = min(Max, Base × 2^attempt), spread by Jitter.
// The zero value is DefaultBase, DefaultMax and Full.
type Policy struct {
	Base, Max time.Duration
	Jitter    Jitter
}

// Ceiling returns the delay before jitter. The first retry is attempt 0.
func (p Policy) Ceiling(attempt int) time.Duration {
	base, most := cmp.Or(p.Base, DefaultBase), cmp.Or(p.Max, DefaultMax)
	if attempt = max(0, attempt); base > most>>attempt {
		return most
	}
	return base << attempt
}

// Delay returns the wait before a retry. It is never less than floor, the server's own
// Retry-After, and the jitter then lies above the floor: else all callers would return at once.
func (p Policy) Delay(attempt int, floor time.Duration) time.Duration {
	ceiling := p.Ceiling(attempt)
	var fixed time.Duration
	switch p.Jitter {
	case None:
		fixed = ceiling
	case Equal:
		fixed = ceiling / 2
	}
	delay := max(fixed, floor)
	if spread := ceiling - fixed; spread > 0 {
		delay += rand.N(spread)
	}
	return delay
}
