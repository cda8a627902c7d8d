package journal

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Batch is the intent to buy a provider batch, stored before anything of it is sent.
// It holds all that collecting needs, since the input may have changed by then.
type Batch struct {
	Tag      string     `json:"tag"`
	At       time.Time  `json:"at"`
	Provider string     `json:"provider"`
	Endpoint string     `json:"endpoint"`
	API      record.API `json:"api,omitzero"`
	Model    string     `json:"model"`
	// Tokens is the estimate of its input, and Ahead that of the job's batches that were open before it.
	Tokens int            `json:"tokens"`
	Ahead  int            `json:"ahead"`
	Price  *planner.Price `json:"price,omitzero"`
	// ReservedUSD counts as spent until the batch is collected.
	ReservedUSD float64        `json:"reserved_usd,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	// Shapes are the provider's own descriptions of the kinds of line in it.
	Shapes []jsontext.Value `json:"shapes"`
	Lines  []Line           `json:"-"`

	// Offset is where it is stored, and Step how far it has got.
	Offset int64 `json:"-"`
	Step   Step  `json:"-"`
}

// A Line is one request in a batch.
type Line struct {
	// Shape is an index into the batch's Shapes.
	Shape int
	Items []Item
}

// A Step is the state of a batch. Each replaces the one before.
type Step struct {
	Tag    string `json:"tag"`
	FileID string `json:"file_id,omitzero"`
	// ID is empty while it is not known whether the batch was created.
	ID string `json:"id,omitzero"`
	// Cancelled says that the job gave it up, so its unfinished lines spend no attempt.
	Cancelled bool `json:"cancelled,omitzero"`
	// Collected says that its results, which cost CostUSD, are stored, or that it was never created.
	Collected bool    `json:"collected,omitzero"`
	CostUSD   float64 `json:"cost_usd,omitzero"`
	// QueueTokens is the size of the provider's queue, as judged from this batch's refusal.
	QueueTokens int `json:"queue_tokens,omitzero"`
	// Closed says that its upload is deleted too.
	Closed bool `json:"closed,omitzero"`
}

// Batch adds the intent to buy a batch.
func (r *Records) Batch(batch *Batch) {
	head, err := json.Marshal(batch)
	if err != nil {
		r.err = err
	}
	payload := packed.AppendText(nil, head)
	for _, line := range batch.Lines {
		payload = packed.AppendInt(packed.AppendInt(payload, line.Shape), len(line.Items))
		for at := range line.Items {
			payload = line.Items[at].appendTo(payload)
		}
	}
	r.add(kindBatch, payload)
}

// Step adds a batch's new state.
func (r *Records) Step(step Step) { addJSON(r, kindStep, step) }

func decodeBatch(payload []byte) (*Batch, error) {
	reader := packed.Reader{Rest: payload}
	batch := new(Batch)
	if err := json.Unmarshal(reader.Bytes(), batch); err != nil {
		return nil, err
	}
	batch.Step.Tag = batch.Tag
	for len(reader.Rest) > 0 {
		line := Line{Shape: reader.Int()}
		for count := reader.Int(); count > 0 && reader.Err == nil; count-- {
			var item Item
			item.read(&reader)
			line.Items = append(line.Items, item)
		}
		batch.Lines = append(batch.Lines, line)
	}
	return batch, reader.Err
}
