package runner

import (
	"cmp"
	"math"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	// A larger pack is tried while the gap to the smallest refused one is over a closeEnough-th of the size.
	closeEnough = 32
	// A trial that has had no verdict after trialPatience answers is made again.
	trialPatience = 20
)

// A size measures a pack, or limits one.
type size struct{ items, tokens, bytes int }

func (s size) with(it *item) size { return size{s.items + 1, s.tokens + it.tokens, s.bytes + it.bytes} }

func (s size) within(limit size) bool {
	return s.items <= limit.items && s.tokens <= limit.tokens && s.bytes <= limit.bytes
}

// A bound finds how many texts, or tokens, a server takes in one pack.
type bound struct {
	// stated is what the provider and the job allow. Where the server's own limit is not
	// known, suspected follows its refusals, of which the smallest was of refused.
	stated, suspected, refused int
	accepted                   int
}

func (b *bound) limit() int { return min(b.stated, max(b.suspected, b.accepted)) }

// trial returns the size halfway to the smallest refusal, or the limit once that is close enough.
func (b *bound) trial() int {
	limit := b.limit()
	if gap := min(b.refused-1, b.stated) - limit; gap > limit/closeEnough {
		return limit + (gap+1)/2
	}
	return limit
}

func (b *bound) refuse(amount int) {
	b.suspected, b.refused = min(b.suspected, (amount+1)/2), min(cmp.Or(b.refused, amount), amount)
}

func (b *bound) acquit(amount int) {
	if b.suspected = max(b.suspected, amount); b.refused <= amount {
		b.refused = 0
	}
}

// A packing finds how large a lane's packs may be.
type packing struct {
	items, tokens bound
	bytes         int
	known         bool
	// untilTrial is the answers that must come before a larger pack is tried, so that only one is at a time.
	untilTrial int
}

func newPacking(job *Job, client *provider.Client, model string) packing {
	limit := provider.PackLimit{Inputs: 1, Tokens: math.MaxInt, Bytes: math.MaxInt, Known: true}
	if job.Kind == record.Embed {
		limit = client.PackLimit(model)
	}
	items := min(limit.Inputs, cmp.Or(job.Limits.Pack, math.MaxInt))
	return packing{items: bound{stated: items, suspected: items}, tokens: bound{stated: limit.Tokens, suspected: limit.Tokens}, bytes: limit.Bytes, known: limit.Known}
}

// packLimit returns the largest pack that the server is thought to accept.
func (p *packing) packLimit() size { return size{p.items.limit(), p.tokens.limit(), p.bytes} }

// nextLimit returns the largest pack to send next, which now and then is a trial of a larger one.
func (p *packing) nextLimit() size {
	if p.untilTrial > 0 {
		return p.packLimit()
	}
	return size{p.items.trial(), p.tokens.trial(), p.bytes}
}

func (p *packing) send(packed size) {
	if !packed.within(p.packLimit()) {
		p.untilTrial = trialPatience
	}
}

func (p *packing) accept(packed size) {
	if p.untilTrial--; !packed.within(p.packLimit()) {
		p.untilTrial = 0
	}
	p.items.accepted, p.tokens.accepted = max(p.items.accepted, packed.items), max(p.tokens.accepted, packed.tokens)
}

// acquit takes back what was suspected of a pack's size, since one of its texts has proved to be the cause.
func (p *packing) acquit(refused size) {
	p.items.acquit(refused.items)
	p.tokens.acquit(refused.tokens)
}

// refuse learns from a pack that the server would not take.
func (p *packing) refuse(packed size, reply *provider.Reply) {
	p.untilTrial = 1
	switch {
	case reply.MaxInputs > 0 && reply.MaxInputs < packed.items:
		p.items.stated = min(p.items.stated, reply.MaxInputs)
	case p.known && !reply.Oversized && reply.Failure.Kind != record.BadReply:
	case packed.items > p.items.accepted:
		p.items.refuse(packed.items)
	case packed.tokens > p.tokens.accepted:
		p.tokens.refuse(packed.tokens)
	}
}
