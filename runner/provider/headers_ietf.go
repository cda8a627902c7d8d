package provider

import (
	"strings"

	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// readStructured reads the IETF's lists, `"name";r=50;t=30` and `"name";q=100;w=60`,
// and their forerunners, `limit=100, remaining=50, reset=30` and `100;w=60`.
func (h *limitHeaders) readStructured(list string) {
	for item := range strings.SplitSeq(list, ",") {
		name, parameters, _ := strings.Cut(strings.TrimSpace(item), ";")
		if !strings.HasPrefix(name, `"`) && strings.Contains(name, "=") {
			name, parameters = unnamed, item
		} else if parseAmount(name) != throttle.Unknown {
			if strings.Contains(list, ",") {
				continue // several policies with no names cannot be matched to what remains
			}
			name, parameters = unnamed, parameters+";q="+name
		}
		if name = strings.Trim(name, `"`); len(h.readings) < mostReadings && len(name) < longestID {
			h.readParameters(name, parameters)
		}
	}
}

const mostReadings = 32

func (h *limitHeaders) readParameters(name, parameters string) {
	dimension := planner.Requests
	if strings.Contains(strings.ToLower(name), "token") {
		dimension = planner.Tokens
	}
	if !h.countsRequestsOrTokens(name) {
		return
	}
	reading := h.reading(name, dimension)
	for parameter := range strings.SplitSeq(parameters, ";") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); key {
		case "q", "limit":
			reading.Limit = parseAmount(value)
		case "r", "remaining":
			reading.Remaining = parseAmount(value)
		case "t", "reset":
			reading.Reset = parseSeconds(value)
		case "w":
			reading.Window = max(0, parseSeconds(value))
		}
	}
}

// countsRequestsOrTokens is false for a policy on bytes or on requests in flight, which is no rate that we pace by.
func (h *limitHeaders) countsRequestsOrTokens(name string) bool {
	for item := range strings.SplitSeq(strings.Join(h.header["Ratelimit-Policy"], ","), ",") {
		if policy, parameters, _ := strings.Cut(item, ";"); strings.Trim(policy, `" `) == name {
			return !containsAny(parameters, "content-bytes", "concurrent-requests")
		}
	}
	return true
}
