package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

func perMinute(requests float64) quota.Config {
	return quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: requests}}}
}

func TestHeaderStyles(t *testing.T) {
	tests := []struct {
		style HeaderStyle
		path  string
		want  string
	}{
		{FullHeaders, chatPath, "retry-after-ms=30000 retry-after=30 x-ratelimit-limit-requests=2 x-ratelimit-remaining-requests=0 x-ratelimit-reset-requests=1m0s"},
		{FullHeaders, "/messages", "anthropic-ratelimit-requests-limit=2 anthropic-ratelimit-requests-remaining=0 anthropic-ratelimit-requests-reset=2000-01-01T00:01:00Z retry-after=30"},
		{RemainingOnly, chatPath, "retry-after=30 x-ratelimit-remaining-requests=0"},
		{RetryAfterOnly, chatPath, "retry-after=30"},
		{NoHeaders, chatPath, ""},
	}
	for _, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			server := New(Config{Quota: perMinute(2), Headers: tt.style})
			c, body := clientOf(server), chatBody("a", `,"max_tokens":50`)
			c.post(tt.path, body).expect(t, 200)
			c.post(tt.path, body).expect(t, 200)
			var got []string
			for name, values := range c.post(tt.path, body).expect(t, 429).header {
				if name := strings.ToLower(name); strings.Contains(name, "ratelimit") || strings.Contains(name, "retry") {
					got = append(got, name+"="+values[0])
				}
			}
			if slices.Sort(got); strings.Join(got, " ") != tt.want {
				t.Errorf("style %d at %s: headers %q, want %q", tt.style, tt.path, got, tt.want)
			}
			time.Sleep(30 * time.Second)
			c.post(tt.path, body).expect(t, 200)
			if ledger := server.Ledger(); ledger.Requests != 4 || ledger.Throttled != 1 || ledger.Billed["a"].Live != 3 {
				t.Errorf("ledger = %+v", ledger)
			}
		})
	}
}

func TestEachModelHasItsOwnLimits(t *testing.T) {
	c := clientOf(New(Config{Quota: perMinute(1), ModelQuotas: map[string]quota.Config{
		"daily": {Limits: []quota.Limit{{Dimension: planner.Requests, Amount: 1, Per: quota.Day}}},
		"small": {Limits: []quota.Limit{{Dimension: planner.Tokens, Amount: 10}}},
	}}))
	ask := func(model string) exchange {
		return c.post("/responses", `{"model":"`+model+`","input":"a","max_output_tokens":50}`)
	}
	for _, model := range []string{"one", "two", "daily"} {
		ask(model).expect(t, 200)
	}
	ask("one").expect(t, 429, "error/message", "Rate limit reached for one on requests per min (RPM).")
	ask("daily").expect(t, 429, "error/message", "Rate limit reached for daily on requests per day (RPD).")
	ask("small").expect(t, 429, "error/message", "Request too large for small on tokens per min (TPM): Limit 10, Requested 50.")
}

func TestSlotsQueueAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := New(Config{
			Slots: 2, Queue: 3, Latency: Latency{Base: time.Second, PerOutputToken: 100 * time.Millisecond},
			OutputLength: func(r *Request) int { return 10 * len(r.Prompt) },
		})
		start := time.Now()
		var group sync.WaitGroup
		for range 7 {
			group.Go(func() { clientOf(server).chat("ab") })
		}
		group.Wait()
		ledger := server.Ledger()
		if took := time.Since(start); took != 9*time.Second || ledger.Overflowed != 2 || ledger.PeakInFlight != 5 {
			t.Errorf("took %v with %+v; want three rounds of 3s, 2 refused and 5 in flight", took, ledger)
		}
	})
}

func TestClientThatHangsUpStillPays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := New(Config{Latency: Latency{Base: time.Minute}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := clientOf(server).do(ctx, http.MethodPost, chatPath, chatBody("a", "")).err
		clientOf(server).chat("a").expect(t, 200)
		ledger := server.Ledger()
		if !errors.Is(err, context.DeadlineExceeded) || ledger.Abandoned != 1 || ledger.Billed["a"] != (Bills{Live: 2, Lost: 1}) || ledger.Repaid() != 0 {
			t.Errorf("error %v, ledger %+v", err, ledger)
		}
	})
}

