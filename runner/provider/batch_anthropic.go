package provider

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// messageBatches is Anthropic's Batch API, which has no files and no tags.
type messageBatches struct{ *Client }

const messageBatchesPath = messagesPath + "/batches"

func (b messageBatches) Limits() BatchLimits { return b.spec.batches.limits }

func (b messageBatches) AppendLine(dst []byte, customID string, call Call) ([]byte, error) {
	line := appendString(append(dst, `{"custom_id":`...), customID)
	line, err := b.appendLineBody(append(line, `,"params":`...), call)
	if err = cmp.Or(err, checkID(customID)); err != nil {
		return dst, err
	}
	return line, nil
}

func (messageBatches) Upload(context.Context, string, *io.SectionReader) (string, error) {
	return "", nil
}
func (messageBatches) DeleteFile(context.Context, string) error              { return nil }
func (messageBatches) FindUploads(context.Context, string) ([]string, error) { return nil, nil }

func (b messageBatches) Create(ctx context.Context, order BatchOrder) (Batch, error) {
	withoutLastBreak := max(0, order.Lines.Size()-1)
	body := framed(`{"requests":[`, order.Lines, withoutLastBreak, "]}", func(lines io.Reader) io.Reader { return commaSeparated{lines} })
	return oneBatch[messageBatch](ctx, b.Client, http.MethodPost, messageBatchesPath, body)
}

// commaSeparated turns lines into the elements of an array.
type commaSeparated struct{ lines io.Reader }

func (r commaSeparated) Read(p []byte) (int, error) {
	n, err := r.lines.Read(p)
	for i, b := range p[:n] {
		if b == '\n' {
			p[i] = ','
		}
	}
	return n, err
}

func (b messageBatches) Get(ctx context.Context, id string) (Batch, error) {
	return oneBatch[messageBatch](ctx, b.Client, http.MethodGet, messageBatchesPath+"/"+id, payload{})
}

func (b messageBatches) List(ctx context.Context, since time.Time) ([]Batch, error) {
	return listBatches[messageBatch](ctx, b.Client, messageBatchesPath, "after_id", since)
}

func (b messageBatches) Cancel(ctx context.Context, id string) error {
	return b.batchCall(ctx, http.MethodPost, b.atResource(messageBatchesPath+"/"+id+"/cancel"), payload{}, discard)
}

// Results does not use the batch's results_url, which could send the key to another host.
func (b messageBatches) Results(ctx context.Context, batch Batch, shape func(string) (BatchShape, bool), each func(string, Reply) error) error {
	lines, err := readResults[messageResult](ctx, b.Client, messageBatchesPath+"/"+batch.ID+"/results", shape, each)
	// Every request has a line, so any that is missing may be an answer.
	return cmp.Or(err, batch.checkResults(lines, 0))
}

type messageBatch struct {
	ID      string           `json:"id"`
	Status  string           `json:"processing_status"`
	Created wireTime         `json:"created_at"`
	Counts  map[string]count `json:"request_counts"`
}

func (w messageBatch) batch(*Client) Batch {
	batch := Batch{ID: w.ID, Created: w.Created.Time, Ended: w.Status == "ended", Cancelling: w.Status == "canceling"}
	batch.Finished = int(w.Counts["succeeded"] + w.Counts["errored"])
	batch.Total = batch.Finished + int(w.Counts["processing"]+w.Counts["canceled"]+w.Counts["expired"])
	batch.Failed = int(w.Counts["errored"])
	return batch
}

type messageResult struct {
	CustomID string `json:"custom_id"`
	Result   struct {
		Type    string         `json:"type"`
		Message jsontext.Value `json:"message"`
		Error   jsontext.Value `json:"error"`
	} `json:"result"`
}

func (r messageResult) customID() string { return r.CustomID }

func (r messageResult) reply(c *Client, shape BatchShape) (reply Reply) {
	switch r.Result.Type {
	case "canceled", "expired":
		return unfinished()
	case "errored":
		reply = judgeError(r.Result.Error)
	default:
		reply = c.readReply(bytes.NewReader(r.Result.Message), shape)
	}
	c.setRequestID(&reply, "")
	return reply
}
