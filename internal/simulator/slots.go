package simulator

import (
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

// enter joins the queue, if it fits, and counts those present then.
func (s *slots) enter() (present int, fits bool) {
	count := s.present.Add(1)
	if count > s.room {
		s.leave()
	}
	return int(count), count <= s.room
}

func (s *slots) leave() { s.present.Add(-1) }
