package throttle

import (
	"cmp"
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// These tests hold the promises that a few calls can show. Whole jobs are judged in internal/sweep.

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A driver is a throttle, a clock and a long backlog.
type driver struct {
	*Throttle
	t     fataler
	clock time.Time
}

type fataler interface{ Fatalf(string, ...any) }

func drive(t fataler, config Config) *driver { return &driver{New(config), t, epoch} }

var (
	plenty = Backlog{Requests: 1e6, InputTokens: 1e9}
	small  = Demand{InputTokens: 100, MaxTokens: 400}
)

// admit waits for a permit, and returns nil if only a Settle can help.
func (d *driver) admit(demand Demand) *Permit {
	var wait Wait
	for range 10_000 {
		var permit *Permit
		permit, wait = d.Admit(d.clock, demand, plenty)
		if permit != nil || wait.For == 0 {
			return permit
		}
		d.clock = d.clock.Add(wait.For)
	}
	d.t.Fatalf("the waits never end: %+v", wait)
	return nil
}

// exchange sends one request, ends it a millisecond later, and returns when it was sent.
func (d *driver) exchange(demand Demand, outcome Outcome) time.Duration {
	permit := d.admit(demand)
	sent := d.clock.Sub(epoch)
	d.clock = d.clock.Add(time.Millisecond)
	d.Settle(d.clock, permit, outcome)
	return sent
}

func answered(readings ...Reading) Outcome {
	return Outcome{Usage: record.Usage{InputTokens: 100, OutputTokens: 50}, Readings: readings}
}

// bucketOf is the reading of a bucket that holds a minute's worth.
func bucketOf(dimension planner.Dimension, limit, remaining float64) Reading {
	return Reading{Dimension: dimension, Limit: limit, Remaining: remaining, Reset: duration((limit - remaining) / limit * minute)}
}

func TestCeilingsHoldOverAnyMinute(t *testing.T) {
	generous := bucketOf(planner.Requests, 10_000, 9_999)
	tests := []struct {
		name    string
		config  Config
		outcome Outcome
		most    int
	}{
		{"requests", Config{Ceilings: planner.Limits{RPM: 40}}, answered(), 40},
		{"refused requests count", Config{Ceilings: planner.Limits{RPM: 4}}, Outcome{Ending: Throttled}, 4},
		{"below the provider's limit", Config{Ceilings: planner.Limits{RPM: 40}}, answered(generous), 40},
		{"tokens", Config{Ceilings: planner.Limits{TPM: 3000}}, answered(), 20},
		{"input tokens", Config{Ceilings: planner.Limits{ITPM: 3000}}, answered(), 30},
		{"output tokens", Config{Ceilings: planner.Limits{OTPM: 3000}}, answered(), 60},
		{"larger than the ceiling goes alone", Config{Ceilings: planner.Limits{TPM: 70}}, answered(), 1},
		{"a share of a flag", Config{Share: 0.5, Ceilings: planner.Limits{RPM: 40}}, answered(), 20},
		{"a share of the provider's limit", Config{Share: 0.003}, answered(generous), 30},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			d := drive(t, tt.config)
			var sent []time.Duration
			for i := range 3*tt.most + 1 {
				if sent = append(sent, d.exchange(small, tt.outcome)); i >= tt.most && sent[i]-sent[i-tt.most] < time.Minute {
					t.Fatalf("%d requests within %v", tt.most+1, sent[i]-sent[i-tt.most])
				}
			}
			if last := sent[len(sent)-1]; last > 185*time.Second && tt.outcome.Ending == Answered {
				t.Errorf("three minutes' worth took %v", last)
			}
		})
	}
}

func TestTheProvidersCountGovernsWithinTheFlag(t *testing.T) {
	for name, reading := range map[string]Reading{
		"the same limit":    bucketOf(planner.Requests, 40, 39),
		"only what remains": {Dimension: planner.Requests, Limit: Unknown, Remaining: 39, Reset: Unknown},
	} {
		d := drive(t, Config{Ceilings: planner.Limits{RPM: 40}})
		for range 50 {
			if sent := d.exchange(small, answered(reading)); sent > 30*time.Second {
				t.Fatalf("%s: waited until %v, though the provider has room", name, sent)
			}
		}
	}
}

