package throttle

import "golang.org/x/sync/semaphore"

// largestPool bounds the pool whatever the arithmetic says.
const largestPool = 1 << 16

// A pool is a semaphore whose size can change: it holds the slots beyond its size itself.
type pool struct {
	slots    *semaphore.Weighted
	withheld int
}

func newPool() pool { return pool{slots: semaphore.NewWeighted(largestPool)} }

// acquire takes one of size slots, if one is free.
func (p *pool) acquire(size int) bool {
	switch change := largestPool - size - p.withheld; {
	case change < 0:
		p.slots.Release(int64(-change))
	case change > 0 && !p.slots.TryAcquire(int64(change)):
		return false // more than size are in use
	}
	p.withheld = largestPool - size
	return p.slots.TryAcquire(1)
}

func (p *pool) release() { p.slots.Release(1) }
