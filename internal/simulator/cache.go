package simulator

import (
	"sync"
	"time"
)

const (
	cacheLife        = 5 * time.Minute
	leastCacheTokens = 1024
)

// A prefix is the start of a prompt, up to a cache mark.
type prefix struct {
	digest uint64
	tokens int
}

// A promptCache holds the prefixes that requests have marked.
type promptCache struct {
	mu      sync.Mutex
	entries map[uint64]cacheEntry
}

type cacheEntry struct{ readable, expires time.Time }

// look returns how many tokens a request would read from the cache now, and how many it would write.
func (c *promptCache) look(now time.Time, prefixes []prefix) (read, written int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	marked := 0
	for _, p := range prefixes {
		if p.tokens < leastCacheTokens {
			continue
		}
		marked = p.tokens
		if entry := c.entries[p.digest]; !now.Before(entry.readable) && now.Before(entry.expires) {
			read = p.tokens
		}
	}
	return read, marked - read
}

// keep stores or renews prefixes. A new one can be read only once its request has begun to answer.
func (c *promptCache) keep(now, answering time.Time, prefixes []prefix) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range prefixes {
		entry := c.entries[p.digest]
		if !now.Before(entry.expires) {
			entry.readable = answering
		}
		entry.expires = answering.Add(cacheLife)
		c.entries[p.digest] = entry
	}
}
