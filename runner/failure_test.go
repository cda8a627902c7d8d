package runner_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

func TestAttemptsByFailure(t *testing.T) {
	tests := []struct {
		name     string
		reply    *simulator.Reply
		kind     record.FailureKind
		attempts int
	}{
		{"400", refusal(400, "invalid_request_error", "bad"), record.BadRequest, 1},
		{"500", refusal(500, "server_error", "oops"), record.ServerError, 7},
		{"503", refusal(503, "server_error", "busy"), record.ServerError, 7},
		{"a broken connection", &simulator.Reply{Fault: simulator.Reset}, record.Connection, 7},
		{"an error in a 200", &simulator.Reply{Fault: simulator.ErrorIn200}, record.ServerError, 7},
		{"a time-out", &simulator.Reply{Fault: simulator.Hang}, record.Timeout, 3},
	}
	texts := numbered(200)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			inRig(t, simulator.Config{Quota: perMinute(600), Script: refusing(tt.reply, texts[3])}, func(r *rig) {
				r.input(texts...)
				r.job.Retries.Backoff.Jitter = backoff.None
				for range 2 {
					summary := r.run(runner.ErrRowsFailed)
					r.wantAnswers(texts, texts[3])
					if line := r.lines("")[3]; line.Error.Kind != tt.kind || line.Attempts != tt.attempts || summary.Failed != tt.attempts {
						r.Errorf("%d attempts (%d seen), ending in %+v", line.Attempts, summary.Failed, line.Error)
					}
					if outage := r.said("outage"); outage != "" {
						r.Errorf("one row opened the circuit: %s", outage)
					}
				}
			})
		})
	}
}

func TestRowsThatAlwaysDraw500FailAloneWhereverTheyStand(t *testing.T) {
	texts := numbered(100)
	for _, bad := range [][]string{texts[:12], texts[40:52], texts[88:]} {
		inRig(t, simulator.Config{Quota: perMinute(600), Script: refusing(refusal(500, "server_error", "oops"), bad...)}, func(r *rig) {
			r.input(texts...)
			if r.run(runner.ErrRowsFailed); r.took > 3*time.Minute {
				r.Errorf("took %v", r.took)
			}
			r.wantAnswers(texts, bad...)
		})
	}
}

func TestAnOutageSpendsNoAttempts(t *testing.T) {
	for _, fault := range []simulator.Fault{simulator.Unavailable, simulator.Unreachable, simulator.BadGateway, simulator.ServerError, simulator.Reset} {
		outage := simulator.Outage{Start: 10 * time.Second, Length: 10 * time.Minute, Fault: fault}
		inRig(t, simulator.Config{Quota: perMinute(1200), Outages: []simulator.Outage{outage}}, func(r *rig) {
			texts := numbered(600)
			r.input(texts...)
			r.job.Retries.Max = new(0)
			r.sends(600)
			r.wantAnswers(texts)
			r.wantSaid("outage", "not answering", "is back")
			if probes := r.server.Ledger().DuringOutage; probes > 80 || r.took > 11*time.Minute+10*time.Second {
				r.Errorf("fault %d: %d requests in the outage, and took %v", fault, probes, r.took)
			}
		})
	}
}

func TestRequestsThatHangHoldNoOtherRowBack(t *testing.T) {
	for name, config := range map[string]simulator.Config{
		"a few":      {Slots: 8, Faults: map[simulator.Fault]float64{simulator.Hang: 0.01}},
		"a blackout": {Quota: perMinute(480), Outages: []simulator.Outage{{Start: 20 * time.Second, Length: 10 * time.Second, Fault: simulator.Hang}}},
	} {
		for _, kind := range []record.Kind{record.Chat, record.Embed} {
			inRig(t, config, func(r *rig) {
				texts := numbered(2000)
				r.input(texts...)
				if r.job.Kind = kind; kind == record.Embed {
					r.job.Limits.Pack = 1
				}
				began, observe, inTime := time.Now(), r.job.Observer, 0
				r.job.Observer = func(event runner.Event) {
					if progress, ok := event.(runner.Progress); ok && time.Since(began) < 5*time.Minute {
						inTime = progress.Done
					}
					observe(event)
				}
				r.sends(2000)
				r.wantAnswers(texts)
				r.wantNoneRepaid()
				r.wantSaid("timeout", "--timeout 10m")
				if inTime < 1950 || r.said("outage") != "" {
					r.Errorf("%s, %v: %d rows were done in five minutes, of which 250 s would do; %s", name, kind, inTime, r.said("outage"))
				}
			})
		}
	}
}

