package simulator

import (
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
)

// Config describes a provider. The zero value answers everything at once, with no key and no limits.
type Config struct {
	// Key, if set, must come with each request, in any provider's header.
	Key string
	// Models is what /models lists. Other names are served too, unless OnlyListed.
	Models     []string
	OnlyListed bool
	// Seed varies the answers, their lengths and the faults.
	Seed uint64

	// Quota applies to each model separately, but for those in ModelQuotas. Its times count from New.
	Quota       quota.Config
	ModelQuotas map[string]quota.Config
	Headers     HeaderStyle

	Latency Latency
	// Slots is the most requests that are worked on at once, and Queue the most that wait
	// for a slot before the next gets a 503. Zero means any number.
	Slots, Queue int

	// OutputTokens is the range of an answer's length before the cap: 16 to 32 if it is not set.
	OutputTokens Range
	// OutputLength, if set, gives that length instead.
	OutputLength func(*Request) int
	// BytesPerToken is 4 if it is not set.
	BytesPerToken float64
	// ContextTokens is the longest prompt. Zero means any length.
	ContextTokens int

	Pack PackLimit
	// Dimensions is the length of a vector when the request names none: 64 if it is not set.
	Dimensions int
	// Embed, if set, stands in for Vector, most of whose components are zero when there are many.
	Embed func(text string, dimensions int) []float32

	// Faults gives the share of a model's admitted requests that meet each fault.
	Faults  map[Fault]float64
	Outages []Outage

	Batches BatchConfig

	// NoBills leaves Ledger.Billed empty, which would otherwise hold every text of a job in memory.
	NoBills bool

	// Script may rule on any readable request with a good key, and on each line of a new batch.
	// Nil leaves it to the simulator. Like every hook, it is called from many goroutines.
	Script func(*Request) *Reply
	// LoseReply is asked after a request has taken effect. True resets the connection.
	LoseReply func(*Request) bool
}

// Latency is the time that a request holds its slot.
type Latency struct {
	Base                          time.Duration
	PerInputToken, PerOutputToken time.Duration
}

// A Range includes both its ends.
type Range struct{ Min, Max int }

// A PackLimit bounds one request for embeddings. Zero means no limit.
type PackLimit struct {
	Inputs, Tokens, Bytes int
	TokensPerInput        int
}

// A HeaderStyle is how much a provider tells of its limits.
type HeaderStyle int

// The styles. Each but the last sends Retry-After with a 429.
const (
	FullHeaders   HeaderStyle = iota // limit, remaining and reset, under the names of the request's dialect
	RemainingOnly                    // as a relay may send it
	RetryAfterOnly
	NoHeaders
)

// BatchConfig describes the Batch APIs. The zero value finishes every batch at once.
type BatchConfig struct {
	// Courses are taken by the batches in order of creation, and the last by all that follow.
	Courses []Course
	// MaxLines is the most lines in a batch. Zero means any number.
	MaxLines int
	// QueuedTokens is the most input tokens in open batches. A batch that passes it is created
	// and then fails at OpenAI, and gets a 429 at Anthropic. Zero means any number.
	QueuedTokens int
	// Shuffled has lines worked on and returned out of order.
	Shuffled bool
}

// A Course is how one batch goes.
type Course struct {
	// Start is the time before the first line is begun. Work is the time that all lines then take, at an even pace.
	Start, Work time.Duration
	// Unfinished is the share of lines that are never reached: a batch stalls at 70% with 0.3, and never starts with 1.
	Unfinished float64
	// Errored is the share of lines that end in a server error, unbilled.
	Errored float64
	// Fails ends the batch at Start, with nothing done.
	Fails bool
	// Expiry ends a batch that is not finished by then: 24 hours if it is not set.
	Expiry time.Duration
	// Cancelling is the time from a call to cancel, which stops the work, to the batch's end.
	Cancelling time.Duration
}
