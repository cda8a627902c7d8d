package backoff

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestWait keeps an absurd header from overflowing a Duration.
const longestWait = 365 * 24 * time.Hour

// RetryAfter returns the wait that a reply asks for in retry-after-ms, or else in Retry-After
// as seconds or a date. It is 0 when there is none. A date is measured from the reply's own
// Date if it has one, since the two clocks may differ, and otherwise from now.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	if wait, ok := parseAmount(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait
	}
	value := strings.TrimSpace(header.Get("Retry-After"))
	if value == "" {
		return 0
	}
	if wait, ok := parseAmount(value, time.Second); ok {
		return wait
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(0, at.Sub(now)), longestWait)
}

func parseAmount(text string, unit time.Duration) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(amount >= 0) {
		return 0, false
	}
	return time.Duration(min(amount*float64(unit), float64(longestWait))), true
}
