package runner

import (
	"time"

	"github.com/batchllm/batchllm/internal/schema"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
)

// terms are those on which answers are bought, by either route.
type terms struct {
	route  record.Route
	price  *planner.Price
	schema *schema.Schema
}

// cost returns what a reply cost, if both the price and the usage are known.
func (t terms) cost(reply *provider.Reply) (usd float64, known bool) {
	if t.price == nil || reply.Usage == (record.Usage{}) {
		return 0, false
	}
	return t.price.Cost(reply.Usage, t.route), true
}

// mayCost reports whether the provider may have billed for a reply.
func mayCost(reply *provider.Reply) bool {
	return reply.Verdict == provider.Answered || reply.MaybeBilled
}

// complete prices one of a reply's answers and holds it to the schema. It reports whether the
// answer is only interim: the first to break the schema. The next carries its usage and cost too.
func (t terms) complete(answer *record.Answer, reply *provider.Reply, attempts int, invalid *record.Answer) (interim bool) {
	answer.Route, answer.Attempts, answer.AnsweredAt = t.route, attempts, time.Now()
	if _, answer.Priced = t.cost(reply); answer.Priced {
		answer.CostUSD = t.price.Cost(answer.Usage, t.route)
	}
	if invalid != nil {
		answer.Usage.Add(invalid.Usage)
		answer.CostUSD += invalid.CostUSD
		if answer.Status == record.Error && answer.Text == "" {
			answer.Text = invalid.Text
		}
	}
	if t.schema == nil || answer.Status == record.Error || answer.Text == "" {
		return false
	}
	value, err := t.schema.Check(answer.Text)
	if err == nil {
		answer.Value = value
		return false
	}
	// An answer that was cut at the cap would only be cut again.
	interim = invalid == nil && answer.Status != record.Truncated
	message := err.Error()
	if answer.Status == record.Truncated {
		message = "the answer was cut at the output cap, so it does not satisfy the schema; raise --max-tokens"
	}
	answer.Status, answer.Error = record.Error, &record.Failure{Kind: record.InvalidAnswer, Message: message, RequestID: answer.RequestID}
	return interim
}
