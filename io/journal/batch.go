package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Batch is the intent to buy a provider batch, stored before anything of it is sent.
// With its lines it holds all that collecting needs, since the input may have changed by then.
type Batch struct {
	Tag      string     `json:"tag"`
	At       time.Time  `json:"at"`
	Provider string     `json:"provider"`
	Endpoint string     `json:"endpoint"`
	API      record.API `json:"api,omitzero"`
	Model    string     `json:"model"`
	// Requests counts its lines.
	Requests int `json:"requests"`
	// Tokens is the estimate of its input, and Ahead that of the job's batches that were open before it.
	Tokens int            `json:"tokens"`
	Ahead  int            `json:"ahead"`
	Price  *planner.Price `json:"price,omitzero"`
	// ReservedUSD counts as spent until the batch is collected.
	ReservedUSD float64        `json:"reserved_usd,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	// Shapes are the provider's own descriptions of the kinds of line in it.
	Shapes []jsontext.Value `json:"shapes"`
	// LivePace is the runner's own measure of the live route, which a deadline needs even after a kill.
	LivePace jsontext.Value `json:"live_pace,omitzero"`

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
	// NoStrays says that no reply to an upload was lost, so the provider holds no file but FileID.
	NoStrays bool `json:"no_strays,omitzero"`
	// Ordered is stored before the provider is asked to create the batch, and ID once it is known to exist.
	Ordered time.Time `json:"ordered,omitzero"`
	ID      string    `json:"id,omitzero"`
	// Cancelled says that the job gave it up, so its unfinished lines spend no attempt.
	Cancelled bool `json:"cancelled,omitzero"`
	// Collected says that its results, which cost CostUSD, are stored, or that it was never created.
	Collected bool    `json:"collected,omitzero"`
	CostUSD   float64 `json:"cost_usd,omitzero"`
	// Closed says that its upload is deleted too.
	Closed bool `json:"closed,omitzero"`
	// Outlook is the job's at the time of this step.
	Outlook Outlook `json:"outlook,omitzero"`
}

// An Outlook is what a job's batches have shown of the provider.
type Outlook struct {
	// QueueTokens is how much may wait in its queue, or 0 if no limit has been met.
	QueueTokens int `json:"queue_tokens,omitzero"`
	// Fitted counts the batches in a row that have fitted in it.
	Fitted int `json:"fitted,omitzero"`
	// Rejections counts the waves in a row that failed as a whole. The last was seen to at RejectedAt.
	Rejections int       `json:"rejections,omitzero"`
	RejectedAt time.Time `json:"rejected_at,omitzero"`
}

// Batch adds the intent to buy a batch.
func (r *Records) Batch(batch *Batch, lines []Line) {
	head, err := json.Marshal(batch)
	r.err = cmp.Or(r.err, err)
	payload := packed.AppendText(nil, head)
	for _, line := range lines {
		payload = packed.AppendInt(packed.AppendInt(payload, line.Shape), len(line.Items))
		for at := range line.Items {
			payload = line.Items[at].appendTo(payload)
		}
	}
	r.add(kindBatch, payload)
}

// Step adds a batch's new state.
func (r *Records) Step(step Step) { addJSON(r, kindStep, step) }

// decodeBatch leaves the lines on disk: those of all a job's open batches could fill the memory.
func decodeBatch(payload []byte) (*Batch, error) {
	reader := packed.Reader{Rest: payload}
	batch := new(Batch)
	err := json.Unmarshal(reader.Bytes(), batch)
	batch.Step.Tag = batch.Tag
	return batch, err
}

// Lines reads the lines of a batch that is not closed.
func (j *Journal) Lines(batch *Batch) ([]Line, error) {
	f, err := j.Reader().fetch(batch.Offset, headSize)
	if err == nil {
		f, err = j.Reader().fetch(batch.Offset, frameSize(f))
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", j.path(), err)
	}
	if !f.intact() || f.kind() != kindBatch {
		return nil, fmt.Errorf("%s was damaged during the run, at byte %d", j.path(), batch.Offset)
	}
	reader := packed.Reader{Rest: f.payload()}
	reader.Bytes() // the batch itself
	var lines []Line
	for len(reader.Rest) > 0 && reader.Err == nil {
		line := Line{Shape: reader.Int()}
		for count := reader.Int(); count > 0 && reader.Err == nil; count-- {
			var item Item
			item.read(&reader)
			line.Items = append(line.Items, item)
		}
		lines = append(lines, line)
	}
	return lines, reader.Err
}
