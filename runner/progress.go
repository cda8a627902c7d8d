package runner

import (
	"math"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
	reportEvery = 250 * time.Millisecond
	// The timeline gains a point at these intervals, the longer as the run goes on.
	soonestPoint, latestPoint = time.Second, 10 * time.Second
	recentWindow              = 30 * time.Second
	// A forecast rests on at least so many answers.
	forecastAnswers = 10
)

// A tally is what the run keeps for telling how it goes.
type tally struct {
	errors    int
	inBatches int
	// recent holds the reports of the last recentWindow.
	recent                   []reading
	nextReport, nextPoint    time.Time
	liveSince                time.Time
	warnedCost, warnedOfTime bool
}

type reading struct {
	at            time.Time
	left, answers int
	latency       time.Duration
}

func (t *Traffic) add(other Traffic) {
	t.Requests += other.Requests
	t.Throttled += other.Throttled
	t.Failed += other.Failed
	t.Answered += other.Answered
	t.Usage.Add(other.Usage)
	t.CostUSD += other.CostUSD
	t.LostUSD += other.LostUSD
	t.Unpriced += other.Unpriced
}

// countReply counts what a reply by either route was billed.
func (t *Traffic) countReply(reply *provider.Reply, usd float64, priced bool) {
	t.CostUSD += usd
	if reply.Verdict != provider.Answered {
		t.LostUSD += usd
		return
	}
	t.Answered += len(reply.Answers)
	t.Usage.Add(reply.Usage)
	if !priced {
		t.Unpriced += len(reply.Answers)
	}
}

func (l *lane) count(a *attempt) {
	l.report.Requests++
	billed := a.reply
	if len(a.receipts) == 1 && a.receipts[0].interim {
		billed.Answers = nil // the item is counted with its correction
	}
	l.report.countReply(&billed, a.costUSD, l.price != nil)
	switch measured := &l.report.Measured; {
	case a.abandoned:
	case a.reply.Verdict == provider.Answered:
		l.latency += a.latency
		l.meter.Answer(a.began, a.latency, a.reply.Usage)
		measured.Answers++
		measured.EstimatedTokens += a.demand.InputTokens
		measured.CapTokens += a.demand.MaxTokens
		measured.SlowestSeconds = max(measured.SlowestSeconds, a.latency.Seconds())
		measured.LongestOutput = max(measured.LongestOutput, a.reply.Usage.OutputTokens)
	case a.reply.Verdict == provider.Throttled:
		l.report.Throttled++
	default:
		l.report.Failed++
	}
}

// report tells the observer how the run stands, and now and then the journal too.
func (r *run) report(now time.Time, inFlight int, waiting wait) *StopError {
	r.tally.nextReport = now.Add(reportEvery)
	progress := r.progress(now, inFlight, waiting)
	r.observe(progress)
	r.warn(now, progress)
	for _, l := range r.lanes {
		state := l.throttle.State(now)
		r.advise(l, state)
		r.announceLimits(now, l, state)
	}
	if now.Before(r.tally.nextPoint) || r.state.temporary {
		return nil
	}
	r.tally.nextPoint = now.Add(min(max(now.Sub(r.started)/100, soonestPoint), latestPoint))
	if r.tally.inBatches > 0 {
		r.tally.nextPoint = now.Add(max(r.tally.nextPoint.Sub(now), now.Sub(r.started)/20))
	}
	var records journal.Records
	records.Progress(marshal(progress))
	_, err := r.state.Append(&records)
	return asStop(err)
}

func (r *run) progress(now time.Time, inFlight int, waiting wait) Progress {
	latest := reading{at: now, left: r.left()}
	p := Progress{
		At: now, Done: r.opening.Items - latest.left, Total: r.opening.Items, Errors: r.tally.errors,
		InFlight: inFlight, InBatches: r.tally.inBatches, Waiting: waiting.reason,
	}
	if waiting.until.Sub(now) > 2*time.Second {
		p.WaitUntil = waiting.until
	}
	for _, l := range r.lanes {
		p.add(l.report.Traffic)
		latest.answers, latest.latency = latest.answers+l.report.Measured.Answers, latest.latency+l.latency
		_, down := l.endpoint.breaker.Open()
		p.Outage = p.Outage || down
	}
	recent := append(r.tally.recent, latest)
	for len(recent) > 2 && now.Sub(recent[1].at) >= recentWindow && recent[1].left-latest.left >= forecastAnswers {
		recent = recent[1:]
	}
	if last := len(recent) - 1; last >= 2 && recent[last-2].left == latest.left {
		recent = append(recent[:last-1], latest) // a long wait needs only its two ends
	}
	r.tally.recent = recent
	if span := now.Sub(recent[0].at); span > 0 {
		p.ItemsPerMinute = float64(recent[0].left-latest.left) / span.Minutes()
	}
	if answers := latest.answers - recent[0].answers; answers > 0 {
		p.LatencySeconds = (latest.latency - recent[0].latency).Seconds() / float64(answers)
	}
	r.forecast(now, &p)
	return p
}

