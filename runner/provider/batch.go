package provider

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

// A BatchAPI is a provider's half-price route. Each method makes one attempt and never waits.
// An error from the provider or the network is a *BatchError.
type BatchAPI interface {
	Limits() BatchLimits
	// AppendLine adds a call to a batch's lines, with its line break.
	// A custom id is 1 to 64 letters, digits, hyphens and underscores.
	AppendLine(dst []byte, customID string, call Call) ([]byte, error)
	// Upload streams the lines to the provider. It returns "" where Create takes the lines itself.
	Upload(ctx context.Context, tag string, lines *io.SectionReader) (fileID string, err error)
	// Create starts a batch. Unless its error is Refused, the batch may exist all the same.
	Create(ctx context.Context, order BatchOrder) (Batch, error)
	Get(ctx context.Context, id string) (Batch, error)
	// List returns the batches that were created at or after a time, by the provider's clock.
	List(ctx context.Context, since time.Time) ([]Batch, error)
	Cancel(ctx context.Context, id string) error
	// Results streams the replies of an ended batch, in any order. An id that shape does not know
	// is passed with an empty Reply. A line that expired or was cancelled is a Retry, and unbilled.
	// An error from each is returned as it is.
	Results(ctx context.Context, batch Batch, shape func(customID string) (BatchShape, bool), each func(customID string, reply Reply) error) error
	// DeleteFile succeeds if the file is gone already.
	DeleteFile(ctx context.Context, fileID string) error
	// FindUploads returns the files that were uploaded under a tag, for when Upload's reply was lost.
	FindUploads(ctx context.Context, tag string) ([]string, error)
}

// BatchLimits bound one batch, and say how its provider behaves.
type BatchLimits struct {
	Requests, Bytes int
	// Inputs bounds the texts to embed in all of its requests.
	Inputs int
	// PollFloor is the least time between two looks at a batch, and CancelTime the most that a cancellation takes.
	PollFloor, CancelTime time.Duration
	// Tagged says that Get and List reveal a batch's tag.
	Tagged bool
}

// A BatchOrder is a batch to create.
type BatchOrder struct {
	Tag, FileID string
	Lines       *io.SectionReader
	// First decides the endpoint, which all the lines must share, as they must the model.
	First *record.Request
}

// A Batch is how a batch stands.
type Batch struct {
	ID, Tag, InputFileID string
	Ended, Cancelling    bool
	Created              time.Time
	Total, Finished      int
	// Failed counts those of Finished that have no answer.
	Failed int
	// Failure is set when the batch failed as a whole.
	Failure *record.Failure
	// OverQueueLimit says that it failed only because too much was queued.
	OverQueueLimit bool
	// QueueLimit is the tokens that may be queued, if that failure said so.
	QueueLimit int
	// OutputFileID and ErrorFileID hold its results, at providers that keep them in files.
	OutputFileID, ErrorFileID string
}

// A BatchShape is what it takes to read a call's reply once its requests are gone.
type BatchShape struct {
	API        record.API `json:"api"`
	WrittenFor record.API `json:"written_for,omitzero"`
	// Inputs and Dimensions describe a pack of embeddings.
	Inputs     int `json:"inputs,omitzero"`
	Dimensions int `json:"dimensions,omitzero"`
}

// BatchShape returns the shape of a call that holds at least one request.
func (c *Client) BatchShape(call Call) BatchShape {
	first := call.Requests[0]
	if first.Kind == record.Embed {
		return BatchShape{API: record.EmbeddingsAPI, Inputs: len(call.Requests), Dimensions: first.Dimensions}
	}
	return BatchShape{API: c.apiFor(first), WrittenFor: first.WrittenFor}
}

// A BatchError is a failed call to a Batch API, judged as a live reply would be.
type BatchError struct {
	Reply Reply
	// OverQueueLimit says that a smaller batch, or the same one later, may be accepted.
	OverQueueLimit bool
	// Incomplete says that an ended batch's results lack answers that were paid for.
	Incomplete bool

	unsent bool
}

func (e *BatchError) Error() string { return e.Reply.Failure.Message }
func (e *BatchError) Unwrap() error { return e.Reply.Failure }

// Refused reports whether the call certainly had no effect. A 5xx may come from a proxy
// after the work was done, and a 408 or 409 says nothing either way.
func (e *BatchError) Refused() bool {
	status := e.Reply.Failure.HTTPStatus
	return e.unsent || e.Reply.Trouble == Unreachable || e.Reply.Trouble == OutOfFiles ||
		status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict
}

type batchRules struct {
	limits BatchLimits
	// importsFiles says that a file cannot be used until it has been processed.
	importsFiles bool
	// bareEndpoints says that a batch names its endpoint with no /v1.
	bareEndpoints bool
}

var (
	openAIBatchRules = batchRules{
		limits: BatchLimits{Requests: 50_000, Bytes: 200e6, Inputs: 50_000, PollFloor: time.Second, CancelTime: 10 * time.Minute, Tagged: true},
	}
	azureBatchRules = batchRules{
		limits:       BatchLimits{Requests: 100_000, Bytes: 200e6, Inputs: 50_000, PollFloor: time.Minute, CancelTime: 10 * time.Minute, Tagged: true},
		importsFiles: true, bareEndpoints: true,
	}
	demoBatchRules = batchRules{
		limits: BatchLimits{Requests: 50_000, Bytes: 200e6, Inputs: 50_000, PollFloor: time.Second, CancelTime: 10 * time.Second, Tagged: true},
	}
	anthropicBatchRules = batchRules{
		// The bytes leave room for what Create puts around the lines.
		limits: BatchLimits{Requests: 100_000, Bytes: 255e6, PollFloor: time.Second, CancelTime: 10 * time.Minute},
	}
)

// Batches returns the provider's Batch API, if it has one.
func (c *Client) Batches() (BatchAPI, bool) {
	switch {
	case c.spec.batches.limits.Requests == 0:
		return nil, false
	case c.spec.Name == anthropic:
		return messageBatches{c}, true
	}
	return fileBatches{c}, true
}
