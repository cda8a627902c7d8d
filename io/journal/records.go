package journal

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
)

// Records gathers the records of one write. The zero value is empty.
type Records struct {
	data []byte
	err  error
}

// Reset empties the records and keeps their memory.
func (r *Records) Reset() { r.data, r.err = r.data[:0], nil }

// Len returns the bytes gathered so far.
func (r *Records) Len() int { return len(r.data) }

func (r *Records) add(k kind, payload []byte) {
	start := len(r.data)
	r.data = append(beginFrame(r.data, k), payload...)
	sealFrame(r.data[start:])
}

func addJSON[T any](r *Records, k kind, value T) {
	payload, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	r.err = cmp.Or(r.err, err)
	r.add(k, payload)
}

// A Start opens a run.
type Start struct {
	At   time.Time   `json:"at"`
	Kind record.Kind `json:"kind"`
	// Provider and Model are those of rows that name no model.
	Provider string `json:"provider"`
	Model    string `json:"model,omitzero"`
	// Endpoints are the addresses in the run's pool.
	Endpoints []string `json:"endpoints"`
	// Settings describes each setting of the job briefly, so that a change can be named.
	Settings map[record.Setting]string `json:"settings"`
	// Input is a digest of the whole input, by which shards know each other.
	Input string `json:"input,omitzero"`
	Trial bool   `json:"trial,omitzero"`
	// Redo names the answers, among those stored before RedoBefore, that the run buys again.
	Redo       string `json:"redo,omitzero"`
	RedoBefore int64  `json:"redo_before,omitzero"`
	// NewBudget says that what was spent before no longer counts.
	NewBudget bool `json:"new_budget,omitzero"`
	// Opening is the runner's own description of the run.
	Opening jsontext.Value `json:"opening,omitzero"`
}

// An End closes a run.
type End struct {
	At time.Time `json:"at"`
	// Finished says that every row got its line, which renews the budget.
	Finished bool `json:"finished"`
	// Summary is the runner's own account of the run.
	Summary jsontext.Value `json:"summary,omitzero"`
}

// Start adds the opening of a run.
func (r *Records) Start(start Start) { addJSON(r, kindStart, start) }

// End adds the close of a run.
func (r *Records) End(end End) { addJSON(r, kindEnd, end) }

// Progress adds a point to the current run's timeline.
func (r *Records) Progress(progress jsontext.Value) { r.add(kindProgress, progress) }

// An Output identifies a file that the job wrote.
type Output struct {
	Stamp string `json:"stamp"`
	Trial bool   `json:"trial,omitzero"`
}

// Output adds an output that is about to be put in place.
func (r *Records) Output(output Output) { addJSON(r, kindOutput, output) }

// Reserve adds the most that a request can cost. It counts as spent until it is settled.
func (r *Records) Reserve(id int64, usd float64) { r.addMoney(kindReserve, id, usd) }

// Settle adds what a request did cost, in place of its reservation. An id of 0 had none.
func (r *Records) Settle(id int64, usd float64) { r.addMoney(kindSettle, id, usd) }

func (r *Records) addMoney(k kind, id int64, usd float64) {
	var payload [20]byte
	r.add(k, packed.AppendFloat(packed.AppendInt(payload[:0], id), usd))
}

// A Span is a stretch of the journal, from one offset to just before another.
type Span struct{ From, To int64 }

// Reuse adds the stretches, in order, that hold the earlier answers which the current run uses.
func (r *Records) Reuse(spans []Span) {
	var payload []byte
	var last int64
	for _, span := range spans {
		payload = packed.AppendInt(packed.AppendInt(payload, span.From-last), span.To-span.From)
		last = span.To
	}
	r.add(kindReuse, payload)
}

func decodeSpans(payload []byte) []Span {
	var spans []Span
	var last int64
	for reader := (packed.Reader{Rest: payload}); len(reader.Rest) > 0; {
		from := last + reader.Int64()
		last = from + reader.Int64()
		spans = append(spans, Span{from, last})
	}
	return spans
}
