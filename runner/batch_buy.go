package runner

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// slowestUpload, in bytes a second, adds to the time that a draft may take to send.
	slowestUpload = 100_000
	// longestCreation is more than the sending of the largest batch takes at that pace.
	longestCreation = time.Hour
	// creationGrace is how long a batch whose reply was lost may take to appear in the provider's list.
	creationGrace = 10 * time.Second
	// clockSkew allows for the provider's clock. A batch with a tag cannot be mistaken, so the search for it can be wide.
	clockSkew, taggedSkew = 10 * time.Minute, 24 * time.Hour
)

// A doubt is the search for a batch that was ordered with no reply.
type doubt struct {
	since time.Time
	// undecided says that a batch of its size is running, and strangers are those found not to be it.
	undecided bool
	strangers []string
}

// buy uploads and orders a drafted batch. Unless the provider plainly refuses it, an order that fails leaves it in doubt.
func (b *batcher) buy(ctx context.Context, batch *openBatch) (err error) {
	d := batch.draft
	ctx, cancel := context.WithTimeout(ctx, b.timeout()+time.Duration(d.bytes/slowestUpload)*time.Second)
	defer cancel()
	file := batch.Step.FileID
	if file == "" {
		if file, err = batch.api.Upload(ctx, batch.Tag, d.content()); err != nil {
			d.strays = d.strays || !plainlyRefused(err)
			return err
		}
	}
	if b.job.interruption(ctx) != nil {
		// A long upload is no reason to buy what the job was meanwhile told not to.
		return b.step(batch, func(s *journal.Step) { s.FileID = file })
	}
	if err := b.step(batch, func(s *journal.Step) { s.FileID, s.NoStrays, s.Ordered = file, !d.strays, time.Now() }); err != nil {
		return err
	}
	batch.remote, err = batch.api.Create(ctx, provider.BatchOrder{Tag: batch.Tag, FileID: file, Lines: d.content(), First: d.first})
	switch {
	case err == nil:
		batch.endpoint.hasAnswered = true
		batch.pollAfter(time.Now())
		b.notify(Info, "batch", "Submitted %s as batch %s.", human.Plural(batch.items, b.noun()), batch.remote.ID)
		return b.step(batch, func(s *journal.Step) { s.ID = batch.remote.ID })
	case !plainlyRefused(err):
		batch.doubt = doubt{since: time.Now()}
		return err
	}
	if err := b.step(batch, func(s *journal.Step) { s.Ordered = time.Time{} }); err != nil {
		return err
	}
	if refusalIn(err).OverQueueLimit {
		return errors.Join(b.overflowed(batch), b.withdraw(batch))
	}
	return err
}

func plainlyRefused(err error) bool {
	refusal := refusalIn(err)
	return refusal != nil && refusal.Refused()
}

// withdraw gives up a batch that was certainly not created.
func (b *batcher) withdraw(batch *openBatch) error {
	return b.step(batch, func(s *journal.Step) {
		if s.Collected = true; batch.draft != nil {
			s.NoStrays = !batch.draft.strays
		}
	})
}

// identify finds out whether a batch in doubt exists. While another batch could be it but
// cannot yet be told, it stays in doubt, and its items stay unsent.
func (b *batcher) identify(ctx context.Context, batch *openBatch) error {
	asked := time.Now()
	id, undecided, err := b.search(ctx, batch)
	switch {
	case hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		return b.writeOff(batch, stopf(ErrInvalidJob, "%s lists no batches (%s), so there is no telling whether this job's was created; give it up with batchllm cancel",
			batch.Endpoint, describe(refusalIn(err).Reply.Failure)))
	case err != nil:
		return err
	case id != "":
		b.notify(Info, "batch", "Found batch %s, whose creation had not been confirmed.", id)
		if err := b.step(batch, func(s *journal.Step) { s.ID = id }); err != nil {
			return err
		}
		return b.poll(ctx, batch)
	case undecided:
		if !batch.doubt.undecided {
			b.notify(Info, "batch", "A batch may have been created without a reply. The provider shows whose it is only when it ends, so its rows wait until then.")
		}
		batch.dropDraft() // the next batch need not wait
		batch.doubt.undecided = true
		batch.pollAfter(batch.Step.Ordered)
		return nil
	case asked.Sub(batch.doubt.since) < creationGrace:
		batch.doubt.undecided, batch.due = false, time.Now().Add(creationGrace/5)
		return nil
	}
	batch.doubt = doubt{}
	return b.step(batch, func(s *journal.Step) { s.Ordered = time.Time{} })
}

// search looks for a batch in the provider's list. It reports whether one that has not ended could be it.
func (b *batcher) search(ctx context.Context, batch *openBatch) (id string, undecided bool, err error) {
	listing, cancel := b.brief(ctx)
	defer cancel()
	tagged, skew := batch.api.Limits().Tagged, clockSkew
	if tagged {
		skew = taggedSkew
	}
	listed, err := batch.api.List(listing, batch.At.Add(-skew))
	if err != nil {
		return "", false, err
	}
	for _, remote := range listed {
		switch {
		case remote.Tag == batch.Tag || remote.InputFileID != "" && remote.InputFileID == batch.Step.FileID:
			return remote.ID, false, nil
		case tagged || !b.couldBe(batch, remote):
		case !remote.Ended:
			undecided = true
		default:
			if ours, err := b.holdsOurLines(ctx, batch, remote); err != nil || ours {
				return remote.ID, false, err
			}
			batch.doubt.strangers = append(batch.doubt.strangers, remote.ID)
		}
	}
	return "", undecided, nil
}

// couldBe reports whether an untagged batch has the size and the age of this one, and is not known to be another.
func (b *batcher) couldBe(batch *openBatch, remote provider.Batch) bool {
	return remote.Total == batch.Requests && !remote.Created.After(batch.Step.Ordered.Add(longestCreation+clockSkew)) &&
		!slices.Contains(batch.doubt.strangers, remote.ID) &&
		!slices.ContainsFunc(b.state.history.Batches, func(known *journal.Batch) bool { return known.Step.ID == remote.ID })
}

func (b *batcher) holdsOurLines(ctx context.Context, batch *openBatch, remote provider.Batch) (ours bool, err error) {
	ctx, cancel := b.brief(ctx)
	defer cancel()
	seen := errors.New("one line is enough")
	unknown := func(string) (provider.BatchShape, bool) { return provider.BatchShape{}, false }
	err = batch.api.Results(ctx, remote, unknown, func(id string, _ provider.Reply) error {
		_, ours = batch.lineOf(id)
		return seen
	})
	// Results that are gone are of no use, whoever's they were.
	if errors.Is(err, seen) || notFound(err) {
		return ours, nil
	}
	return false, err
}
