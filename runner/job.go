package runner

import (
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// A Job is one input, one output, and how to get from one to the other.
// Only Input, Output and Endpoints are required.
type Job struct {
	Kind   record.Kind
	Input  Input
	Output Output
	// Endpoints share the rows among them, each as it has room.
	Endpoints []Endpoint

	// Defaults yield to a row's own settings, and Overrides beat them.
	Defaults, Overrides record.Settings
	Rows                RowOptions
	Select              Selection

	Limits  Limits
	Retries Retries
	Money   Money
	Rerun   Rerun

	// Deadline stops a live run. With BatchAPI it is the time to finish by, live if need be.
	Deadline time.Time
	// BatchAPI sends the rows through the provider's Batch API, at half the price.
	BatchAPI bool
	// Detach, with BatchAPI, submits and collects what it can and returns ErrPending until all is done.
	Detach bool

	// Drain, once closed, stops the sending; Run collects what is in flight and returns ErrInterrupted.
	// Cancelling Run's context abandons those requests instead.
	Drain <-chan struct{}
	// Transport carries every request. Nil means one tuned for many requests to few hosts.
	Transport http.RoundTripper
	// Observer is told how the job is going, one event at a time. It must not block.
	Observer func(Event)
}

// Input says where the rows are. Set one of Path, Reader and Rows.
type Input struct {
	// Path is a file or a folder.
	Path   string
	Reader io.Reader
	// Rows must be finite. It is read once, to its end, before anything is sent.
	Rows iter.Seq2[record.Row, error]

	// Format is jsonl, json, csv, tsv, parquet or text. Empty means that Path's extension decides.
	Format string
	// Encoding names a legacy code page. Empty means UTF-8, or UTF-16 after its byte order mark.
	Encoding string
	// SkipInvalid makes a broken row an error line, where it would stop the job before it starts.
	SkipInvalid bool
}

// Output says where the results go, in input order. Set one of Path, Writer and Each.
type Output struct {
	// Path is a file. Only a job with a Path can be resumed; its state is kept in Path + ".batchllm".
	Path   string
	Writer io.Writer
	// Each may keep the results it is given. An error from it stops the job.
	Each func(record.Result) error

	// Format is jsonl, csv, openai or npy. Empty means that Path's extension decides.
	Format string
	// KeepFields narrows the copy of the input in each line. Nil keeps all, and an empty list none.
	KeepFields []string
	// Overwrite allows replacing a file that batchllm did not write, or that was edited since.
	Overwrite bool
}

// An Endpoint is one server, with the key that may go to it.
type Endpoint struct {
	// Provider is a name such as "openai", "anthropic" or "demo". Empty means "openai".
	Provider string
	// BaseURL replaces the provider's own address.
	BaseURL string
	Key     string
	Header  http.Header
	API     record.API
}

// RowOptions say how a row becomes requests.
type RowOptions struct {
	// Template makes the text from a row's {{fields}}; Field takes it from one field.
	Template, Field string
	IDField         string
	// ImageField names the field that holds the path of a picture under the input's folder.
	ImageField string
	// Schema is a JSON Schema that every answer must satisfy.
	Schema jsontext.Value
	// Samples asks for so many answers to each row.
	Samples int
	// Dedupe sends identical chat rows once.
	Dedupe bool
	// Chunk splits each text to embed into pieces of at most so many tokens, of which Overlap repeat.
	Chunk, Overlap int
}

// A Selection narrows a job to some of its rows.
type Selection struct {
	// Limit makes the run a trial of the first rows, and Random of rows from all over the input.
	Limit, Random int
	Shard         Shard
}

// A Shard is part Index of Count, from 1. The zero value is the whole job.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Limits are ceilings on the pace. With none, the provider's own limits are learned and used in full.
type Limits struct {
	// PerMinute applies to each endpoint, over all its models. A shard takes its part of it.
	PerMinute planner.Limits
	// Share is the part of the provider's quota to use, up to 1. Zero means all of it.
	Share       float64
	Concurrency int
	// Pack is the most texts in one embedding request.
	Pack int
}

// Defaults for the zero values of Retries.
const (
	DefaultMaxRetries = 6
	DefaultTimeout    = 10 * time.Minute
	DefaultMaxWait    = time.Hour
)

// Retries say how long to persevere.
type Retries struct {
	// Max is the number of retries after a row's first attempt. Nil means DefaultMaxRetries.
	Max     *int
	Backoff backoff.Policy
	// Timeout covers one attempt, from sending to the last byte.
	Timeout time.Duration
	// MaxWait is the longest that the job goes without an answer. When it is zero,
	// DefaultMaxWait applies, and an endpoint that has never answered gets only seconds.
	MaxWait time.Duration
}

// Money holds the prices and the cap.
type Money struct {
	// Price applies to every model. It beats PriceFile, which beats the built-in table.
	Price *planner.Price
	// PriceFile is a file in the format of LiteLLM's price list.
	PriceFile string
	// MaxCost, in dollars, is never exceeded. A shard takes its part of it. Zero means no cap.
	MaxCost float64
}

// A Redo names stored answers to buy again.
type Redo string

// The answers that can be bought again.
const (
	RedoFailed    Redo = "failed"
	RedoTruncated Redo = "truncated"
	RedoAll       Redo = "all"
)

// Rerun says which stored answers count, and how many bad rows are bearable.
type Rerun struct {
	Redo Redo
	// KeepAnswers names the settings whose change should not make a good answer stale.
	KeepAnswers []record.Setting
	// MaxErrors, or MaxErrorShare of all lines, may be other than ok without ErrRowsFailed.
	MaxErrors     int
	MaxErrorShare float64
}