func TestWaitsForWhatTheHeadersSay(t *testing.T) {
	const day = 24 * time.Hour
	tests := []struct {
		name        string
		reading     Reading
		demand      Demand
		least, most time.Duration
	}{
		{"empty bucket", bucketOf(planner.Tokens, 6000, 0), small, 4 * time.Second, 10 * time.Second},
		{"larger than the bucket goes when it is full", bucketOf(planner.Tokens, 6000, 3000), Demand{InputTokens: 9000}, 29 * time.Second, 31 * time.Second},
		{"window", Reading{Dimension: planner.Requests, Limit: 60, Remaining: 0, Reset: 0}, small, time.Second, 5 * time.Second},
		{"unknown", Reading{Dimension: planner.Tokens, Limit: Unknown, Remaining: Unknown, Reset: Unknown}, small, 0, time.Second},
		{"a day's requests are no pace", Reading{Dimension: planner.Requests, Window: day, Limit: 1440, Remaining: 1000, Reset: 440 * time.Minute}, small, 0, time.Second},
		{"a day's requests trickle back", Reading{Dimension: planner.Requests, Window: day, Limit: 1440, Remaining: 0, Reset: day}, small, time.Minute, 70 * time.Second},
		{"a spent day is put to the provider", Reading{Dimension: planner.Requests, Window: day, Limit: 50, Remaining: 0, Reset: day}, small, 0, time.Second},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			d := drive(t, Config{})
			d.exchange(small, answered(tt.reading))
			if sent := d.exchange(tt.demand, answered()); sent < tt.least || sent > tt.most {
				t.Errorf("the next request went at %v, want %v to %v", sent, tt.least, tt.most)
			}
			if rpm := d.State(d.clock).Limits.RPM; tt.reading.Window == day && rpm != 0 {
				t.Errorf("a daily limit became %v a minute", rpm)
			}
		})
	}
}

func TestHeadersOnRefusalsAloneSetNoFalsePace(t *testing.T) {
	for _, limit := range []float64{Unknown, 600} {
		d := drive(t, Config{})
		spent := Reading{Dimension: planner.Requests, Limit: limit, Remaining: 0, Reset: Unknown}
		d.exchange(small, Outcome{Ending: Throttled, Readings: []Reading{spent}})
		for range 100 {
			d.exchange(small, answered())
		}
		if took := d.clock.Sub(epoch); took > 20*time.Second {
			t.Errorf("with a limit of %v, 100 requests took %v", limit, took)
		}
	}
}

func TestCachedInputIsFreeWhereTheProviderSaysSo(t *testing.T) {
	cached := Demand{InputTokens: 5000, CachedTokens: 4900}
	outcome := Outcome{Usage: record.Usage{InputTokens: 5000, CachedTokens: 4900, OutputTokens: 10}}
	for _, free := range []bool{true, false} {
		d := drive(t, Config{CacheReadsFree: free, Ceilings: planner.Limits{ITPM: 10_000}})
		for range 10 {
			d.exchange(cached, outcome)
		}
		if took := d.clock.Sub(epoch); took < time.Minute != free {
			t.Errorf("with CacheReadsFree %v, ten requests took %v", free, took)
		}
	}
}

func TestOneEpisodeOf429sIsOnePauseAndOneProbe(t *testing.T) {
	d := drive(t, Config{})
	var permits []*Permit
	for range 20 {
		permits = append(permits, d.admit(small))
	}
	d.clock = d.clock.Add(100 * time.Millisecond)
	for _, permit := range permits[10:] {
		d.Settle(d.clock, permit, Outcome{Ending: Throttled, RetryAfter: 3 * time.Second})
	}
	want := d.clock.Add(3 * time.Second)
	if got := d.State(d.clock).PausedUntil; got.Sub(want).Abs() > time.Microsecond {
		t.Errorf("paused until %v, want %v", got, want)
	}
	if d.admit(small); d.clock.Sub(want).Abs() > time.Microsecond {
		t.Errorf("the probe went at %v, want %v", d.clock, want)
	}
	if d.admit(small); d.clock.Sub(want) < 100*time.Millisecond {
		t.Errorf("the next request followed after %v, before a refusal could come back", d.clock.Sub(want))
	}
}

