package forecast

import (
	"slices"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// enoughItems is where the pooling of earlier runs stops. An older run may have
// had another prompt, so it counts only while the newer ones are too small to trust.
const enoughItems = 100

// A history pools the recent lanes' measurements.
type history struct {
	items int
	usage record.Usage

	// The rest is of live requests alone.
	answers, estimatedTokens int
	liveUsage                record.Usage
	totalLatency, slowest    time.Duration
	longestOutput            int

	// newest holds the newest live lane of each endpoint.
	newest []Lane
}

func recall(lanes []Lane) history {
	var h history
	for _, lane := range slices.Backward(lanes) {
		seen := slices.ContainsFunc(h.newest, func(l Lane) bool { return l.Endpoint == lane.Endpoint })
		if lane.Answers > 0 && !seen {
			h.newest = append(h.newest, lane)
		}
		if lane.Usage.InputTokens > 0 && h.items < enoughItems {
			h.items += lane.Items
			h.usage.Add(lane.Usage)
		}
		if lane.Answers > 0 && (h.answers < enoughItems || !seen) {
			h.answers += lane.Answers
			h.estimatedTokens += lane.EstimatedTokens
			h.liveUsage.Add(lane.Usage)
			h.totalLatency += lane.Latency * time.Duration(lane.Answers)
			h.slowest = max(h.slowest, lane.Slowest)
			h.longestOutput = max(h.longestOutput, lane.LongestOutput)
		}
	}
	return h
}

// mean averages a figure over the endpoints. It is zero unless each of them has it.
func (h history) mean(figure func(Lane) float64) float64 {
	sum := 0.0
	for _, lane := range h.newest {
		value := figure(lane)
		if value <= 0 {
			return 0
		}
		sum += value
	}
	return sum / float64(max(1, len(h.newest)))
}

func (h history) limit(dimension planner.Dimension) float64 {
	return h.mean(func(lane Lane) float64 { return lane.Learned.Of(dimension) })
}

// perAnswer spreads a sum over the live requests.
func (h history) perAnswer(sum int) float64 { return float64(sum) / float64(max(1, h.answers)) }

// billedPerEstimated returns the input tokens that were billed for each one estimated, or 0.
func (h history) billedPerEstimated() float64 {
	if h.estimatedTokens == 0 {
		return 0
	}
	return float64(h.liveUsage.InputTokens) / float64(h.estimatedTokens)
}

// held returns the requests that an endpoint had in hand at its peak, by Little's law.
func (h history) held() float64 {
	return h.mean(func(lane Lane) float64 { return lane.PeakPerMinute }) * h.totalLatency.Minutes() / float64(max(1, h.answers))
}

// windowed reports whether every endpoint's limit was seen to be a window.
func (h history) windowed() bool { return h.all(func(lane Lane) bool { return lane.Windowed }) }

// full reports whether the servers were seen at their limit.
func (h history) full() bool { return h.all(func(lane Lane) bool { return lane.Full }) }

func (h history) all(holds func(Lane) bool) bool {
	return len(h.newest) > 0 && !slices.ContainsFunc(h.newest, func(lane Lane) bool { return !holds(lane) })
}
