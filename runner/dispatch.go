package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// dispatch offers each lane one pack in turn, until none takes any.
func (s *scheduler) dispatch(ctx context.Context) {
	for sent := true; sent && s.stop == nil; {
		sent, s.wait = false, wait{}
		for _, q := range s.queues {
			for _, l := range q.lanes {
				if s.stop == nil && s.offer(ctx, q, l) {
					sent = true
				}
			}
		}
	}
	if len(s.delayed) > 0 {
		s.waitFor("a retry", s.delayed[0].due)
	}
}

// offer sends a queue's next pack on a lane if all is clear. The quota is taken
// last, so that nothing waits with quota in hand.
func (s *scheduler) offer(ctx context.Context, q *queue, l *lane) bool {
	now := time.Now()
	if q.empty() || !s.clear(now, q, l) {
		return false
	}
	p, warm := s.next(now, q, l)
	if p == nil {
		return false
	}
	reserved := s.worstCost(l, p.items, record.Live)
	if !s.budget.affords(reserved) {
		return s.economize(q, p, reserved)
	}
	room := l.roomFor(p)
	if !s.acquire(room) {
		return false
	}
	demand := l.demand(p, warm)
	permit, refusal := l.throttle.Admit(now, demand, q.backlog(p))
	if permit == nil {
		s.release(room)
		if refusal.For > 0 {
			s.waitFor(refusal.Reason, now.Add(refusal.For))
		} else {
			s.waitFor(refusal.Reason, time.Time{})
		}
		return false
	}
	if p.prefix.ID != 0 {
		l.prefixes[p.prefix.ID] = warmth{warm, now}
	}
	q.take(p)
	l.send(p.size)
	s.launch(ctx, &attempt{pack: p, lane: l, demand: demand, permit: permit, room: room, reserved: reserved, began: now})
	return true
}

// economize deals with a pack whose worst cost the budget cannot bear, and reports whether there is a
// smaller one to offer. The job stops only when nothing in flight can free money, and no lane is cheap enough.
func (s *scheduler) economize(q *queue, p *pack, needed float64) bool {
	s.waitFor("--max-cost", time.Time{})
	for _, l := range q.lanes {
		if s.inFlight > 0 || l.halt == nil && s.budget.affords(s.worstCost(l, p.items, record.Live)) {
			return false
		}
	}
	if len(p.items) == 1 {
		s.halt(s.budget.exhausted(needed))
		return false
	}
	q.take(p)
	q.hold(p).halve()
	return true
}

// clear reports whether a lane may be sent anything at all.
func (s *scheduler) clear(now time.Time, q *queue, l *lane) bool {
	down := l.endpoint.breaker.Wait(now)
	switch {
	case l.halt != nil && now.Before(l.halt.until):
		if l.halt.stop.Reason == ErrDailyQuota {
			s.waitFor("the daily quota", l.halt.until)
		}
	case l.halt != nil && l.inFlight > 0:
		s.waitFor("a test of the endpoint", time.Time{})
	case down > 0 && !s.onlySuspectsLeft(l.endpoint):
		s.waitFor("the service to come back", now.Add(down))
	case s.job.Limits.Concurrency > 0 && l.endpoint.inFlight >= s.job.Limits.Concurrency:
		s.waitFor("--concurrency", time.Time{})
	case q.allFailing():
		s.waitFor("a first good answer", time.Time{})
	default:
		return true
	}
	return false
}

// next returns the pack to offer, and whether its prefix is warm. It parks those that another row is warming.
func (s *scheduler) next(now time.Time, q *queue, l *lane) (p *pack, warm bool) {
	accepted := l.nextLimit()
	limit := accepted
	if s.job.Kind == record.Embed {
		if tokens := l.throttle.PackTokens(now, q.backlog(nil)); tokens > 0 {
			limit.tokens = min(limit.tokens, tokens)
		}
	}
	_, probe := l.endpoint.breaker.Open()
	for {
		p, err := q.peek(limit, probe)
		if p == nil {
			s.halt(asStop(err))
			return nil, false
		}
		if !p.fresh && len(p.items) > 1 && !p.size.within(accepted) {
			q.take(p)
			p.refused = size{}
			q.hold(p).trim(accepted)
			continue
		}
		if p.prefix.ID == 0 {
			return p, false
		}
		warm, warming := l.cache(now, p.prefix)
		if !warming {
			return p, warm
		}
		s.waitFor("the prompt cache to warm", time.Time{})
		q.take(p)
		q.parked = append(q.parked, q.hold(p))
	}
}

// roomFor returns what a pack and its reply take of mostInFlight.
func (l *lane) roomFor(p *pack) int64 {
	room := int64(p.footprint())
	if p.items[0].request.Kind == record.Embed {
		whole := room + int64(p.size.items)*cmp.Or(p.queue.dimensions.Load(), usualDimensions)*componentRoom
		// A slow server's replies are mostly still to come. A quick one's are all in memory together, and a few keep it busy.
		if l.latency <= quickPack*time.Duration(l.report.Measured.Answers) {
			whole *= quickWeight
		}
		room += min(whole-room, mostInFlight/3)
	}
	return min(room, mostInFlight)
}

func (s *scheduler) acquire(room int64) bool {
	if !s.files.TryAcquire(1) {
		if !s.filesShort {
			s.filesShort = true
			s.notify(Warning, "files", "Too few file descriptors: the concurrency is lowered to %s. Raise ulimit -n to go faster.", human.Count(s.fileLimit))
		}
		s.waitFor("a file descriptor", time.Time{})
		return false
	}
	if !s.room.TryAcquire(room) {
		s.files.Release(1)
		s.waitFor("memory", time.Time{})
		return false
	}
	return true
}

func (s *scheduler) release(room int64) {
	s.files.Release(1)
	s.room.Release(room)
}

// outOfFiles lowers the bound on descriptors to a little under what was in use when they ran out.
func (s *scheduler) outOfFiles() {
	for fewer := max(1, s.inFlight); s.fileLimit > fewer && s.files.TryAcquire(1); {
		s.fileLimit--
	}
}
