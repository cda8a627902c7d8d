package runner

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/planner"
)

const (
	// To learn the live pace, one in scoutShare of a large job's items goes live, and at most mostScouts.
	scoutShare, fewestScouts, mostScouts = 200, 5, 50
	// A live pace that is only assumed may be so many times too fast.
	guessFactor = 10
)

func clock(at time.Time) string {
	if time.Until(at) < 10*time.Minute {
		return at.Local().Format(time.TimeOnly)
	}
	return at.Local().Format("Mon 15:04")
}

// prepare says what the job will cost, and with a deadline finds out how long the live route would take.
func (b *batcher) prepare(ctx context.Context) error {
	if b.state.temporary {
		b.notify(Warning, "batch", "With no output file, no later run can pick up this job's batches. Stopping cancels them; a kill leaves them running, and billed.")
	}
	best := b.opening.Expected.CostUSD
	if b.job.Deadline.IsZero() {
		if best > 0 && b.tally.inBatches == 0 {
			b.notify(Info, "batch", "The Batch API may take up to 24 hours. A live run would cost twice as much, about %s.", human.Dollars(best/planner.BatchDiscount))
		}
		return nil
	}
	b.recallPace()
	if err := b.scout(ctx); err != nil {
		return err
	}
	if leave := b.leaveAt(); leave.After(time.Now()) {
		cost := "half the live price at best, and the live price at worst"
		if best > 0 {
			cost = "about " + human.Dollars(best) + " at best, and " + human.Dollars(best/planner.BatchDiscount) + " at worst"
		}
		b.notify(Info, "deadline", "To meet the deadline, what the Batch API has not answered will go live, at %s at the earliest. The cost is %s.", clock(leave), cost)
	}
	return nil
}

// livePace returns the newest measure of a group's live route, or nil.
func (g *group) livePace() *Lane {
	for at, lane := range slices.Backward(g.work.Earlier) {
		if lane.Measured.Answers > 0 {
			return &g.work.Earlier[at]
		}
	}
	return nil
}

func (g *group) storedPace() jsontext.Value {
	if pace := g.livePace(); pace != nil {
		return marshal(*pace)
	}
	return nil
}

// recallPace takes from the open batches what a run that was killed knew.
func (b *batcher) recallPace() {
	for _, batch := range b.open {
		if batch.At.Before(b.since) {
			b.since = batch.At
		}
		for _, g := range b.groups {
			var pace Lane
			if g.model == batch.Model && g.livePace() == nil && json.Unmarshal(batch.LivePace, &pace) == nil {
				g.work.Earlier = append(g.work.Earlier, pace)
			}
		}
	}
}

// paceIsGuessed is true also where only --concurrency is given, which says nothing of the provider's limits.
func (b *batcher) paceIsGuessed(g *group) bool {
	untold := g.livePace() == nil && b.job.Limits.PerMinute == planner.Limits{}
	return g.left > 0 && (untold || forecast.Of(g.work.ForecastJob(b.job)).PaceSource == forecast.Assumed)
}

// scout sends a few items live where the live pace would otherwise be a guess, on which the deadline would hang.
func (b *batcher) scout(ctx context.Context) error {
	scouts := min((b.left()-b.tally.inBatches)/scoutShare, mostScouts)
	unknown := slices.ContainsFunc(b.groups, func(g *group) bool { return g.livePace() == nil && b.paceIsGuessed(g) })
	if scouts < fewestScouts || !unknown || !b.leaveAt().After(time.Now()) {
		return nil
	}
	inAll := 0
	for _, g := range b.groups {
		inAll += min(scouts, g.left)
	}
	b.notify(Info, "deadline", "Sending %s live first, to learn how long the live route takes. Give --rpm and --tpm to skip this.", human.Plural(inAll, b.noun()))
	err := b.sendLive(ctx, scouts)
	for _, g := range b.groups {
		if g.lanes[0].report.Answered > 0 {
			g.work.Earlier = append(g.work.Earlier, g.lanes[0].summarize(time.Now()))
		}
	}
	b.tally.liveSince = time.Time{}
	return err
}

