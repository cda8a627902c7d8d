// Package provider makes one attempt at one request to a model: it builds the body, sends it,
// reads the reply and says what should happen next. It never waits or retries.
//
// A wire format is a dialect, in a file of its own, and a provider is a row in the table of
// spec.go. Nothing that the package returns holds a key, even when a server echoes one.
package provider

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/throttle"
)

// A Call is what one HTTP request asks for.
type Call struct {
	// Requests is one chat request, or a pack of embeddings with equal settings.
	Requests []*record.Request
	// Prefix is the part of the prompt that other rows share.
	Prefix Prefix
}

// A Verdict says what should follow an attempt.
type Verdict uint8

// The verdicts.
const (
	Answered  Verdict = iota // keep the answers
	Throttled                // everyone should slow down; the request itself is fine
	Retry                    // the same request may succeed later
	FailRow                  // this request will never succeed
	Stop                     // no request will succeed until something changes
)

func (v Verdict) String() string {
	return [...]string{"answered", "throttled", "retry", "fail the row", "stop"}[v]
}

// A Trouble is a cause of Retry that says something about the service or this machine.
type Trouble uint8

// The troubles. The zero value is none.
const (
	Unreachable Trouble = iota + 1 // no connection could be made, so nothing was sent
	Unavailable                    // a 503 or 529
	Loading                        // the server is loading its model, or a batch's file
	OutOfFiles                     // this process has no file descriptor to spare
)

// A Reply is the outcome of one attempt.
type Reply struct {
	Verdict Verdict
	// Answers has one answer for each request, in order, when the verdict is Answered.
	// A refusal or an empty answer is among them, with Status Error, since it was paid for.
	Answers []record.Answer
	// Usage is the whole call's. A reply that was of no use may have some too.
	Usage record.Usage
	// Failure is set for every verdict but Answered. For Stop its Kind is Unauthorized,
	// NoCredit, DailyQuota or UnknownModel, which also stands for a wrong address.
	Failure *record.Failure

	Readings []throttle.Reading
	// RetryAfter is the wait that the provider asked for, or the time until a daily quota
	// is renewed. It is 0 when unstated.
	RetryAfter time.Duration
	Trouble    Trouble
	// MaybeBilled says that the provider may have done the work, though no answer came of it.
	MaybeBilled bool
	// Oversized says that the call was refused for its size as a whole, and not for one text in it.
	Oversized bool
	// MaxInputs is the most texts that a pack may hold, if the refusal said so.
	MaxInputs int
}

// A PackLimit bounds one request for embeddings.
type PackLimit struct {
	Inputs, Tokens, Bytes int
	// TokensPerInput is 0 when unknown.
	TokensPerInput int
	// Known is false when the figures are only a first guess, to be lowered by refusals.
	Known bool
}

func failed(verdict Verdict, kind record.FailureKind, message string) Reply {
	return Reply{Verdict: verdict, Failure: &record.Failure{Kind: kind, Message: message}}
}

// unreadable is the reply to a success that makes no sense. Another try may do better.
func unreadable(message string) Reply {
	reply := failed(Retry, record.BadReply, message)
	reply.MaybeBilled = true
	return reply
}
