package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/throttle"
)

// Statuses that net/http has no name for.
const (
	statusProxyTimeout = 524
	statusOverloaded   = 529
)

// judge gives an error its verdict. The same rules hold at every address, since relays pass
// on other vendors' errors. Words decide only where a provider gives no code.
func (r *refusal) judge() Reply {
	passedOn := parseLimits(r.passedOn, time.Now())
	r.readings = slices.Concat(r.readings, passedOn)
	verdict, kind := r.byCause()
	if kind == "" {
		verdict, kind = r.byStatus()
		verdict = r.byHeader(verdict)
	}
	reply := failed(verdict, kind, r.message)
	reply.Failure.RequestID, reply.Readings, reply.RetryAfter = r.requestID, passedOn, r.wait()
	switch {
	case kind == record.DailyQuota:
		reply.RetryAfter = r.untilRenewal()
	case verdict == FailRow:
		reply.MaxInputs = r.maxInputs()
		reply.Oversized = reply.MaxInputs > 0 || r.isOversized()
	case verdict == Retry:
		reply.Trouble = r.trouble()
		reply.MaybeBilled = r.status == http.StatusGatewayTimeout || r.status == statusProxyTimeout
	}
	return reply
}

// byCause knows the errors whose status misleads. It returns no kind for any other.
func (r *refusal) byCause() (Verdict, record.FailureKind) {
	limited := r.status == http.StatusTooManyRequests
	invalid := r.status == http.StatusBadRequest
	switch {
	case r.hasCode("weight_exceeds_budget"):
		return FailRow, record.TooLong
	case r.hasCode("openrouter_in_flight_budget"):
		return Throttled, record.RateLimited
	case r.hasCode("insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
		"organization_usage_limit_exceeded", "enforced_spend_limit_reached", "billing_error", "billing_hard_limit_reached", "budget_exceeded"),
		invalid && r.names("you have reached your specified", "credit balance is too low"),
		limited && r.hasNoQuota():
		return Stop, record.NoCredit
	case r.hasCode("api_key_invalid", "invalid_api_key", "authentication_error", "auth_error", "token_not_found_in_db"),
		invalid && r.names("api key not valid", "pass a valid api key", "api key expired"):
		return Stop, record.Unauthorized
	case r.hasCode("model_not_found", "invalid_model", "deploymentnotfound", "model_decommissioned") && r.status != http.StatusServiceUnavailable,
		invalid && r.names("is not a valid model id", "invalid model name", "model not exist"):
		return Stop, record.UnknownModel
	case limited && r.neverFits():
		return FailRow, record.TooLong
	case limited && r.isDaily():
		return Stop, record.DailyQuota
	case limited:
		return 0, ""
	case r.hasCode("content_filter", "content_policy_violation", "moderation"),
		r.status == http.StatusForbidden && r.names("moderation", "flagged"):
		return FailRow, record.ContentFilter
	case r.hasCode("context_length_exceeded", "exceed_context_size_error", "max_tokens_per_request"),
		r.names("too large to process", "prompt is too long", "maximum context length", "exceeds the context length", "larger than the max context size"),
		r.status >= 500 && r.isOversized():
		return FailRow, record.TooLong
	}
	return 0, ""
}

func (r *refusal) byStatus() (Verdict, record.FailureKind) {
	switch r.status {
	case http.StatusTooManyRequests:
		return Throttled, record.RateLimited
	case http.StatusPaymentRequired:
		return Stop, record.NoCredit
	case http.StatusForbidden:
		if r.names("limit exceeded", "budget") {
			return Stop, record.NoCredit
		}
		return Stop, record.Unauthorized
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return Stop, record.Unauthorized
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return Stop, record.UnknownModel
	case http.StatusRequestEntityTooLarge:
		return FailRow, record.TooLong
	case http.StatusRequestTimeout, http.StatusGatewayTimeout, statusProxyTimeout:
		return Retry, record.Timeout
	case http.StatusConflict:
		return Retry, record.ServerError
	case http.StatusNotImplemented:
		return FailRow, record.BadRequest
	}
	if r.status >= 500 {
		return Retry, record.ServerError
	}
	return FailRow, record.BadRequest
}

// byHeader lets x-should-retry overrule what the status alone suggests.
func (r *refusal) byHeader(verdict Verdict) Verdict {
	switch said := r.header.Get("X-Should-Retry"); {
	case said == "true" && verdict != Throttled:
		return Retry
	case said == "false" && verdict != Stop:
		return FailRow
	}
	return verdict
}

