package simulator

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/planner"
)

// accounts hold one quota for each model.
type accounts struct {
	mu      sync.Mutex
	byModel map[string]*quota.Account
}

// withAccount reads the clock under the lock, since an account's time must not go back.
func (s *Server) withAccount(model string, use func(account *quota.Account, now time.Duration)) {
	s.accounts.mu.Lock()
	defer s.accounts.mu.Unlock()
	account := s.accounts.byModel[model]
	if account == nil {
		config, own := s.config.ModelQuotas[model]
		if !own {
			config = s.config.Quota
		}
		account = quota.New(config)
		s.accounts.byModel[model] = account
	}
	use(account, time.Since(s.started))
}

func (s *Server) admit(model string, charge quota.Request) (statuses []quota.Status, refused *quota.Refusal) {
	s.withAccount(model, func(account *quota.Account, now time.Duration) {
		refused = account.Admit(now, charge)
		statuses = account.Status(now)
	})
	return statuses, refused
}

func (s *Server) reject(model string) (statuses []quota.Status) {
	s.withAccount(model, func(account *quota.Account, now time.Duration) {
		account.Reject(now)
		statuses = account.Status(now)
	})
	return statuses
}

func (s *Server) finish(model string, charge quota.Request) {
	s.withAccount(model, func(account *quota.Account, now time.Duration) { account.Finish(now, charge) })
}

// report writes the limits into a reply's headers, as far as the style tells them.
func (s *Server) report(header http.Header, r *Request, statuses []quota.Status) {
	for _, status := range statuses {
		name := strings.ReplaceAll(string(status.Dimension), "_", "-")
		if status.Per == quota.Day {
			name += "-day"
		}
		switch {
		case s.config.Headers == RemainingOnly:
			header.Set("x-ratelimit-remaining-"+name, whole(status.Remaining))
		case s.config.Headers != FullHeaders:
		case r.anthropic:
			reportAsAnthropic(header, "anthropic-ratelimit-"+name, status)
		default:
			header.Set("x-ratelimit-limit-"+name, whole(status.Limit))
			header.Set("x-ratelimit-remaining-"+name, whole(status.Remaining))
			header.Set("x-ratelimit-reset-"+name, status.Reset.Round(time.Millisecond).String())
		}
	}
}

func reportAsAnthropic(header http.Header, name string, status quota.Status) {
	if status.Dimension != planner.Requests {
		status.Remaining = min(status.Limit, math.Round(status.Remaining/1000)*1000)
	}
	header.Set(name+"-limit", whole(status.Limit))
	header.Set(name+"-remaining", whole(status.Remaining))
	header.Set(name+"-reset", time.Now().Add(status.Reset+time.Second-1).UTC().Format(time.RFC3339))
}

// whole rounds down, but not for the last bits of a float.
func whole(amount float64) string { return strconv.FormatInt(int64(amount+1e-6), 10) }

// tooMany words a 429. Its prose tells no more than the style's headers do.
func (s *Server) tooMany(r *Request, refused *quota.Refusal) *response {
	limit, style := describe(refused.Limit), s.config.Headers
	var message string
	switch {
	case refused.TooLarge():
		message = fmt.Sprintf("Request too large for %s on %s: Limit %s, Requested %s.", r.Model, limit, whole(refused.Capacity), whole(refused.Requested))
	case refused.Limit.Per == quota.Day || style == FullHeaders && !refused.Limit.Hidden:
		message = fmt.Sprintf("Rate limit reached for %s on %s.", r.Model, limit)
	default:
		message = "Too many requests."
	}
	out := (&refusal{http.StatusTooManyRequests, "rate_limit_exceeded", message}).to(r)
	if style == NoHeaders || refused.TooLarge() {
		return out
	}
	out.header.Set("Retry-After", whole(math.Ceil(refused.Wait.Seconds())))
	if style == FullHeaders && !r.anthropic {
		out.header.Set("Retry-After-Ms", whole(math.Ceil(refused.Wait.Seconds()*1000)))
	}
	return out
}

// describe names a limit as OpenAI does: "tokens per min (TPM)".
func describe(limit quota.Limit) string {
	what, initial, period, last := strings.ReplaceAll(string(limit.Dimension), "_", " "), "T", "min", "M"
	if limit.Dimension == planner.Requests {
		initial = "R"
	}
	if limit.Per == quota.Day {
		period, last = "day", "D"
	}
	return fmt.Sprintf("%s per %s (%sP%s)", what, period, initial, last)
}
