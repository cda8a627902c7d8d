package runner

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// An Event is an Opening, a Progress or a Notice.
type Event interface{ event() }

func (Opening) event()  {}
func (Progress) event() {}
func (Notice) event()   {}

// An Opening describes a job once its input has been checked, before anything is sent.
type Opening struct {
	Kind record.Kind `json:"kind"`
	// Models lists the rows' models, the commonest first.
	Models []string `json:"models"`
	// Endpoints are addresses with no password or query, or "demo".
	Endpoints []string `json:"endpoints"`
	// Rows counts the rows of this run, and InputRows those of the whole input.
	Rows      int `json:"rows"`
	InputRows int `json:"input_rows"`
	// Items is the number of lines that the output will have. Each is Stored by an
	// earlier run, Unsendable, a Copy of another, or ToSend.
	Items      int `json:"items"`
	Stored     int `json:"stored"`
	Unsendable int `json:"unsendable"`
	Copies     int `json:"copies"`
	ToSend     int `json:"to_send"`
	// Trial says that Limit or Random left rows out.
	Trial    bool  `json:"trial,omitzero"`
	Shard    Shard `json:"shard,omitzero"`
	BatchAPI bool  `json:"batch_api,omitzero"`
	// KeepAnswers is the job's own: answers that differ in these settings count as Stored.
	KeepAnswers []record.Setting `json:"keep_answers,omitempty"`
	// Ceilings and MaxCost are this process's part of the job's.
	Ceilings planner.Limits `json:"ceilings,omitzero"`
	MaxCost  float64        `json:"max_cost,omitzero"`
	// SpentUSD is what earlier runs have already taken from MaxCost.
	SpentUSD float64   `json:"spent_usd,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Expected is what the run is likely to take, from what is known beforehand.
	Expected Expectation `json:"expected,omitzero"`
}

// An Expectation is a forecast. A figure that cannot be forecast is zero.
type Expectation struct {
	Seconds           float64 `json:"seconds,omitzero"`
	CostUSD           float64 `json:"cost_usd,omitzero"`
	RequestsPerMinute float64 `json:"requests_per_minute,omitzero"`
	Concurrency       int     `json:"concurrency,omitzero"`
}

// Traffic counts what one run has sent and received.
type Traffic struct {
	// Requests counts live attempts, of which Throttled drew a 429 and Failed another error.
	Requests  int `json:"requests"`
	Throttled int `json:"throttled"`
	Failed    int `json:"failed"`
	// Answered counts the items that got a billed answer, by either route.
	Answered int          `json:"answered"`
	Usage    record.Usage `json:"usage"`
	// CostUSD includes LostUSD, the likely price of attempts that were billed but gave no answer.
	// It leaves out the Unpriced items, whose price is unknown.
	CostUSD  float64 `json:"cost_usd,omitzero"`
	LostUSD  float64 `json:"lost_usd,omitzero"`
	Unpriced int     `json:"unpriced,omitzero"`
}

// A Progress is how a run stands. The observer gets several a second.
type Progress struct {
	At time.Time `json:"at"`
	// Done of Total items are finished, those of earlier runs included. Errors of this run's are not ok.
	Done   int `json:"done"`
	Total  int `json:"total"`
	Errors int `json:"errors"`
	// InFlight counts live requests, and InBatches the items in open provider batches.
	InFlight  int `json:"in_flight"`
	InBatches int `json:"in_batches,omitzero"`
	Traffic
	// ItemsPerMinute and LatencySeconds are recent averages.
	ItemsPerMinute float64 `json:"items_per_minute"`
	LatencySeconds float64 `json:"latency_seconds"`
	// AllowedPerMinute is the items a minute that the Binding limit allows, where one is known.
	AllowedPerMinute float64           `json:"allowed_per_minute,omitzero"`
	Binding          planner.Dimension `json:"binding,omitzero"`
	// SecondsLeft and FinalCostUSD are forecasts, zero until there is one.
	SecondsLeft  float64 `json:"seconds_left,omitzero"`
	FinalCostUSD float64 `json:"final_cost_usd,omitzero"`
	// Waiting names what holds the next request back, in a few words, and is empty when nothing does.
	Waiting string `json:"waiting,omitzero"`
	// WaitUntil is when that wait ends, if it is long and its end is known.
	WaitUntil time.Time `json:"wait_until,omitzero"`
	// Outage says that an endpoint is down.
	Outage bool `json:"outage,omitzero"`
}

// A Level is how much a Notice matters.
type Level string

// The levels.
const (
	Debug   Level = "debug"   // each throttle and retry
	Info    Level = "info"    // worth knowing when all is well
	Warning Level = "warning" // all may not be well
)

// A Notice is something that the user should be told. Its Message is whole sentences, and
// may quote a server or an input, so escape it for wherever it is shown.
type Notice struct {
	At    time.Time `json:"at"`
	Level Level     `json:"level"`
	// Topic is a stable name for programs, such as "limits" or "outage".
	Topic   string `json:"topic"`
	Message string `json:"message"`
}
