package record

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Status says how an item ended.
type Status string

// The statuses.
const (
	OK        Status = "ok"
	Truncated Status = "truncated" // text that was cut at the output cap
	Error     Status = "error"
)

// A Route is the way by which an answer was bought.
type Route string

// The routes.
const (
	Live  Route = "live"
	Batch Route = "batch"
)

// An Answer is all that came of one item, good or bad.
type Answer struct {
	Status Status
	// Error is set when Status is Error.
	Error *Failure

	// Text is the model's reply. An error keeps any text that came with it.
	Text string
	// Value is the reply as JSON, once it has satisfied the job's schema.
	Value     jsontext.Value
	Embedding []float32

	// FinishReason is in the provider's own words.
	FinishReason string
	// Reasoning, ToolCalls and Logprobs are set when the reply has them, and Choices when it has several.
	Reasoning                    string
	ToolCalls, Logprobs, Choices jsontext.Value
	// Body is the provider's whole reply, kept for rows that spelled out a whole body.
	Body jsontext.Value

	// Model is the provider's name for the model that answered.
	Model     string
	RequestID string
	Usage     Usage
	// Billed says that the provider did the work, as it has for a refusal or an empty answer.
	Billed bool
	// CostUSD is known only if Priced.
	CostUSD float64
	Priced  bool

	// Route is empty, and Attempts 0, for an item that was never sent.
	Route      Route
	Attempts   int
	Latency    time.Duration
	AnsweredAt time.Time
}

// Usage counts tokens in one way for every provider.
type Usage struct {
	// InputTokens is the whole prompt, CachedTokens and CacheWriteTokens included.
	InputTokens      int `json:"input_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitzero"`
	// HourWriteTokens is the part of CacheWriteTokens that is kept for an hour, at a higher price.
	HourWriteTokens int `json:"cache_write_1h_tokens,omitzero"`
	// OutputTokens includes ReasoningTokens.
	OutputTokens    int `json:"output_tokens"`
	ReasoningTokens int `json:"reasoning_tokens,omitzero"`
}

// Add counts other into u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.CacheWriteTokens += other.CacheWriteTokens
	u.HourWriteTokens += other.HourWriteTokens
	u.OutputTokens += other.OutputTokens
	u.ReasoningTokens += other.ReasoningTokens
}

// A Failure says why an item has no good answer. It never holds a key.
type Failure struct {
	Kind       FailureKind `json:"kind"`
	HTTPStatus int         `json:"http_status,omitzero"`
	Message    string      `json:"message"`
	RequestID  string      `json:"request_id,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Failed returns the answer of an item that ended in failure.
func Failed(failure *Failure) Answer { return Answer{Status: Error, Error: failure} }

// A FailureKind is a cause that a program can act on.
type FailureKind string

// Failures found before sending.
const (
	InvalidRow   FailureKind = "invalid_row"   // not a row that can be sent
	EmptyInput   FailureKind = "empty_input"   // its text is empty or null
	MissingField FailureKind = "missing_field" // it lacks a field that the job names
	Upstream     FailureKind = "upstream"      // an earlier job's line that was not ok
)

// Failures of a request.
const (
	BadRequest    FailureKind = "bad_request"
	TooLong       FailureKind = "too_long" // for the model, the server or the quota
	ContentFilter FailureKind = "content_filter"
	RateLimited   FailureKind = "rate_limited"
	ServerError   FailureKind = "server_error"
	Timeout       FailureKind = "timeout"
	Connection    FailureKind = "connection"
	BadReply      FailureKind = "bad_reply" // a success that cannot be read or matched to its request
	Unauthorized  FailureKind = "unauthorized"
	NoCredit      FailureKind = "no_credit"
	UnknownModel  FailureKind = "unknown_model"
	DailyQuota    FailureKind = "daily_quota"
)

// Failures of an answer that was paid for.
const (
	Refusal       FailureKind = "refusal"
	EmptyAnswer   FailureKind = "empty_answer"
	InvalidAnswer FailureKind = "invalid_answer" // it does not satisfy the schema
)