// forecast adds the pace that the limits allow, and the time and cost still to come.
func (r *run) forecast(now time.Time, p *Progress) {
	left, limited, quotaSeconds := r.left(), true, 0.0
	for _, g := range r.groups {
		if g.left == 0 {
			continue
		}
		var perMinute, burst float64
		for _, l := range g.lanes {
			state := l.throttle.State(now)
			limited = limited && state.Plan.Binding != ""
			packed := max(1, float64(l.report.Answered)/float64(max(1, l.report.Measured.Answers)))
			allowed := state.Plan.RequestsPerMinute * packed
			unspent := allowed*(state.BurstSeconds+now.Sub(r.tally.liveSince).Seconds())/60 - float64(l.report.Answered)
			perMinute, burst = perMinute+allowed, burst+min(max(unspent, 0), allowed*state.BurstSeconds/60)
			p.Binding = state.Plan.Binding
		}
		if p.AllowedPerMinute += perMinute; perMinute > 0 {
			quotaSeconds = max(quotaSeconds, (float64(g.left)-burst)/perMinute*60)
		}
	}
	if !limited || r.tally.liveSince.IsZero() {
		p.AllowedPerMinute, p.Binding, quotaSeconds = 0, "", 0
	}
	if left == 0 || p.Answered < min(forecastAnswers, left) {
		return
	}
	if p.Unpriced == 0 {
		p.FinalCostUSD = p.CostUSD * (1 + float64(left)/float64(p.Answered))
	}
	if p.ItemsPerMinute > 0 && p.InBatches == 0 {
		p.SecondsLeft = max(quotaSeconds, float64(left)/p.ItemsPerMinute*60)
	}
}

// warn says once that the cap or the deadline will be hit, as soon as there is a forecast that says so.
func (r *run) warn(now time.Time, p Progress) {
	cost, seconds := p.FinalCostUSD, p.SecondsLeft
	if p.Answered == 0 && p.Requests == 0 {
		cost, seconds = r.opening.Expected.CostUSD, r.opening.Expected.Seconds
	} else if now.Sub(r.tally.liveSince).Seconds() < max(5, 3*p.LatencySeconds) {
		seconds = 0 // the pace is still rising
	}
	if total := r.opening.SpentUSD + cost; r.budget.cap > 0 && total > r.budget.cap && !r.tally.warnedCost {
		r.tally.warnedCost = true
		r.notify(Warning, "max_cost", "The job is likely to cost %s, so --max-cost %s will stop it before the end.", human.Dollars(total), human.Dollars(r.budget.cap))
	}
	if deadline := r.job.Deadline; !deadline.IsZero() && seconds > deadline.Sub(now).Seconds() && seconds > 0 && !r.tally.warnedOfTime {
		r.tally.warnedOfTime = true
		r.notify(Warning, "deadline", "The job needs about %s more, but the deadline is in %s.", human.Seconds(seconds), human.Duration(max(0, deadline.Sub(now))))
	}
}

// announceLimits tells of a lane's limits when they are first learned, and when they change.
func (r *run) announceLimits(now time.Time, l *lane, state throttle.State) {
	const noticeable, quietFor = 0.2, 30 * time.Second
	changed := false
	for _, dimension := range planner.Dimensions {
		was := l.announced.Of(dimension)
		changed = changed || math.Abs(state.Learned.Of(dimension)-was) > noticeable*was
	}
	if changed && state.Learned != (planner.Limits{}) && now.Sub(l.announcedAt) >= quietFor {
		l.announced, l.announcedAt = state.Learned, now
		r.notify(Info, "limits", "Limits%s, learned from the provider: %s.", r.laneName(l), describeLimits(state.Learned))
	}
}

func describeLimits(limits planner.Limits) string {
	var parts []string
	for _, dimension := range planner.Dimensions {
		if limit := limits.Of(dimension); limit > 0 {
			parts = append(parts, human.Compact(limit)+" "+strings.ReplaceAll(string(dimension), "_", " "))
		}
	}
	return strings.Join(parts, ", ") + " a minute"
}

func (r *run) laneName(l *lane) (name string) {
	if len(r.lanes) > len(r.endpoints) {
		name += " for " + l.model
	}
	if len(r.endpoints) > 1 {
		name += " at " + l.endpoint.address
	}
	return name
}
