package runner

import (
	"cmp"
	"math"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// A size measures a pack, or limits one.
type size struct{ items, tokens, bytes int }

func (s size) with(it *item) size { return size{s.items + 1, s.tokens + it.tokens, s.bytes + it.bytes} }

func (s size) within(limit size) bool {
	return s.items <= limit.items && s.tokens <= limit.tokens && s.bytes <= limit.bytes
}

// A packing finds how large a lane's packs may be.
type packing struct {
	// stated is the largest pack that the provider and the job allow. Where the server's own limit is
	// not known, suspected follows its refusals, but never goes below the largest pack it has accepted.
	stated, suspected, accepted size
	known                       bool
}

func newPacking(job *Job, client *provider.Client, model string) packing {
	p := packing{stated: size{1, math.MaxInt, math.MaxInt}, known: true}
	if job.Kind == record.Embed {
		limit := client.PackLimit(model)
		p.stated, p.known = size{min(limit.Inputs, cmp.Or(job.Limits.Pack, math.MaxInt)), limit.Tokens, limit.Bytes}, limit.Known
	}
	p.suspected = p.stated
	return p
}

// packLimit returns the largest pack that the server is thought to accept.
func (p *packing) packLimit() size {
	return size{
		min(p.stated.items, max(p.suspected.items, p.accepted.items)),
		min(p.stated.tokens, max(p.suspected.tokens, p.accepted.tokens)),
		p.stated.bytes,
	}
}

func (p *packing) accept(packed size) {
	p.accepted.items, p.accepted.tokens = max(p.accepted.items, packed.items), max(p.accepted.tokens, packed.tokens)
}

// acquit takes back what was suspected of a pack's size, since one of its texts has proved to be the cause.
func (p *packing) acquit(refused size) {
	p.suspected.items, p.suspected.tokens = max(p.suspected.items, refused.items), max(p.suspected.tokens, refused.tokens)
}

// refuse learns from a pack that the server would not take.
func (p *packing) refuse(packed size, reply *provider.Reply) {
	switch {
	case reply.MaxInputs > 0 && reply.MaxInputs < packed.items:
		p.stated.items = min(p.stated.items, reply.MaxInputs)
	case p.known && !reply.Oversized && reply.Failure.Kind != record.BadReply:
	case packed.items > p.accepted.items:
		p.suspected.items = min(p.suspected.items, (packed.items+1)/2)
	case packed.tokens > p.accepted.tokens:
		p.suspected.tokens = min(p.suspected.tokens, (packed.tokens+1)/2)
	}
}