// liveTime is how long it would take to send live all that is neither done nor answered in an open batch.
func (b *batcher) liveTime() time.Duration {
	unanswered := 1 - b.answeredInBatches()/float64(max(1, b.left()))
	var work []ModelWork
	for _, g := range b.groups {
		if g.left > 0 {
			work = append(work, g.work.part(unanswered*float64(g.left)/float64(g.work.Items)))
		}
	}
	live := liveTime(b.job, work)
	if b.course >= leaving || !slices.ContainsFunc(b.groups, b.paceIsGuessed) {
		return live
	}
	// Caution never takes more than half of the time from the Batch API.
	return max(live, guessFactor*min(live, b.job.Deadline.Sub(b.since)/2/guessFactor))
}

// part returns a share of the work.
func (w ModelWork) part(share float64) ModelWork {
	for _, count := range []*int{&w.Items, &w.Requests, &w.EstimatedTokens, &w.BoundTokens, &w.InputTokens, &w.SharedTokens, &w.CapTokens, &w.Uncapped} {
		*count = int(math.Ceil(float64(*count) * max(0, share)))
	}
	return w
}

func (b *batcher) leaveAt() time.Time {
	api, _ := b.endpoints[0].client.Batches()
	return planner.LeaveBatchAt(b.job.Deadline, b.liveTime(), api.Limits().CancelTime)
}

// hasTime reports whether the job is working to a deadline that has not come, and so outwaits any trouble.
func (b *batcher) hasTime(now time.Time) bool { return b.job.BatchAPI && now.Before(b.job.Deadline) }

// nextWatch returns when the deadline next calls for something, or the zero time.
func (b *batcher) nextWatch() time.Time {
	switch deadline := b.job.Deadline; {
	case deadline.IsZero() || b.course == cancelling || b.warnedLate:
		return time.Time{}
	case !b.job.BatchAPI:
		return deadline
	case b.course == leaving:
		return deadline.Add(-b.liveTime())
	default:
		return b.leaveAt()
	}
}

// watchDeadline leaves the Batch API at the last safe moment, and says if leaving takes too long.
func (b *batcher) watchDeadline(now time.Time) error {
	switch at := b.nextWatch(); {
	case at.IsZero() || now.Before(at) || b.left() == 0 || !b.unsent() && b.tally.inBatches == 0:
	case !b.job.BatchAPI:
		return stopf(ErrDeadline, "the deadline has come, and the job's batches are still open")
	case b.course == leaving:
		b.warnedLate = true
		b.notify(Warning, "deadline", "The job will miss the deadline, since its batches are not cancelled yet. It waits all the same, or rows would be paid for twice.")
	default:
		b.announceLeaving(now)
		b.leave(leaving)
	}
	return nil
}

func (b *batcher) announceLeaving(now time.Time) {
	awaited := 0
	for _, batch := range b.open {
		if batch.items > 0 && !batch.Step.Ordered.IsZero() {
			awaited++
		}
	}
	if awaited > 0 {
		b.notify(Info, "deadline", "To meet the deadline, cancelling %s. What is finished is kept, and the rest goes live.", countBatches(awaited, ""))
		return
	}
	price := "the full price"
	if expected := b.opening.Expected.CostUSD; expected > 0 {
		price += " (about " + human.Dollars(expected/planner.BatchDiscount*float64(b.left())/float64(b.opening.ToSend)) + ")"
	}
	b.notify(Warning, "deadline", "Running live, at %s: the deadline is in %s, and it can take %s to cancel a batch and finish live.",
		price, human.Duration(max(0, b.job.Deadline.Sub(now))), human.Duration(b.job.Deadline.Sub(b.leaveAt())))
}

func (b *batcher) leave(course course) {
	b.course, b.leftAt = course, time.Now()
	for _, batch := range b.open {
		batch.due = b.leftAt
	}
}