func TestUnbroken429sAreAskedEverMoreRarely(t *testing.T) {
	for _, retryAfter := range []time.Duration{0, time.Millisecond} {
		d := drive(t, Config{})
		requests := 0
		for ; d.exchange(small, Outcome{Ending: Throttled, RetryAfter: retryAfter}) < 10*time.Minute; requests++ {
		}
		if requests < 15 || requests > 50 {
			t.Errorf("with Retry-After %v: %d requests in ten minutes", retryAfter, requests)
		}
		for range 200 {
			d.exchange(small, answered())
		}
		if took := d.clock.Sub(epoch); took > 12*time.Minute {
			t.Errorf("with Retry-After %v: 200 answers afterwards took until %v", retryAfter, took)
		}
	}
}

func TestOpeningPool(t *testing.T) {
	tests := []struct {
		name   string
		config Config
		demand Demand
		want   int
	}{
		{"a ceiling", Config{MaxConcurrency: 7, Ceilings: planner.Limits{RPM: 1000}}, small, 7},
		{"self-hosted", Config{SelfHosted: true}, small, modestPool},
		{"full packs", Config{}, Demand{InputTokens: 300_000, Embed: true}, 2},
	}
	for _, tt := range tests {
		d := drive(t, tt.config)
		got := 0
		for d.admit(tt.demand) != nil {
			got++
		}
		if state := d.State(d.clock); got != tt.want || state.InFlight != got || state.Concurrency != got {
			t.Errorf("%s: %d went, want %d; the state is %+v", tt.name, got, tt.want, state)
		}
	}
}

func TestASilentServerGetsFewProbes(t *testing.T) {
	for _, most := range []int{0, 3} {
		d := drive(t, Config{SelfHosted: true, MaxConcurrency: most})
		d.exchange(small, answered())
		pool, sent := d.State(d.clock).Concurrency, 0
		for d.admit(small) != nil && d.clock.Sub(epoch) < 10*time.Minute {
			sent++
		}
		// They go after 2, 10, 42 and 170 seconds.
		if want := cmp.Or(most, pool+4); sent != want {
			t.Errorf("with a ceiling of %d and a pool of %d, %d went, want %d", most, pool, sent, want)
		}
	}
}

func TestLostRequestsFreeTheirSlotsButNotTheCeiling(t *testing.T) {
	d := drive(t, Config{MaxConcurrency: 3})
	lost := []*Permit{d.admit(small), d.admit(small)}
	for d.clock.Sub(epoch) < 5*time.Second {
		d.exchange(small, answered())
	}
	if state := d.State(d.clock); state.Lost != 2 || state.InFlight != 2 || d.admit(small) == nil || d.admit(small) != nil {
		t.Errorf("state = %+v, and one more should go", state)
	}
	d.Settle(d.clock, lost[0], answered())
	d.Settle(d.clock, lost[1], Outcome{Ending: TimedOut})
	if state := d.State(d.clock); state.Lost != 0 || state.InFlight != 1 {
		t.Errorf("state = %+v", state)
	}
}

func TestPackTokens(t *testing.T) {
	tests := []struct {
		name        string
		config      Config
		backlog     int
		least, most int
	}{
		{"nothing is known yet", Config{}, 1e9, untriedPack, untriedPack},
		{"only requests are scarce", Config{Ceilings: planner.Limits{RPM: 3}}, 1e9, 0, 0},
		{"a small quota", Config{Ceilings: planner.Limits{TPM: 40_000}}, 1e9, 1000, 10_000},
		{"few requests", Config{Ceilings: planner.Limits{TPM: 40_000, RPM: 3}}, 1e9, 13_334, 40_000},
		{"an untried server", Config{SelfHosted: true}, 1e9, untriedPack, untriedPack},
	}
	for _, tt := range tests {
		if got := New(tt.config).PackTokens(epoch, Backlog{InputTokens: tt.backlog}); got < tt.least || got > tt.most {
			t.Errorf("%s: PackTokens = %d, want %d to %d", tt.name, got, tt.least, tt.most)
		}
	}
	d := drive(t, Config{})
	for range 100 {
		d.exchange(Demand{InputTokens: 16_000, Embed: true}, Outcome{})
	}
	if got := d.PackTokens(d.clock, plenty); got != 40_000 {
		t.Errorf("after 1.6M tokens with no limit in sight, PackTokens = %d", got)
	}
}

