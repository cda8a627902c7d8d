package chunk

import "iter"

// A mark is a break between two pieces, in a list of those that still stand.
type mark struct {
	at int
	// tokens is the sum of the counts of all the pieces before it.
	tokens     int
	priority   uint64
	prev, next *mark
}

// A cutter decides on each break as soon as all the weaker ones around it are decided.
// That gives the result of going through them weakest first, with no sorting.
type cutter struct {
	text   string
	budget int
	count  func(string) int

	last *mark
	// undecided holds marks of falling priority.
	undecided []*mark
}

// cut yields spans that tile a part of the text, each within the budget or of one code point.
func cut(text string, within span, budget int, count func(string) int) iter.Seq[span] {
	first := &mark{at: within.start}
	c := cutter{text: text, budget: budget, count: count, last: first}
	c.divide(within, 0, textEnd)
	return func(yield func(span) bool) {
		for m := first; m.next != nil && yield(span{m.at, m.next.at}); {
			m = m.next
		}
	}
}

// divide adds the pieces of a span that is too long, which ends in a break of the given strength.
func (c *cutter) divide(within span, level int, closing strength) {
	for start := within.start; start < within.end; {
		length, after := breakers[level](c.text[start:within.end])
		piece := span{start, start + length}
		if piece.end == within.end {
			after = closing
		}
		if tokens, fits := c.weigh(piece); fits || level == len(breakers)-1 {
			c.add(piece, tokens, after)
		} else {
			c.divide(piece, level+1, after)
		}
		start = piece.end
	}
}

// weigh counts a piece with the space before it instead of the one after it, as tokens hold spaces.
func (c *cutter) weigh(piece span) (tokens int, fits bool) {
	if (piece.end-piece.start)/mostBytesPerToken > c.budget {
		return 0, false
	}
	if piece.start > 0 && c.text[piece.start-1] == ' ' {
		piece.start--
	}
	if c.text[piece.end-1] == ' ' {
		piece.end--
	}
	tokens = max(1, c.count(piece.of(c.text)))
	return tokens, tokens <= c.budget
}

func (c *cutter) add(piece span, tokens int, after strength) {
	const context = 16
	around := c.text[max(0, piece.start-context):min(len(c.text), piece.end+context)]
	m := &mark{at: piece.end, tokens: c.last.tokens + tokens, priority: uint64(after)<<56 | scatter(around)>>8, prev: c.last}
	c.last.next, c.last = m, m
	for n := len(c.undecided); n > 0 && c.undecided[n-1].priority <= m.priority; n-- {
		weaker := c.undecided[n-1]
		if weaker.next.tokens-weaker.prev.tokens <= c.budget {
			weaker.prev.next, weaker.next.prev = weaker.next, weaker.prev
		}
		c.undecided = c.undecided[:n-1]
	}
	c.undecided = append(c.undecided, m)
}

// scatter is FNV-1a with a last mixing step, so that its high bits depend on every byte.
func scatter(text string) uint64 {
	const offset, prime, golden = 14695981039346656037, 1099511628211, 0x9E3779B97F4A7C15
	sum := uint64(offset)
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * prime
	}
	return (sum ^ sum>>32) * golden
}
