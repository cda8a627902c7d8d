package runner

import (
	"context"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/planner"
)

const (
	clockFormat = "Mon 15:04"
	// To learn the live pace, one in scoutShare of a large job's items goes live, and at most mostScouts.
	scoutShare, fewestScouts, mostScouts = 200, 5, 50
)

// prepare says what the job will cost, and with a deadline finds out how long the live route would take.
func (b *batcher) prepare(ctx context.Context) error {
	best := b.opening.Expected.CostUSD
	if b.job.Deadline.IsZero() {
		if best > 0 {
			b.notify(Info, "batch", "The Batch API should cost about %s, where a live run would cost %s. It may take up to 24 hours.",
				human.Dollars(best), human.Dollars(best/planner.BatchDiscount))
		}
		return nil
	}
	if len(b.open) == 0 {
		if err := b.scout(ctx); err != nil {
			return err
		}
	}
	if leave := b.leaveAt(); leave.After(time.Now()) {
		cost := "half the live price at best, and the live price at worst"
		if best > 0 {
			cost = "about " + human.Dollars(best) + " at best, and " + human.Dollars(best/planner.BatchDiscount) + " at worst"
		}
		b.notify(Info, "deadline", "What the Batch API has not finished by about %s goes live, which takes up to %s. The job will cost %s.",
			leave.Local().Format(clockFormat), human.Duration(b.liveTime()), cost)
	}
	return nil
}

// scout sends a few items live where the live pace would otherwise be a guess, on which the deadline would hang.
func (b *batcher) scout(ctx context.Context) error {
	scouts := min(b.left()/scoutShare, mostScouts)
	guessed := slices.ContainsFunc(b.groups, func(g *group) bool {
		return g.left > 0 && len(g.work.Earlier) == 0 && forecast.Of(g.work.ForecastJob(b.job)).PaceSource == forecast.Assumed
	})
	if scouts < fewestScouts || !guessed {
		return nil
	}
	b.notify(Info, "deadline", "Sending %s live first, to learn how long the live route takes. Give --rpm and --tpm to skip this.", human.Plural(scouts, b.noun()))
	err := b.sendLive(ctx, scouts)
	for _, g := range b.groups {
		if g.lanes[0].report.Answered > 0 {
			g.work.Earlier = append(g.work.Earlier, g.lanes[0].summarize(time.Now()))
		}
	}
	b.tally.liveSince = time.Time{}
	return err
}

// liveTime is how long it would take to send live all that is neither done nor finished in an open batch.
func (b *batcher) liveTime() time.Duration {
	unfinished := float64(b.left())
	for _, batch := range b.open {
		if !batch.Step.Collected && batch.remote.Total > 0 {
			unfinished -= float64(batch.items) * float64(batch.remote.Finished) / float64(batch.remote.Total)
		}
	}
	var work []ModelWork
	for _, g := range b.groups {
		if g.left > 0 {
			work = append(work, g.work.part(max(0, unfinished)/float64(b.left())*float64(g.left)/float64(g.work.Items)))
		}
	}
	return liveTime(b.job, work)
}

// part returns a share of the work.
func (w ModelWork) part(share float64) ModelWork {
	for _, count := range []*int{&w.Items, &w.Requests, &w.EstimatedTokens, &w.BoundTokens, &w.InputTokens, &w.SharedTokens, &w.CapTokens, &w.Uncapped} {
		*count = int(float64(*count)*share + 0.999)
	}
	return w
}

func (b *batcher) cancelTime() (longest time.Duration) {
	for _, endpoint := range b.endpoints {
		if api, has := endpoint.client.Batches(); has {
			longest = max(longest, api.Limits().CancelTime)
		}
	}
	return longest
}

func (b *batcher) leaveAt() time.Time {
	return planner.LeaveBatchAt(b.job.Deadline, b.liveTime(), b.cancelTime())
}

// watchDeadline leaves the Batch API at the last safe moment, and says if leaving takes too long.
func (b *batcher) watchDeadline(now time.Time) {
	deadline := b.job.Deadline
	if deadline.IsZero() || b.left() == 0 {
		return
	}
	if b.leaving {
		if late := now.Add(b.liveTime()).Sub(deadline); late > 0 && !b.warnedLate {
			b.warnedLate = true
			b.notify(Warning, "deadline", "The provider is slow to cancel, so the job will miss the deadline. It waits all the same, or rows would be paid for twice.")
		}
		return
	}
	// How far the open batches have got is not known until each has been polled.
	if now.Before(b.leaveAt()) || slices.ContainsFunc(b.open, func(batch *openBatch) bool { return batch.nextPoll.IsZero() }) {
		return
	}
	b.leaving, b.submitting, b.leftAt = true, false, now
	for _, batch := range b.open {
		batch.nextPoll = now
	}
	if len(b.open) == 0 {
		b.notify(Warning, "deadline", "Running live, at the full price: that takes about %s, and the deadline is in %s, which leaves no safe time for the Batch API.",
			human.Duration(b.liveTime()), human.Duration(max(0, deadline.Sub(now))))
	} else {
		b.notify(Info, "deadline", "To meet the deadline, cancelling %s. What is finished is kept, and the rest goes live.", batchCount(len(b.open)))
	}
}
