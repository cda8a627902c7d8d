package backoff

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestDelaySpansItsRange(t *testing.T) {
	const s = time.Second
	tests := []struct {
		name             string
		policy           Policy
		attempt          int
		floor, low, high time.Duration
	}{
		{"full by default", Policy{}, 3, 0, 0, 8 * s},
		{"equal keeps half", Policy{Jitter: Equal}, 3, 0, 4 * s, 8 * s},
		{"none is exact", Policy{Base: 3 * s, Jitter: None}, 2, 0, 12 * s, 12 * s},
		{"capped", Policy{Jitter: None}, 6, 0, 32 * s, 32 * s},
		{"no overflow", Policy{Jitter: None}, 500, 0, 32 * s, 32 * s},
		{"jitter lies above the floor", Policy{}, 1, 60 * s, 60 * s, 62 * s},
		{"a floor beats the cap", Policy{Jitter: None}, 9, 60 * s, 60 * s, 60 * s},
		{"a low floor changes nothing", Policy{Jitter: None}, 2, s, 4 * s, 4 * s},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			least, most := time.Hour, time.Duration(0)
			for range 2000 {
				delay := tt.policy.Delay(tt.attempt, tt.floor)
				least, most = min(least, delay), max(most, delay)
			}
			slack := (tt.high - tt.low) / 20
			if least < tt.low || least > tt.low+slack || most > tt.high || most < tt.high-slack {
				t.Errorf("delays span %v to %v, want %v to %v", least, most, tt.low, tt.high)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	tests := []struct {
		name   string
		header http.Header
		want   time.Duration
	}{
		{"absent", http.Header{}, 0},
		{"seconds", http.Header{"Retry-After": {"7"}}, 7 * time.Second},
		{"a fraction", http.Header{"Retry-After": {"0.25"}}, 250 * time.Millisecond},
		{"milliseconds win", http.Header{"Retry-After": {"2"}, "Retry-After-Ms": {"1200"}}, 1200 * time.Millisecond},
		{"a date", http.Header{"Retry-After": {"Tue, 01 Jan 2030 00:01:00 GMT"}}, time.Minute},
		{"a date by the server's clock", http.Header{"Retry-After": {"Tue, 01 Jan 2030 05:00:09 GMT"}, "Date": {"Tue, 01 Jan 2030 05:00:00 GMT"}}, 9 * time.Second},
		{"a past date", http.Header{"Retry-After": {"Mon, 31 Dec 2029 23:00:00 GMT"}}, 0},
		{"negative", http.Header{"Retry-After": {"-1"}}, 0},
		{"not a number", http.Header{"Retry-After": {"NaN"}}, 0},
		{"absurd", http.Header{"Retry-After": {"1e300"}}, longestWait},
	}
	for _, tt := range tests {
		if got := RetryAfter(tt.header, epoch); got != tt.want {
			t.Errorf("%s: RetryAfter(%v) = %v, want %v", tt.name, tt.header, got, tt.want)
		}
	}
}

func isOpen(b *Breaker) bool {
	_, open := b.Open()
	return open
}

func TestBreakerOpensProbesAndCloses(t *testing.T) {
	var b Breaker
	slow := b.Begin(epoch)
	var last Attempt
	for range shortestRun {
		if isOpen(&b) {
			t.Fatal("opened early")
		}
		last = b.Begin(epoch)
		b.Failed(epoch, last, 0)
	}
	b.Succeeded(slow)
	if !isOpen(&b) || !b.Excuses(last) || b.Wait(epoch) != time.Second {
		t.Fatalf("after a run of failures and an older success: open %v, wait %v", isOpen(&b), b.Wait(epoch))
	}

	now := epoch.Add(100 * time.Second)
	probe := b.Begin(now)
	if b.Wait(now) == 0 {
		t.Error("a second probe may go beside the first")
	}
	b.Failed(now, probe, 0)
	if got := b.Wait(now); got != 10*time.Second {
		t.Errorf("wait 100 s into an outage = %v, want 10s", got)
	}
	b.Failed(now, b.Begin(now), time.Minute)
	if got := b.Wait(now); got != time.Minute {
		t.Errorf("wait after Retry-After = %v, want 1m", got)
	}
	b.Succeeded(b.Begin(now))
	if isOpen(&b) || b.Wait(now) != 0 || !b.UpAfter(probe) || b.Excuses(b.Begin(now)) {
		t.Error("a good probe did not end the outage")
	}
}

func TestBreakerStaysClosedOnAFlakyService(t *testing.T) {
	for _, rate := range []float64{0.087, 0.3} {
		var b Breaker
		random := rand.New(rand.NewPCG(1, 2))
		var slow []Attempt
		openings := 0
		for range 50_000 {
			// Failures return at once, and successes 200 attempts later.
			if attempt := b.Begin(epoch); random.Float64() < rate {
				was := isOpen(&b)
				if b.Failed(epoch, attempt, 0); isOpen(&b) && !was {
					openings++
				}
			} else if slow = append(slow, attempt); len(slow) > 200 {
				b.Succeeded(slow[0])
				slow = slow[1:]
			}
		}
		if openings > 5 {
			t.Errorf("at a failure rate of %v the circuit opened %d times", rate, openings)
		}
	}
}

func TestDismissedAttemptsNeitherOpenNorBreakARun(t *testing.T) {
	var b Breaker
	for range 100 {
		b.Dismiss(epoch, b.Begin(epoch))
	}
	if isOpen(&b) {
		t.Fatal("dismissed attempts opened the circuit")
	}
	for range shortestRun {
		b.Failed(epoch, b.Begin(epoch), 0)
		b.Dismiss(epoch, b.Begin(epoch))
	}
	if !isOpen(&b) {
		t.Error("dismissed attempts hid an outage")
	}
}
