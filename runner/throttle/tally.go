package throttle

import "github.com/batchllm/batchllm/planner"

// A tally sums everything about some requests that a provider might count.
type tally struct {
	sent     float64 // requests, refused ones included
	requests float64 // requests that were not refused

	// What was known at the sending. Larger sums the greater of each request's estimate and cap.
	estimate, cap, larger float64

	// What the replies reported, and the requests and estimates that no reply has covered.
	input, output            float64
	unreported, unreportedIn float64

	delivered float64 // output that arrived at this time, whenever it was asked for
	failed    float64 // estimates of failed requests, which may or may not have been charged
}

func (t *tally) add(other *tally, times float64) {
	t.sent += times * other.sent
	t.requests += times * other.requests
	t.estimate += times * other.estimate
	t.cap += times * other.cap
	t.larger += times * other.larger
	t.input += times * other.input
	t.output += times * other.output
	t.unreported += times * other.unreported
	t.unreportedIn += times * other.unreportedIn
	t.delivered += times * other.delivered
	t.failed += times * other.failed
}

// A rule is one way in which providers charge tokens.
type rule uint8

const (
	chargeLarger rule = iota // the larger of the estimate and the output cap, at admission
	chargeActual             // the input at admission, and the output as it is delivered
	chargeSum                // the estimate and the output cap, at admission
	ruleCount
)

// charge returns what a provider's counter shows for a tally. Tokenizer corrects unreported input.
func (r rule) charge(dimension planner.Dimension, t *tally, tokenizer float64) float64 {
	input, output := t.estimate, t.cap
	if r == chargeActual {
		input, output = t.input+t.unreportedIn*tokenizer, t.delivered
	}
	switch {
	case dimension == planner.Requests:
		return t.requests
	case dimension == planner.InputTokens:
		return input
	case dimension == planner.OutputTokens:
		return output
	case r == chargeLarger:
		return t.larger
	}
	return input + output
}

func countsOutput(dimension planner.Dimension) bool {
	return dimension == planner.Tokens || dimension == planner.OutputTokens
}
