package runner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// mostInFlight bounds the bytes of the requests in flight and of the replies expected to them.
	mostInFlight = 512 << 20
	// componentRoom is what each number of a vector takes of that: in the reply, decoded, and as a record.
	componentRoom, usualDimensions = 14, 1536
	// Packs count quickWeight times where they are answered within quickPack.
	quickPack, quickWeight = time.Second, 4
	// spareFiles are the descriptors that are not for requests.
	spareFiles = 24
)

// A scheduler sends a run's items live. One goroutine makes every decision, so none needs a
// lock; a worker makes one attempt, stores what came of it, and reports back.
type scheduler struct {
	*run
	queues  []*queue
	delayed delayedPacks
	// room and files bound the attempts in flight by memory and by descriptors.
	room, files *semaphore.Weighted
	fileLimit   int
	filesShort  bool
	inFlight    int

	workers     errgroup.Group
	idle, ended chan *attempt
	abandon     context.CancelFunc

	// wait is the soonest end of what holds the next request back.
	wait wait
	// troubleSince is when the present stretch of 429s or outage with no answer began.
	troubleSince time.Time
	stop         *StopError
	// abandonAt is when to give up on what is in flight after a stop, if ever.
	abandonAt time.Time
}

// A wait is why nothing can be sent, and until when. The zero time is until an attempt ends.
type wait struct {
	reason string
	until  time.Time
}

func (s *scheduler) waitFor(reason string, until time.Time) {
	if s.wait.reason == "" || !until.IsZero() && (s.wait.until.IsZero() || until.Before(s.wait.until)) {
		s.wait = wait{reason, until}
	}
}

// sendLive answers up to so many of each group's items, or returns why it stopped short.
func (r *run) sendLive(ctx context.Context, allowance int) error {
	if r.left() == 0 {
		return nil
	}
	s := &scheduler{run: r, room: semaphore.NewWeighted(mostInFlight), idle: make(chan *attempt), ended: make(chan *attempt, 256)}
	r.tally.liveSince, r.tally.recent = time.Now(), nil
	s.fileLimit = max(1, openFileLimit()-spareFiles)
	s.files = semaphore.NewWeighted(int64(s.fileLimit))
	for _, g := range r.groups {
		s.queues = append(s.queues, r.newQueue(g, allowance))
	}
	attempts, abandon := context.WithCancel(ctx)
	defer abandon()
	s.abandon = abandon
	s.loop(ctx, attempts)
	close(s.idle)
	_ = s.workers.Wait() // a worker reports through its attempt
	if s.stop == nil || r.left() == 0 && s.stop.Reason != ErrStorage {
		return nil
	}
	return s.stop
}

func (s *scheduler) loop(ctx, attempts context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		now := time.Now()
		s.halt(s.interruption(ctx))
		s.wait = wait{}
		if s.stop == nil {
			s.releaseDue(now)
			s.halt(s.hopeless(now))
			s.dispatch(attempts)
			s.halt(s.outOfPatience(now))
		}
		if s.inFlight == 0 && (s.stop != nil || s.finished()) {
			return
		}
		wake := s.tick(now)
		if until := s.wait.until; !until.IsZero() && until.Before(wake) {
			wake = until
		}
		timer.Reset(time.Until(wake))
		s.sleep(ctx, timer)
	}
}

// sleep waits for the timer, an interruption or the end of an attempt, and settles all that have ended.
func (s *scheduler) sleep(ctx context.Context, timer *time.Timer) {
	cancelled, drain := ctx.Done(), s.job.Drain
	if s.stop != nil {
		cancelled, drain = nil, nil
	}
	select {
	case <-cancelled:
	case <-drain:
	case <-timer.C:
	case a := <-s.ended:
		s.judge(a)
		for range len(s.ended) {
			s.judge(<-s.ended)
		}
	}
}

// tick does what is due a few times a second, and returns when it is next due.
func (s *scheduler) tick(now time.Time) time.Time {
	if s.stop != nil {
		s.wait = wait{reason: "the last answers"}
	}
	if now.Before(s.tally.nextReport) {
		return s.tally.nextReport
	}
	if !s.abandonAt.IsZero() && now.After(s.abandonAt) {
		s.abandon()
	}
	for _, q := range s.queues {
		q.unpark()
	}
	s.halt(s.report(now, s.inFlight, s.wait))
	return s.tally.nextReport
}

func (s *scheduler) finished() bool {
	for _, q := range s.queues {
		if !q.empty() {
			return false
		}
	}
	return len(s.delayed) == 0
}

// halt stops the sending for the first reason that it is given.
func (s *scheduler) halt(stop *StopError) {
	if stop != nil && s.stop == nil {
		s.stop = stop
	}
}