func (r *refusal) trouble() Trouble {
	switch {
	case r.status != http.StatusServiceUnavailable && r.status != statusOverloaded:
		return 0
	case r.names("loading model", "model is loading", "currently loading", "still loading"):
		return Loading
	}
	return Unavailable
}

var (
	zeroLimit    = lazyPattern(`\blimit: 0(?:[^\d.]|\.\D|$)`)
	limitAndNeed = lazyPattern(`limit:? (\d+(?:,\d{3})*),.*requested:? (\d[\d,]*)`)
	waitInProse  = lazyPattern(`(?:try again|retry) (?:in|after) (?:((?:[\d.]+(?:ms|h|m|s))+)\b|([\d.]+) ?(second|minute|hour))`)
	mostInputs   = lazyPattern(`(?:at most|more than|maximum of|up to|max(?:imum)?) (\d[\d,]*) (?:items|inputs|texts|elements|requests|entries|strings)` +
		`|(?:maximum allowed batch size|max(?:imum)? batch size(?: is| of)?|batch size limit is|max(?:imum)? number of inputs is|array length must be|batch size .*(?:larger|greater) than):? (\d[\d,]*)`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// hasNoQuota reports whether the plan allows none of this model, so that waiting cannot help.
func (r *refusal) hasNoQuota() bool {
	return zeroLimit().MatchString(r.prose) ||
		slices.ContainsFunc(r.readings, func(reading throttle.Reading) bool { return reading.Limit == 0 && reading.Name == "minute" })
}

// neverFits reports whether a request is larger than a whole limit.
func (r *refusal) neverFits() bool {
	figures := limitAndNeed().FindStringSubmatch(r.prose)
	if figures == nil {
		return r.names("request too large")
	}
	return figureIn(figures[2]) > figureIn(figures[1])
}

// figureIn reads a number from a message, where it may have commas. It is 0 for none.
func figureIn(text string) int {
	figure, _ := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 48)
	return int(figure)
}

func (r *refusal) isDaily() bool {
	if r.quotaIDs != "" {
		return strings.Contains(r.quotaIDs, "PerDay")
	}
	return r.names("per day", "per-day", "(tpd)", "(rpd)") && !r.names("per min", "per-min") || slices.ContainsFunc(r.readings, isSpentDay)
}

func isSpentDay(reading throttle.Reading) bool {
	return reading.Window >= day && reading.Remaining == 0
}

// untilRenewal is 0 for Gemini, which suggests a wait of seconds even when the day's quota is gone.
func (r *refusal) untilRenewal() time.Duration {
	if r.quotaIDs != "" {
		return 0
	}
	wait := cmp.Or(backoff.RetryAfter(r.header, time.Now()), r.wait())
	for _, reading := range r.readings {
		if wait == 0 && reading.Remaining == 0 && (reading.Window >= day || reading.Reset > time.Minute) {
			wait = max(0, reading.Reset)
		}
	}
	return wait
}

// wait returns the wait that the body asks for.
func (r *refusal) wait() time.Duration {
	wait := r.retryDelay
	if found := waitInProse().FindStringSubmatch(r.prose); wait == 0 && found != nil {
		wait, _ = time.ParseDuration(cmp.Or(found[1], found[2]+found[3][:min(1, len(found[3]))]))
	}
	return min(max(0, wait), longestReset)
}

// isOversized is false where one text is too long, which says nothing about how large a pack may be.
func (r *refusal) isOversized() bool {
	if r.names("too large to process", "must have less than", "context length", "context size") {
		return false
	}
	return r.status == http.StatusRequestEntityTooLarge || r.hasCode("max_tokens_per_request", "3210", "weight_exceeds_budget") ||
		r.status == http.StatusTooManyRequests && r.neverFits() || r.maxInputs() > 0 ||
		r.names("too many inputs", "too many tokens", "tokens per request", "per submitted batch", "request too large", "batch too large", "batch is too large", "payload too large", "entity too large")
}

func (r *refusal) maxInputs() int {
	found := mostInputs().FindStringSubmatch(r.prose)
	if found == nil || r.names("per min", "per sec", "per hour", "concurrent") {
		return 0
	}
	return figureIn(found[1] + found[2])
}