func TestFaults(t *testing.T) {
	tests := []struct {
		fault  Fault
		status int
		says   string
		err    error
		bills  Bills
	}{
		{fault: ServerError, status: 500, says: "server_error"},
		{fault: BadGateway, status: 502, says: "<html>"},
		{fault: Unavailable, status: 503, says: "overloaded"},
		{fault: ErrorIn200, status: 200, says: `{"error"`},
		{fault: Unreachable, err: syscall.ECONNREFUSED},
		{fault: Reset, err: syscall.ECONNRESET},
		{fault: TruncatedBody, status: 200, says: "chatcmpl", err: io.ErrUnexpectedEOF, bills: Bills{Live: 1, Lost: 1}},
		{fault: Hang, err: context.DeadlineExceeded},
	}
	for _, tt := range tests {
		configs := map[string]Config{
			"at random":    {Faults: map[Fault]float64{tt.fault: 1}},
			"by script":    {Script: func(*Request) *Reply { return &Reply{Fault: tt.fault} }},
			"in an outage": {Outages: []Outage{{Length: time.Hour, Fault: tt.fault}}},
		}
		for how, config := range configs {
			synctest.Test(t, func(t *testing.T) {
				server := New(config)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				got, ledger := clientOf(server).do(ctx, http.MethodPost, chatPath, chatBody("a", "")), server.Ledger()
				if got.status != tt.status || !strings.Contains(got.body, tt.says) || !errors.Is(got.err, tt.err) {
					t.Errorf("fault %d %s: got %+v", tt.fault, how, got)
				}
				if ledger.Billed["a"] != tt.bills || ledger.Faults+ledger.DuringOutage != 1 {
					t.Errorf("fault %d %s: ledger %+v", tt.fault, how, ledger)
				}
			})
		}
	}
}

func TestFaultsFollowTheirSeedAndShare(t *testing.T) {
	statuses := func(seed uint64) string {
		c, all := clientOf(New(Config{Seed: seed, Faults: map[Fault]float64{ServerError: 0.1, Unavailable: 0.2}})), strings.Builder{}
		for range 1000 {
			fmt.Fprintln(&all, c.chat("a").status)
		}
		return all.String()
	}
	first := statuses(1)
	if first != statuses(1) || first == statuses(2) {
		t.Error("the faults must depend on the seed, and on nothing else")
	}
	if a, b := strings.Count(first, "500"), strings.Count(first, "503"); a < 70 || a > 130 || b < 160 || b > 240 {
		t.Errorf("%d and %d faults, want about 100 and 200", a, b)
	}
}

func TestOutageBeginsAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(New(Config{Outages: []Outage{{Start: time.Minute, Length: 2 * time.Minute}}}))
		for _, status := range []int{200, 503, 503, 200} {
			c.chat("a").expect(t, status)
			time.Sleep(time.Minute)
		}
	})
}

func TestScript(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replies := map[string]*Reply{
			"raw":     {Status: 402, Body: `{"error":"pay"}`, Header: http.Header{"retry-after": {"7"}}, Delay: time.Hour},
			"refused": {Answer: &Answer{Text: "No, never.", Refused: true}},
		}
		server := New(Config{
			Script:    func(r *Request) *Reply { return replies[r.Prompt] },
			LoseReply: func(r *Request) bool { return r.Prompt == "lost" },
		})
		c, start := clientOf(server), time.Now()
		if raw := c.chat("raw").expect(t, 402, "error", "pay"); raw.header.Get("Retry-After") != "7" || time.Since(start) != time.Hour {
			t.Errorf("headers %v after %v", raw.header, time.Since(start))
		}
		c.chat("refused").expect(t, 200, "choices/0/message/refusal", "No, never.", "choices/0/message/content", "null", "usage/completion_tokens", "3")
		if err := c.chat("lost").err; !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("a lost reply gave %v", err)
		}
		if got := fmt.Sprint(server.Ledger().Billed); got != "map[lost:{1 0 1} refused:{1 0 0}]" {
			t.Errorf("billed %s", got)
		}
	})
}

func TestOverASocket(t *testing.T) {
	faults := map[string]Fault{"reset": Reset, "cut": TruncatedBody}
	listener := httptest.NewServer(New(Config{Script: func(r *Request) *Reply { return &Reply{Fault: faults[r.Prompt]} }}))
	defer listener.Close()
	c := client{listener.Client().Transport, listener.URL + "/openai/v1", http.Header{}}
	c.chat("fine").expect(t, 200, "choices/0/finish_reason", "stop")
	if got := c.chat("reset"); got.err == nil || got.status != 0 {
		t.Errorf("a reset gave %+v", got)
	}
	if got := c.chat("cut"); !errors.Is(got.err, io.ErrUnexpectedEOF) || got.status != 200 {
		t.Errorf("a truncated body gave %+v", got)
	}
}

func TestDemoEnforcesItsLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := Demo("")
		clientOf(server).get("/models").expect(t, 200, "data/0/id", "demo-chat", "data/1/id", "demo-embed")
		var group sync.WaitGroup
		for range 200 {
			group.Go(func() { clientOf(server).chat("a") })
		}
		group.Wait()
		if ledger := server.Ledger(); ledger.Throttled != 100 || len(ledger.Billed) != 0 {
			t.Errorf("ledger = %+v, want half throttled and no text kept", ledger)
		}
	})
}
