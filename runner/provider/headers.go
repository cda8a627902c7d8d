package provider

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// longestReset keeps an absurd header from overflowing a Duration.
const longestReset = 366 * day

// limitHeaders gathers the readings in one reply's headers.
type limitHeaders struct {
	header   http.Header
	now      time.Time
	readings []throttle.Reading
}

// readLimits reads the headers in the light of what is known of this server.
func (c *Client) readLimits(header http.Header, now time.Time) []throttle.Reading {
	readings := parseLimits(header, now)
	for i := range readings {
		if reading := &readings[i]; reading.Name == "" && reading.Dimension == planner.Requests {
			reading.Window = cmp.Or(c.server.requestWindow, reading.Window)
		}
	}
	return readings
}

// parseLimits understands every form at any address, since relays pass on other vendors' headers.
func parseLimits(header http.Header, now time.Time) []throttle.Reading {
	h := limitHeaders{header: header, now: now}
	for name, values := range header {
		if len(values) == 0 {
			continue
		}
		if name == "Ratelimit" || name == "Ratelimit-Policy" {
			h.readStructured(strings.Join(values, ","))
		} else if words, ok := strings.CutPrefix(name, "Anthropic-Ratelimit-"); ok {
			h.readNamed(words, values[0], 1000)
		} else if words, ok := cutAnyPrefix(name, "X-Ratelimit-", "X-Rate-Limit-", "Ratelimit-"); ok {
			h.readNamed(words, values[0], 0)
		}
	}
	h.adoptBareReset()
	// Beside separate limits, Anthropic's "tokens" only repeats or sums them.
	separate := slices.ContainsFunc(h.readings, func(r throttle.Reading) bool { return r.Rounding > 0 && r.Dimension != planner.Tokens })
	h.readings = slices.DeleteFunc(h.readings, func(r throttle.Reading) bool {
		return r.Limit == throttle.Unknown && r.Remaining == throttle.Unknown || separate && r.Rounding > 0 && r.Dimension == planner.Tokens
	})
	slices.SortFunc(h.readings, func(a, b throttle.Reading) int {
		return cmp.Or(cmp.Compare(a.Dimension, b.Dimension), cmp.Compare(a.Name, b.Name))
	})
	return h.readings
}

// adoptBareReset gives a lone X-RateLimit-Reset to the limit on requests, if that has none of its own.
func (h *limitHeaders) adoptBareReset() {
	bare := slices.IndexFunc(h.readings, func(r throttle.Reading) bool {
		return r.Name == unnamed && r.Limit == throttle.Unknown && r.Remaining == throttle.Unknown
	})
	if bare < 0 {
		return
	}
	if requests := h.reading("", planner.Requests); requests.Reset == throttle.Unknown {
		requests.Reset, requests.ResetFromReply = h.readings[bare].Reset, h.readings[bare].ResetFromReply
	}
}

func cutAnyPrefix(text string, prefixes ...string) (string, bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return rest, true
		}
	}
	return "", false
}

// unnamed is the name of a limit whose headers do not say what it counts, which is then requests.
const unnamed = "general"

// readNamed reads a header whose name is words in any order, such as Remaining-Tokens-Minute.
func (h *limitHeaders) readNamed(words, value string, tokenRounding float64) {
	var field, name string
	var dimension planner.Dimension
	var window time.Duration
	for word := range strings.SplitSeq(words, "-") {
		switch word {
		case "Limit", "Remaining", "Reset":
			field = word
		case "Requests", "Request", "Req":
			dimension = planner.Requests
		case "Tokens", "Token":
			dimension = cmp.Or(dimension, planner.Tokens)
		case "Input", "Prompt":
			dimension = planner.InputTokens
		case "Output", "Completion", "Generated":
			dimension = planner.OutputTokens
		default:
			window, name = cmp.Or(windowNamed(word), window), strings.TrimPrefix(name+"-"+strings.ToLower(word), "-")
		}
	}
	if field == "" || dimension == "" && name != "" && window == 0 {
		return // a limit on something else, such as images
	}
	if dimension == "" {
		dimension, name = planner.Requests, cmp.Or(name, unnamed)
	} else if window == 0 {
		window = time.Minute
	}
	reading := h.reading(name, dimension)
	reading.Window = cmp.Or(window, reading.Window)
	if dimension != planner.Requests {
		reading.Rounding = tokenRounding
	}
	h.setField(reading, field, value)
}