func TestWaysOfStopping(t *testing.T) {
	slowDown := refusal(429, "rate_limit_exceeded", "slow down")
	forADay := refusal(429, "rate_limit_exceeded", "slow down")
	forADay.Header = http.Header{"Retry-After": {"86400"}}
	const s, m = time.Second, time.Minute
	tests := []struct {
		name        string
		after       int64 // good replies
		reply       *simulator.Reply
		maxWait     time.Duration
		want        runner.Reason
		least, most time.Duration
		retryIn     time.Duration
	}{
		{"a wrong key", 0, refusal(401, "invalid_api_key", "no"), 0, runner.ErrUnauthorized, 0, s, 0},
		{"credit runs out", 50, refusal(429, "insufficient_quota", "pay"), 0, runner.ErrNoCredit, 0, 10 * s, 0},
		{"an unknown model", 0, refusal(404, "model_not_found", "no"), 0, runner.ErrUnknownModel, 0, s, 0},
		{"a bad parameter", 0, refusal(400, "invalid_request_error", "no"), 0, runner.ErrAllFailing, 0, 10 * s, 0},
		{"a dead URL", 0, &simulator.Reply{Fault: simulator.Unreachable}, 0, runner.ErrUnreachable, 0, 5 * s, 0},
		{"a URL that only fails", 0, &simulator.Reply{Fault: simulator.BadGateway}, 0, runner.ErrUnreachable, 0, 20 * s, 0},
		{"a dead URL, with patience typed", 0, &simulator.Reply{Fault: simulator.Unreachable}, 5 * m, runner.ErrMaxWait, 4 * m, 5*m + s, 0},
		{"a server that is loading", 0, refusal(503, "unavailable_error", "Loading model"), 0, runner.ErrMaxWait, 59 * m, 61 * m, 0},
		{"a long outage", 50, &simulator.Reply{Fault: simulator.Unavailable}, 0, runner.ErrMaxWait, 59 * m, 61 * m, 0},
		{"unbroken 429s", 50, slowDown, 10 * m, runner.ErrMaxWait, 8 * m, 11 * m, 0},
		{"a wait known to be longer", 50, forADay, 0, runner.ErrMaxWait, 0, 10 * s, 24 * time.Hour},
		{"a daily quota", 50, refusal(429, "rate_limit_exceeded", "Rate limit reached on requests per day (RPD): Limit 50"), 0, runner.ErrDailyQuota, 0, 10 * s, 24 * time.Hour},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var seen atomic.Int64
			script := func(*simulator.Request) *simulator.Reply {
				if n := seen.Add(1); n > tt.after {
					return tt.reply
				}
				return nil
			}
			inRig(t, simulator.Config{Quota: perMinute(1200), Script: script}, func(r *rig) {
				r.input(numbered(1000)...)
				r.job.Retries.MaxWait = tt.maxWait
				summary := r.run(tt.want)
				if r.took < tt.least || r.took > tt.most || summary.Requests > 400 || summary.OK != summary.Answered {
					r.Errorf("took %v; summary %+v", r.took, summary)
				}
				if tt.retryIn > 0 && (time.Until(summary.RetryAt)-tt.retryIn).Abs() > tt.retryIn/10 {
					r.Errorf("told to return in %v", time.Until(summary.RetryAt))
				}
			})
		})
	}
}

func TestADailyQuotaIsWaitedOutWithinMaxWait(t *testing.T) {
	var spent atomic.Bool
	script := func(*simulator.Request) *simulator.Reply {
		if spent.Load() {
			return refusal(429, "rate_limit_exceeded", "Rate limit reached on tokens per day (TPD). Please try again in 20m0s.")
		}
		return nil
	}
	inRig(t, simulator.Config{Quota: perMinute(600), Script: script}, func(r *rig) {
		r.input(numbered(200)...)
		time.AfterFunc(5*time.Second, func() { spent.Store(true) })
		time.AfterFunc(20*time.Minute, func() { spent.Store(false) })
		if summary := r.sends(200); r.took > 21*time.Minute || summary.Failed > 20 {
			r.Errorf("took %v; summary %+v", r.took, summary)
		}
	})
}

func TestFastFailuresAmongSlowAnswersDoNotStopTheJob(t *testing.T) {
	script := func(request *simulator.Request) *simulator.Reply {
		if strings.ContainsAny(request.Prompt, "123") {
			return refusal(400, "invalid_request_error", "no")
		}
		return nil
	}
	inRig(t, simulator.Config{Script: script, Latency: simulator.Latency{Base: time.Minute}}, func(r *rig) {
		r.input(numbered(300)...)
		if summary := r.run(runner.ErrRowsFailed); summary.Missing > 0 {
			r.Errorf("summary %+v", summary)
		}
	})
}

func TestABadFirstStretchCannotBlockAJobForGood(t *testing.T) {
	texts := numbered(60)
	inRig(t, simulator.Config{Script: refusing(refusal(400, "invalid_request_error", "no"), texts[:30]...)}, func(r *rig) {
		r.input(texts...)
		r.job.Limits.Concurrency = 1
		r.run(runner.ErrAllFailing)
		r.run(runner.ErrRowsFailed)
		r.wantAnswers(texts, texts[:30]...)
	})
}

func TestADeadlineWarnsEarlyAndStopsOnTime(t *testing.T) {
	inRig(t, simulator.Config{Quota: perMinute(600)}, func(r *rig) {
		r.input(numbered(2000)...)
		began := time.Now()
		r.job.Deadline = began.Add(time.Minute)
		if r.run(runner.ErrDeadline); r.took > 62*time.Second || r.server.Ledger().Abandoned > 0 {
			r.Errorf("took %v", r.took)
		}
		for _, notice := range r.notices {
			if notice.Topic == "deadline" && notice.At.Sub(began) < 10*time.Second {
				return
			}
		}
		r.Errorf("no early warning among %+v", r.notices)
	})
}