func TestPacksSpareADailyQuotaOfRequests(t *testing.T) {
	d := drive(t, Config{})
	daily := Reading{Dimension: planner.Requests, Window: 24 * time.Hour, Limit: 101, Remaining: 100, Reset: Unknown}
	d.exchange(Demand{InputTokens: 100, Embed: true}, answered(daily, bucketOf(planner.Tokens, 1e6, 1e6-100)))
	if got := d.PackTokens(d.clock, Backlog{InputTokens: 1e7}); got < 1e5 || got > 2e5 {
		t.Errorf("PackTokens = %d, with 100 requests left for 10M tokens", got)
	}
}

func TestTheLedgerHasABound(t *testing.T) {
	var l ledger
	for i := range 600_000 {
		now := float64(i) / 2000
		l.advance(now, minute)
		l.record(now, &tally{sent: 1})
	}
	if len(l.entries) > 20_000 || math.Abs(l.lastMinute.sent-2000*(minute+guard)) > 50 {
		t.Errorf("%d entries, with %v requests in the last minute", len(l.entries), l.lastMinute.sent)
	}
}

func anyReading(t *rapid.T) Reading {
	amount := rapid.SampledFrom([]float64{Unknown, 0, 1, 3, 60, 1000, 1e6, 1e18, math.Inf(1), math.NaN()})
	span := rapid.SampledFrom([]time.Duration{Unknown, 0, time.Millisecond, time.Second, 42500 * time.Millisecond, time.Minute, time.Hour, math.MaxInt64})
	return Reading{
		Dimension: rapid.SampledFrom(planner.Dimensions[:]).Draw(t, "dimension"),
		Window:    rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, 24 * time.Hour}).Draw(t, "window"),
		Limit:     amount.Draw(t, "limit"), Remaining: amount.Draw(t, "remaining"),
		Rounding: rapid.SampledFrom([]float64{0, 1000}).Draw(t, "rounding"),
		Reset:    span.Draw(t, "reset"), ResetFromReply: rapid.Bool().Draw(t, "from reply"),
	}
}

// Whatever a server says, an idle throttle names a time at which it lets a request go, and its figures stay numbers.
func TestNonsenseNeverWedgesIt(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		d := drive(r, Config{})
		count := rapid.SampledFrom([]int{0, 1, 100, 1e9})
		for range 40 {
			permit := d.admit(Demand{InputTokens: count.Draw(r, "input"), MaxTokens: count.Draw(r, "cap")})
			if permit == nil {
				r.Fatal("it waits for a reply with nothing in flight")
			}
			d.clock = d.clock.Add(rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Minute}).Draw(r, "latency"))
			d.Settle(d.clock, permit, Outcome{
				Ending:   Ending(rapid.IntRange(0, int(Abandoned)).Draw(r, "ending")),
				Usage:    record.Usage{InputTokens: count.Draw(r, "used"), OutputTokens: count.Draw(r, "output")},
				Readings: rapid.SliceOfN(rapid.Custom(anyReading), 0, 2).Draw(r, "readings"),
			})
			s := d.State(d.clock)
			figures := []float64{s.Used, s.BurstSeconds, s.Plan.RequestsPerMinute, s.Load.Tokens, s.Limits.RPM, s.Limits.TPM, s.Limits.OTPM}
			if slices.ContainsFunc(figures, func(x float64) bool { return !(x >= 0) || math.IsInf(x, 0) }) {
				r.Fatalf("state %+v", s)
			}
		}
	})
}

func BenchmarkAdmitAndSettle(b *testing.B) {
	headers := []Reading{bucketOf(planner.Requests, 1e8, 1e8-1), bucketOf(planner.Tokens, 1e11, 1e11-400)}
	for name, readings := range map[string][]Reading{"no headers": nil, "headers": headers} {
		b.Run(name, func(b *testing.B) {
			d, outcome := drive(b, Config{}), answered(readings...)
			var out [64]*Permit
			for i := 0; b.Loop(); i = (i + 1) % len(out) {
				if d.clock = d.clock.Add(100 * time.Microsecond); out[i] != nil {
					d.Settle(d.clock, out[i], outcome)
				}
				out[i], _ = d.Admit(d.clock, small, plenty)
			}
		})
	}
}
