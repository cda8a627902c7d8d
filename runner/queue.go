package runner

import (
	"slices"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
	// itemOverhead is the memory that an item takes beside its text.
	itemOverhead = 2 << 10
	// mostHeld bounds the bytes of a queue's packs that wait for a retry or for a cache. Past it, no new row is read.
	mostHeld = 32 << 20
)

// A pack is the items of one request.
type pack struct {
	items  []*item
	size   size
	queue  *queue
	prefix provider.Prefix
	// fresh says that its items are still at the head of the queue's fresh ones.
	fresh bool

	// refused is the size of the pack whose refusal began the halving that led to this one.
	refused size
	// failures counts its failed attempts, of which tries count against it, of which timeouts timed out.
	failures, tries, timeouts int
	// suspect says that it has failed while the service was up, so its failures say nothing of the service.
	suspect bool
	// After a failure it waits until due. The attempt is judged then, when an outage would have shown itself.
	due     time.Time
	lane    *lane
	ticket  backoff.Attempt
	failure *record.Failure
	trouble provider.Trouble
}

func (p *pack) footprint() int { return p.size.bytes + p.size.items*itemOverhead }

// part returns a pack of some of its items, with the same history.
func (p *pack) part(items []*item) *pack {
	part := *p
	part.items, part.size = items, size{}
	for _, it := range items {
		part.size = part.size.with(it)
	}
	return &part
}

// trim puts a held pack first in its queue as two: as much as fits a limit, and the rest.
func (p *pack) trim(limit size) {
	fits := size{}.with(p.items[0])
	for fits.with(p.items[fits.items]).within(limit) {
		fits = fits.with(p.items[fits.items])
	}
	p.cut(fits.items)
}

// halve puts the halves of a held pack first in its queue, so that a bad text is found before more are read.
func (p *pack) halve() { p.cut((len(p.items) + 1) / 2) }

func (p *pack) cut(at int) {
	p.queue.ready = slices.Insert(p.queue.ready, 0, p.part(p.items[:at]), p.part(p.items[at:]))
}

func (p *pack) call() provider.Call {
	call := provider.Call{Requests: make([]*record.Request, len(p.items)), Prefix: p.prefix}
	for at, it := range p.items {
		call.Requests[at] = &it.request
	}
	return call
}

// A queue hands out a group's packs to whichever lane has room: first those that have been out before.
type queue struct {
	*group
	reader *itemReader
	// allowance is how many more items may be read.
	allowance int
	fresh     []*item
	ready     []*pack
	// parked packs wait for another to warm their prefix.
	parked []*pack
	// held is the footprint of the packs that are ready, parked or delayed.
	held int
	// out counts the items that have been taken and are not done.
	out int
	// batched says that its packs go into batches, where they cannot be halved.
	batched bool
}

// A run may be allowed everything, or only a few items.
const everything = -1

func (r *run) newQueue(g *group, allowance int) *queue {
	return &queue{group: g, reader: r.items(g), allowance: allowance}
}

// peek returns the pack that would go next within a limit, or nil. It stays in the queue until take.
// A probe prefers a row that has not failed, since only that says anything of the service.
func (q *queue) peek(limit size, probe bool) (*pack, error) {
	if (len(q.ready) == 0 || probe) && q.held < mostHeld {
		if p, err := q.peekFresh(limit); p != nil || err != nil {
			return p, err
		}
	}
	if len(q.ready) == 0 {
		return nil, nil
	}
	return q.ready[0], nil
}

func (q *queue) peekFresh(limit size) (*pack, error) {
	var packed size
	for packed.items < limit.items {
		if packed.items == len(q.fresh) {
			if more, err := q.readAhead(); err != nil {
				return nil, err
			} else if !more {
				break
			}
		}
		next := q.fresh[packed.items]
		alone := q.batched && has(next.slot, markAlone)
		if packed.items > 0 && (alone || !packed.with(next).within(limit)) {
			break
		}
		if packed = packed.with(next); alone {
			break
		}
	}
	if packed.items == 0 {
		return nil, nil
	}
	p := &pack{items: q.fresh[:packed.items:packed.items], size: packed, queue: q, fresh: true}
	p.suspect = !slices.ContainsFunc(p.items, func(it *item) bool { return !has(it.slot, markFailed) })
	if q.cached {
		p.prefix = q.reader.prefixes.Shared(&p.items[0].request)
	}
	return p, nil
}

func (q *queue) readAhead() (more bool, err error) {
	if q.allowance == 0 {
		return false, nil
	}
	it, err := q.reader.read()
	if it == nil || err != nil {
		q.allowance = 0
		return false, err
	}
	q.allowance--
	q.fresh = append(q.fresh, it)
	return true, nil
}

// take removes the pack that peek returned.
func (q *queue) take(p *pack) {
	if p.fresh {
		p.items, p.fresh = slices.Clone(p.items), false
		q.fresh = slices.Delete(q.fresh, 0, len(p.items))
	} else {
		q.ready[0], q.ready = nil, q.ready[1:]
		q.held -= p.footprint()
	}
	q.out += len(p.items)
}

// hold takes back a pack that will go again. The caller puts it among the ready, parked or delayed.
func (q *queue) hold(p *pack) *pack {
	q.held += p.footprint()
	q.out -= len(p.items)
	return p
}

func (q *queue) unpark() { q.ready, q.parked = append(q.ready, q.parked...), nil }

// empty reports whether nothing waits in it, but for any packs that are delayed.
func (q *queue) empty() bool {
	return (q.allowance == 0 || q.left == 0) && len(q.fresh)+len(q.ready)+len(q.parked) == 0
}

// backlog is what has yet to be admitted, with the items taken to be of average size.
func (q *queue) backlog(next *pack) throttle.Backlog {
	items, each := max(1, q.left-q.out), float64(q.work.EstimatedTokens)/float64(max(1, q.work.Items))
	if next == nil {
		return throttle.Backlog{Requests: items, InputTokens: int(each * float64(items))}
	}
	rest := max(0, items-next.size.items)
	return throttle.Backlog{Requests: 1 + (rest+next.size.items-1)/next.size.items, InputTokens: next.size.tokens + int(each*float64(rest))}
}

// delayedPacks is a heap by due time.
type delayedPacks []*pack

func (d delayedPacks) Len() int           { return len(d) }
func (d delayedPacks) Less(a, b int) bool { return d[a].due.Before(d[b].due) }
func (d delayedPacks) Swap(a, b int)      { d[a], d[b] = d[b], d[a] }
func (d *delayedPacks) Push(p any)        { *d = append(*d, p.(*pack)) }

func (d *delayedPacks) Pop() any {
	last := len(*d) - 1
	p := (*d)[last]
	(*d)[last], *d = nil, (*d)[:last]
	return p
}