func TestEachThrottleIsLoggedWithItsHeaders(t *testing.T) {
	var sent atomic.Bool
	script := func(*simulator.Request) *simulator.Reply {
		if sent.Swap(true) {
			return nil
		}
		reply := refusal(429, "rate_limit_exceeded", "slow down")
		reply.Header = http.Header{"Retry-After": {"7"}, "X-Ratelimit-Remaining-Tokens": {"12"}, "X-Ratelimit-Reset-Tokens": {"6s"}}
		return reply
	}
	inRig(t, simulator.Config{Script: script}, func(r *rig) {
		r.input("one")
		r.sends(1)
		r.wantSaid("throttled", "Row 1", "retry after 7s", "tokens: remaining 12 reset 6s")
		if attempts := r.lines("")[0].Attempts; attempts != 1 || r.took < 8*time.Second {
			r.Errorf("%d attempts in %v", attempts, r.took)
		}
	})
}

func TestRowsThatAlwaysDraw429DoNotHoldUpTheRest(t *testing.T) {
	texts := numbered(100)
	reply := refusal(429, "rate_limit_error", "This request would exceed the rate limit.")
	inRig(t, simulator.Config{Script: refusing(reply, texts[10], texts[20], texts[30], texts[40], texts[50], texts[60])}, func(r *rig) {
		r.input(texts...)
		r.job.Retries.MaxWait = 10 * time.Minute
		for range 2 {
			if summary := r.run(runner.ErrMaxWait); summary.OK != 94 {
				r.Errorf("after %v: %+v", r.took, summary)
			}
		}
	})
}

// Only some providers say in so many words that a request is larger than their whole limit.
func TestARowOverTheWholeLimitFailsThoughIts429IsPlain(t *testing.T) {
	texts := numbered(100)
	texts[10] = strings.Repeat("long ", 40_000)
	reply := refusal(429, "rate_limit_error", "This request would exceed the rate limit.")
	reply.Header = http.Header{"Anthropic-Ratelimit-Input-Tokens-Limit": {"30000"}, "Anthropic-Ratelimit-Input-Tokens-Remaining": {"30000"}}
	inRig(t, simulator.Config{Script: refusing(reply, texts[10])}, func(r *rig) {
		r.input(texts...)
		r.job.Endpoints[0].Provider, r.job.Output.KeepFields = "anthropic", []string{}
		r.run(runner.ErrRowsFailed)
		r.wantAnswers(texts, texts[10])
		if failure := r.lines("")[10].Error; failure.Kind != record.TooLong || r.took > 10*time.Minute {
			r.Errorf("after %v: %+v", r.took, failure)
		}
	})
}

func TestVectorsThatChangeLengthDuringARunAreRefused(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 8}, func(r *rig) {
		short := simulator.New(simulator.Config{Dimensions: 4})
		r.job.Kind, r.job.Limits.Pack, r.job.Limits.Concurrency = record.Embed, 1, 1
		r.job.Transport = batchTransport(func(request *http.Request) (*http.Response, error) {
			if r.server.Ledger().Requests > 0 {
				return short.RoundTrip(request)
			}
			return r.server.RoundTrip(request)
		})
		r.input("a", "b")
		r.run(runner.ErrRowsFailed)
		r.wantAnswers([]string{"a", "b"}, "b")
	})
}

func TestRowsMayAskOneModelForVectorsOfDifferentLengths(t *testing.T) {
	inRig(t, simulator.Config{Dimensions: 8}, func(r *rig) {
		short := simulator.New(simulator.Config{Dimensions: 4})
		r.job.Kind, r.job.Transport = record.Embed, batchTransport(func(request *http.Request) (*http.Response, error) {
			body, _ := request.GetBody()
			if text, _ := io.ReadAll(body); bytes.Contains(text, []byte(`"output_dimension":4`)) {
				return short.RoundTrip(request)
			}
			return r.server.RoundTrip(request)
		})
		r.input(`{"input":"a"}`, `{"input":"b","output_dimension":4}`)
		r.sends(2)
		if lines := r.lines(""); len(lines[0].Embedding) != 8 || len(lines[1].Embedding) != 4 {
			r.Errorf("lines %+v", lines)
		}
	})
}

// With no good row left to test the service, so many cannot be told from an outage in one run.
func TestALongLastStretchOf500sCannotBlockAJobForGood(t *testing.T) {
	texts := numbered(100)
	inRig(t, simulator.Config{Script: refusing(refusal(500, "server_error", "oops"), texts[60:]...)}, func(r *rig) {
		r.input(texts...)
		r.job.Retries.MaxWait = 10 * time.Minute
		r.run(runner.ErrMaxWait)
		r.run(runner.ErrRowsFailed)
		r.wantAnswers(texts, texts[60:]...)
	})
}
