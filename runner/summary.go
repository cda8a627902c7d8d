package runner

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Summary is how one run ended.
type Summary struct {
	// Items is OK + Truncated + Errors + Missing, and is zero if the run never started.
	Items     int `json:"items"`
	OK        int `json:"ok"`
	Truncated int `json:"truncated"`
	Errors    int `json:"errors"`
	Missing   int `json:"missing"`
	// Stored counts the items that earlier runs had answered.
	Stored int `json:"stored"`
	// Causes groups the errors, the commonest first.
	Causes []Cause `json:"causes,omitempty"`

	Traffic
	Seconds float64 `json:"seconds"`
	// Lanes breaks the traffic down by endpoint and model, the busiest first.
	Lanes []Lane `json:"lanes,omitempty"`
	// OpenBatches counts the provider batches that are still running.
	OpenBatches int `json:"open_batches,omitzero"`

	// Output is the file that holds this run's lines: the job's own, or its .partial.
	Output string `json:"output,omitzero"`
	// Resumable says that the same job again sends only what is missing.
	Resumable bool `json:"resumable"`
	// Advice holds sentences on what would make the next run faster or smaller.
	Advice []string `json:"advice,omitempty"`
	// Stopped and StopMessage repeat the error that Run returned.
	Stopped     Reason    `json:"stopped,omitzero"`
	StopMessage string    `json:"stop_message,omitzero"`
	RetryAt     time.Time `json:"retry_at,omitzero"`
}

// A Cause is a group of errors of one kind and HTTP status.
type Cause struct {
	Kind       record.FailureKind `json:"kind"`
	HTTPStatus int                `json:"http_status,omitzero"`
	Count      int                `json:"count"`
	// Billed counts those that a rerun tries again only with RedoFailed.
	Billed int `json:"billed,omitzero"`
	// Examples are the first few.
	Examples []Example `json:"examples"`
}

// An Example is one failed row.
type Example struct {
	Row     int    `json:"row"`
	Message string `json:"message"`
	// Input is the start of the row's JSON.
	Input string `json:"input,omitzero"`
}

// A Lane is the traffic to one model at one endpoint, which has limits of its own.
type Lane struct {
	Endpoint string `json:"endpoint"`
	Model    string `json:"model"`
	Traffic
	// Limits are those in force at the end, whether given or learned.
	Limits planner.Limits `json:"limits,omitzero"`
	// Binding is the limit that was nearest to full, and Used the share of it that the run took.
	// Binding is empty where no limit was in sight.
	Binding planner.Dimension `json:"binding,omitzero"`
	Used    float64           `json:"used,omitzero"`
	// PeakInFlight is the most requests that were in flight at once.
	PeakInFlight int `json:"peak_in_flight"`
	// LatencySeconds is the mean time that an answer took.
	LatencySeconds float64 `json:"latency_seconds"`
	// Measured is what later forecasts for this job rest on.
	Measured Measured `json:"measured,omitzero"`
}

// Measured holds what a lane's requests really took.
type Measured struct {
	// Answers counts the live requests that were answered, and EstimatedTokens is their rough input estimate.
	Answers         int `json:"answers"`
	EstimatedTokens int `json:"estimated_tokens"`
	// ChargeFactor is what the token limit took for each token that was due by its rule, if that could be seen.
	ChargeFactor float64 `json:"charge_factor,omitzero"`
	// CapTokens is the sum of the output caps that those answers were sent with. CapCharged says that
	// the token limit counts a cap in full, and CapAdded that it does so on top of the input.
	CapTokens  int  `json:"cap_tokens,omitzero"`
	CapCharged bool `json:"cap_charged,omitzero"`
	CapAdded   bool `json:"cap_added,omitzero"`
	// Learned are the provider's own limits, before the job's share and ceilings.
	Learned planner.Limits `json:"learned,omitzero"`
	// BurstSeconds is how many seconds' worth of the binding limit could be spent at once.
	BurstSeconds float64 `json:"burst_seconds,omitzero"`
	// Windowed says that it gives such a burst back all at once, and not steadily.
	Windowed bool `json:"windowed,omitzero"`
	// Slots is the concurrency that fills a server with no quota, if it was reached.
	Slots int `json:"slots,omitzero"`
	// PeakPerMinute is the answers a minute in the best half of the run.
	PeakPerMinute float64 `json:"peak_per_minute,omitzero"`
	// SlowestSeconds and LongestOutput are the extremes among the answers.
	SlowestSeconds float64 `json:"slowest_seconds,omitzero"`
	LongestOutput  int     `json:"longest_output,omitzero"`
}

// A Status is what a job's state says about it.
type Status struct {
	// Running says that a process has the job now.
	Running bool `json:"running"`
	// Runs lists the runs, oldest first.
	Runs        []PastRun `json:"runs"`
	OpenBatches int       `json:"open_batches"`
	// SpentUSD is what counts against a cap on the next run.
	SpentUSD float64 `json:"spent_usd,omitzero"`
}

// A PastRun is the record of one run, which may be going on still.
type PastRun struct {
	Started time.Time `json:"started"`
	Opening Opening   `json:"opening"`
	// Timeline holds a Progress every few seconds, thinned to a few hundred. Its last is the newest.
	Timeline []Progress `json:"timeline,omitempty"`
	// Summary is nil while the run goes on, and after a kill.
	Summary *Summary `json:"summary,omitzero"`
}

// Pruned says what Prune did.
type Pruned struct {
	Kept        int   `json:"kept"`
	Dropped     int   `json:"dropped"`
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
}