func windowNamed(word string) time.Duration {
	switch word {
	case "Second":
		return time.Second
	case "Minute":
		return time.Minute
	case "Hour":
		return time.Hour
	case "Day":
		return day
	case "Month":
		return 30 * day
	}
	return 0
}

func (h *limitHeaders) setField(reading *throttle.Reading, field, value string) {
	if field == "Reset" {
		reading.Reset, reading.ResetFromReply = h.parseReset(strings.TrimSpace(value))
		return
	}
	// An early IETF draft lists policies after the figure: "100, 100;w=60".
	figure := value
	if end := strings.IndexAny(value, ",;"); end >= 0 {
		figure = value[:end]
		if _, seconds, found := strings.Cut(value, ";w="); found {
			seconds, _, _ = strings.Cut(strings.ReplaceAll(seconds, ";", ","), ",")
			reading.Window = max(0, parseSeconds(seconds))
		}
	}
	if field == "Limit" {
		reading.Limit = parseAmount(figure)
	} else {
		reading.Remaining = parseAmount(figure)
	}
}

func (h *limitHeaders) reading(name string, dimension planner.Dimension) *throttle.Reading {
	for i := range h.readings {
		if reading := &h.readings[i]; reading.Name == name && reading.Dimension == dimension {
			return reading
		}
	}
	h.readings = append(slices.Grow(h.readings, 2), throttle.Reading{
		Name: name, Dimension: dimension, Limit: throttle.Unknown, Remaining: throttle.Unknown, Reset: throttle.Unknown,
	})
	return &h.readings[len(h.readings)-1]
}

// parseReset reads a wait, as a duration or in seconds, or a moment, as a date or an epoch time.
func (h *limitHeaders) parseReset(text string) (wait time.Duration, isMoment bool) {
	if strings.HasSuffix(text, "s") || strings.HasSuffix(text, "m") || strings.HasSuffix(text, "h") {
		if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
			return min(wait, longestReset), false
		}
		return throttle.Unknown, false
	}
	const epochSeconds, epochMilliseconds, afterAnyEpoch = 1e9, 1e12, 1e14
	switch amount := parseAmount(text); {
	case amount >= afterAnyEpoch:
		return throttle.Unknown, false
	case amount >= epochMilliseconds:
		return h.until(time.UnixMilli(int64(amount))), true
	case amount >= epochSeconds:
		return h.until(time.UnixMilli(int64(amount * 1000))), true
	case amount >= 0:
		return parseSeconds(text), false
	}
	for _, layout := range []string{time.RFC3339, http.TimeFormat} {
		if moment, err := time.Parse(layout, text); err == nil {
			return h.until(moment), true
		}
	}
	return throttle.Unknown, false
}

// until goes by our clock, which is finer, unless the reply's Date shows that the server's differs.
func (h *limitHeaders) until(moment time.Time) time.Duration {
	now := h.now
	if sent, err := time.Parse(http.TimeFormat, h.header.Get("Date")); err == nil && now.Sub(sent).Abs() > 2*time.Second {
		now = sent
	}
	return min(max(0, moment.Sub(now)), longestReset)
}

func parseAmount(text string) float64 {
	amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(amount >= 0) || math.IsInf(amount, 0) {
		return throttle.Unknown
	}
	return amount
}

func parseSeconds(text string) time.Duration {
	seconds := parseAmount(text)
	if seconds == throttle.Unknown {
		return throttle.Unknown
	}
	return time.Duration(min(seconds, longestReset.Seconds()) * float64(time.Second))
}
