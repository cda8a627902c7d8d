package runner

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// setbacksToWarn failed calls in a row are worth telling of.
	setbacksToWarn = 4
	// rejectionsToStop waves in a row that fail as a whole show that the next would too.
	rejectionsToStop = 3
	// crowded stands for the size of a queue that had no room for a single request.
	crowded = 1
	// After waryBatches in a row have fitted the queue, each one more doubles the wave.
	waryBatches = 5
)

func refusalIn(err error) *provider.BatchError {
	refusal, _ := errors.AsType[*provider.BatchError](err)
	return refusal
}

func hasStatus(err error, statuses ...int) bool {
	refusal := refusalIn(err)
	return refusal != nil && slices.Contains(statuses, refusal.Reply.Failure.HTTPStatus)
}

func notFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

// lasting reports whether the same call would fail again.
func lasting(err error) bool {
	refusal := refusalIn(err)
	return refusal == nil || refusal.Reply.Verdict == provider.Stop || refusal.Reply.Verdict == provider.FailRow
}

// bear makes a step that failed due again, or returns why the job should not wait for it.
func (b *batcher) bear(now time.Time, batch *openBatch, setback error) error {
	refusal, at := refusalIn(setback), batch.endpoint
	switch {
	case refusal == nil:
		return setback
	case notFound(setback) && batch.draft != nil && batch.Step.FileID == "" && !batch.inDoubt():
		return stopf(ErrInvalidJob, "%s has no Batch API (%s); leave out --batch-api to run live", at.address, describe(refusal.Reply.Failure))
	case lasting(setback) && batch.draft != nil && !batch.inDoubt():
		return b.giveUp(stopFor(now, at, &refusal.Reply))
	case lasting(setback):
		return stopFor(now, at, &refusal.Reply)
	case refusal.Reply.Trouble == provider.Loading && now.Sub(batch.At) < b.maxWait():
		// Even a detached run stays, since the next would only upload the file afresh.
		batch.pollAfter(batch.At)
		return nil
	}
	failure := refusal.Reply.Failure
	if batch.setbacks == 0 {
		batch.troubleSince = now
	}
	batch.due = now.Add(b.job.Retries.Backoff.Delay(batch.setbacks, refusal.Reply.RetryAfter))
	b.notify(Debug, "retry", "A call to the Batch API failed (%s); trying again in %s.", describe(failure), human.Duration(batch.due.Sub(now)))
	if batch.setbacks++; batch.setbacks == setbacksToWarn {
		b.notify(Warning, "outage", "Calls to the Batch API are failing (%s). The job keeps trying.", describe(failure))
	}
	waited := batch.due.Sub(batch.troubleSince)
	if refusal.Reply.Trouble == provider.Unreachable && !at.hasAnswered && b.job.Retries.MaxWait == 0 && now.Sub(batch.troubleSince) >= unreachablePatience {
		return at.unreachable(failure)
	}
	if waited >= b.maxWait() && !b.hasTime(now) || b.job.Detach && b.course < leaving && (waited > latestPoll || batch.setbacks > b.job.Retries.max()) {
		err := fmt.Errorf("the Batch API at %s keeps failing (%s)", at.address, describe(failure))
		if refusal.Incomplete {
			err = fmt.Errorf("%w; if that lasts, batchllm cancel keeps the answers that can be read and gives up the rest", err)
		}
		return &StopError{Reason: ErrMaxWait, Endpoint: at.address, Err: err}
	}
	return nil
}

func (b *batcher) recovered(batch *openBatch) {
	if batch.setbacks >= setbacksToWarn {
		b.notify(Info, "outage", "The Batch API is answering again.")
	}
	batch.setbacks = 0
}

// giveUp handles a sign that no further batch will do better. A job with a deadline has the live route to fall back on.
func (b *batcher) giveUp(stop *StopError) error {
	switch {
	case b.course != buying:
	case b.job.Deadline.IsZero():
		return stop
	default:
		b.course = collecting
		b.notify(Warning, "deadline", "What is in no open batch will go live, at the full price: %s", sentence(stop.Error()))
	}
	return nil
}

// rejected learns from a batch that failed as a whole. Batches that were sent together count as one.
func (b *batcher) rejected(batch *openBatch) error {
	now, failure := time.Now(), batch.remote.Failure
	b.notify(Warning, "batch", "Batch %s failed: %s", batch.Step.ID, sentence(failure.Message))
	if !batch.At.Before(b.outlook.RejectedAt) {
		b.drafter.resumes = now.Add(b.job.Retries.Backoff.Delay(b.outlook.Rejections, 0))
		b.outlook.Rejections, b.outlook.RejectedAt = b.outlook.Rejections+1, now
	}
	if stop := stopFor(now, batch.endpoint, &provider.Reply{Failure: failure}); stop.Reason != ErrAllFailing {
		return b.giveUp(stop)
	}
	if b.outlook.Rejections >= rejectionsToStop {
		return b.giveUp(stopf(ErrAllFailing, "%s has failed %d batches in a row (%s)", batch.Endpoint, b.outlook.Rejections, describe(failure)))
	}
	return nil
}

// accepted learns from a batch that the provider worked on. The waves grow, slowly and then faster,
// since the queue may have seemed small only because other programs' work was in it.
func (b *batcher) accepted(batch *openBatch) {
	tokens := b.outlook.QueueTokens
	if tokens == crowded {
		tokens = 0
	} else if tokens > 0 {
		tokens += batch.Tokens >> max(0, waryBatches-b.outlook.Fitted)
	}
	b.outlook, b.crowdedSince = journal.Outlook{QueueTokens: tokens, Fitted: b.outlook.Fitted + 1}, time.Time{}
}

// overflowed judges the provider's queue from a batch that did not fit in it.
func (b *batcher) overflowed(batch *openBatch) error {
	now, before := time.Now(), b.outlook.QueueTokens
	b.outlook.Fitted = 0
	if tried := batch.Ahead + batch.Tokens; tried/2 > crowded && (max(batch.Requests, batch.items) > 1 || batch.Ahead > 0) {
		fits := max(batch.Ahead, tried/2)
		// A tenth is left for the error in our count of tokens.
		if stated := batch.remote.QueueLimit / 10 * 9; stated > crowded && stated < tried {
			fits = stated
		}
		// Batches behind one that was refused say no more than that one did.
		if b.outlook.QueueTokens = min(cmp.Or(before, math.MaxInt), fits); before == 0 {
			b.notify(Info, "batch", "The provider's batch queue has no room for all the %ss at once, so they go in waves.", b.noun())
		}
		return nil
	}
	b.outlook.QueueTokens, b.drafter.resumes = crowded, now.Add(latestPoll)
	if b.crowdedSince.IsZero() {
		b.crowdedSince = now
		b.notify(Warning, "batch", "The provider's batch queue is full of other work. The job waits for room.")
	}
	if waited := now.Sub(b.crowdedSince); waited >= b.maxWait() && !b.hasTime(now) {
		return b.giveUp(stopf(ErrMaxWait, "the provider's batch queue has had no room for %s", human.Duration(waited)))
	}
	return nil
}

func (b *batcher) queued() (tokens int) {
	for _, batch := range b.open {
		if !batch.Step.Collected {
			tokens += batch.Tokens
		}
	}
	return tokens
}

// queueRoom returns the tokens that the next batch may hold, or 0 if that is too few to be worth a batch.
func (b *batcher) queueRoom() int {
	limit := b.outlook.QueueTokens
	if limit == 0 {
		return math.MaxInt
	}
	if room := limit - b.queued(); room > limit/4 {
		return room
	}
	return 0
}
