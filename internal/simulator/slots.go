package simulator

import (
	"context"
	"math"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// slots are the places in which a server works, with a first-come queue before them.
type slots struct {
	free *semaphore.Weighted
	// present counts the requests at work and in the queue, and room is the most that may be.
	present atomic.Int64
	room    int64
}

func newSlots(count, queue int) *slots {
	if count <= 0 {
		count = math.MaxInt32
	}
	if queue <= 0 {
		queue = math.MaxInt32
	}
	return &slots{free: semaphore.NewWeighted(int64(count)), room: int64(count) + int64(queue)}
}

// take waits for a slot. It reports false if the queue is full.
func (s *slots) take(ctx context.Context) (bool, error) {
	if s.present.Add(1) > s.room {
		s.present.Add(-1)
		return false, nil
	}
	if err := s.free.Acquire(ctx, 1); err != nil {
		s.present.Add(-1)
		return false, err
	}
	return true, nil
}

func (s *slots) release() {
	s.present.Add(-1)
	s.free.Release(1)
}
