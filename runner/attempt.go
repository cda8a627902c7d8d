package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

// An attempt is one request. A worker has it from launch until it reports it as ended.
type attempt struct {
	pack   *pack
	lane   *lane
	demand throttle.Demand
	permit *throttle.Permit
	ticket backoff.Attempt
	room   int64
	began  time.Time
	// reserved is its worst cost, under the number reservation. Both are 0 in a job with no cap.
	reserved    float64
	reservation int64
	// likelyUSD is what it is taken to have cost if it is billed and its reply does not say.
	likelyUSD float64

	reply   provider.Reply
	latency time.Duration
	// abandoned says that the run gave up on it.
	abandoned bool
	// receipts say where its answers were stored. Its reply's usage cost costUSD, and the budget loses spentUSD.
	receipts          []receipt
	costUSD, spentUSD float64
	fault             error
}

// A receipt says where an answer is stored.
type receipt struct {
	at      journal.Place
	interim bool
}

var recordsPool = sync.Pool{New: func() any { return new(journal.Records) }}

// launch gives an attempt to an idle worker, or to a new one if all are busy.
func (s *scheduler) launch(ctx context.Context, a *attempt) {
	l := a.lane
	a.ticket = l.endpoint.breaker.Begin(a.began)
	if s.budget.cap > 0 {
		s.budget.lastID++
		s.budget.reserved += a.reserved
		a.reservation = s.budget.lastID
	}
	if l.price != nil {
		output := l.report.Usage.OutputTokens / max(1, l.report.Answered)
		a.likelyUSD = l.price.Cost(record.Usage{InputTokens: a.pack.size.tokens, OutputTokens: output}, record.Live)
	}
	s.inFlight++
	l.endpoint.inFlight++
	l.inFlight++
	l.report.PeakInFlight = max(l.report.PeakInFlight, l.inFlight)
	select {
	case s.idle <- a:
	default:
		s.workers.Go(func() error {
			for more := true; more; a, more = <-s.idle {
				s.perform(ctx, a)
				s.ended <- a
			}
			return nil
		})
	}
}

func (r *run) timeout() time.Duration { return cmp.Or(r.job.Retries.Timeout, DefaultTimeout) }

// perform makes an attempt, and stores its answers before anything else is done with them.
func (r *run) perform(ctx context.Context, a *attempt) {
	if a.reservation != 0 {
		var records journal.Records
		records.Reserve(a.reservation, a.reserved)
		if a.fault = r.state.commit(&records); a.fault != nil {
			a.abandoned = true
			return
		}
	}
	timed, cancel := context.WithTimeout(ctx, r.timeout())
	sent := time.Now()
	a.reply = a.lane.endpoint.client.Do(timed, a.pack.call())
	cancel()
	a.latency, a.abandoned = time.Since(sent), a.reply.Verdict != provider.Answered && ctx.Err() != nil
	a.pack.queue.checkDimensions(&a.reply)
	a.fault = because(ErrStorage, r.store(a))
}

// store journals an attempt's answers and its cost in one write.
func (r *run) store(a *attempt) error {
	records := recordsPool.Get().(*journal.Records)
	defer recordsPool.Put(records)
	records.Reset()
	bill := terms{route: record.Live, price: a.lane.price, schema: r.schema}
	for at := range a.reply.Answers {
		it, answer := a.pack.items[at], &a.reply.Answers[at]
		answer.Latency = a.latency
		interim := bill.complete(answer, &a.reply, it.attempts+1, it.invalid)
		a.receipts = append(a.receipts, receipt{records.Answer(&it.Item, a.lane.endpoint.origin, answer, interim), interim})
		answer.Embedding = nil
	}
	if a.account(bill); a.reservation != 0 || a.spentUSD > 0 {
		records.Settle(a.reservation, a.spentUSD)
	}
	if records.Len() == 0 {
		return nil
	}
	offset, err := r.state.Append(records)
	if r.reportFault(because(ErrStorage, err)) != nil {
		r.state.dropBallast()
		offset, err = r.state.Append(records)
	}
	for at := range a.receipts {
		a.receipts[at].at.Offset += offset
	}
	return err
}

// account works out what the attempt cost. Where that is not known, its whole reservation stays spent.
func (a *attempt) account(bill terms) {
	if usd, known := bill.cost(&a.reply); known {
		a.costUSD, a.spentUSD = usd, usd
	} else if mayCost(&a.reply) {
		a.costUSD, a.spentUSD = a.likelyUSD, cmp.Or(a.reserved, a.likelyUSD)
	}
}

// checkDimensions refuses vectors whose length differs from that of the group's others.
func (g *group) checkDimensions(reply *provider.Reply) {
	if len(reply.Answers) == 0 || reply.Answers[0].Embedding == nil {
		return
	}
	got := int64(len(reply.Answers[0].Embedding))
	if g.dimensions.CompareAndSwap(0, got); g.dimensions.Load() != got {
		reply.Verdict, reply.Answers = provider.FailRow, nil
		reply.Failure = &record.Failure{
			Kind: record.BadReply, Message: fmt.Sprintf("the vector has %d dimensions, but the job's others have %d; if the server's model has changed, add --redo all", got, g.dimensions.Load()),
		}
	}
}
