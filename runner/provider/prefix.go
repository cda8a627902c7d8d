package provider

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/batchllm/batchllm/io/record"
)

const (
	bytesPerToken = 4
	// shortestPrefix is the least that most models will cache.
	shortestPrefix = 1024 * bytesPerToken
	// leastGain is how much further than the last a mark must be to be worth having.
	leastGain = 512 * bytesPerToken
	mostMarks = 4
	// pictureSize stands for any part that is not text, whose bytes say little about its tokens.
	pictureSize = 1000 * bytesPerToken
	// remembered bounds each set of hashes.
	remembered = 1 << 18
)

// A Prefix is the start of a prompt that another row shares. The zero value is none.
type Prefix struct {
	// ID is equal for rows that share the whole of it, within one process.
	ID uint64
	// Tokens is an estimate of its length.
	Tokens int

	marks []position
}

// A position is a place in a prompt at which a cache entry can end.
type position struct {
	message int // -1 for the end of the tools
	part    int
	offset  int // into the part's text; 0 for its end
}

type point struct {
	position
	hash uint64 // of all that comes before
	size int
}

// Prefixes finds the long prefixes that rows share, in bounded memory. It hashes each prompt up to
// a series of points, and notes the last point at which a row still agrees with an earlier one.
// Rows that lie very far apart may be missed, but no cache would last from one to the other.
type Prefixes struct {
	mu             sync.Mutex
	seed           maphash.Seed
	recent, former map[uint64]struct{} // the points that have been seen
	forks          map[uint64]int32    // how many rows parted from the others at a point

	points []point // of the latest prompt
	// The first message is often a long system prompt, whose points are kept from row to row.
	opening struct {
		before     uint64
		role, text string
		points     int
		end        point
	}
}

// NewPrefixes returns an empty set.
func NewPrefixes() *Prefixes {
	return &Prefixes{seed: maphash.MakeSeed(), recent: map[uint64]struct{}{}, forks: map[uint64]int32{}}
}

// Add notes a request that will be sent.
func (p *Prefixes) Add(request *record.Request) {
	if !worthCaching(request) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.recent) >= remembered {
		p.former, p.recent = p.recent, map[uint64]struct{}{}
	}
	for _, point := range slices.Backward(p.walk(request)) {
		_, isRecent := p.recent[point.hash]
		_, isFormer := p.former[point.hash]
		p.recent[point.hash] = struct{}{}
		if isFork := p.forks[point.hash] > 0; isFork || isRecent || isFormer {
			if isFork || len(p.forks) < 2*remembered {
				p.forks[point.hash]++
			}
			return
		}
	}
}

// Shared returns what a request shares with others, once all have been added.
func (p *Prefixes) Shared(request *record.Request) Prefix {
	if !worthCaching(request) {
		return Prefix{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.forks) == 0 {
		return Prefix{}
	}
	var prefix Prefix
	var last point
	for _, point := range p.walk(request) {
		rows := p.forks[point.hash]
		near := len(prefix.marks) > 0 && point.size-last.size < leastGain
		// Of two points close together, the one that serves more rows wins.
		if rows == 0 || near && rows < p.forks[last.hash] {
			continue
		}
		if near || len(prefix.marks) == mostMarks {
			prefix.marks = prefix.marks[:len(prefix.marks)-1]
		}
		last, prefix.marks = point, append(prefix.marks, point.position)
		prefix.ID, prefix.Tokens = point.hash|1, point.size/bytesPerToken
	}
	return prefix
}

func worthCaching(request *record.Request) bool {
	return len(request.Messages) > 0 && promptSize(request) >= shortestPrefix && !hasOwnMarks(request)
}

// walk returns the points of a prompt, which are valid until the next call.
func (p *Prefixes) walk(request *record.Request) []point {
	tools := request.Param("tools")
	at := point{position: position{message: -1}, size: len(tools)}
	at.hash = p.mix(maphash.Bytes(p.seed, tools), request.Model)
	for i, message := range request.Messages {
		// A late system message is moved to the front for Anthropic, so it changes every prefix.
		if i > 0 && isSystem(message) && !isSystem(request.Messages[i-1]) {
			at.hash = p.mix(p.mix(at.hash, message.Text), string(message.Parts))
		}
	}
	at = p.walkOpening(at, request.Messages[0])
	for _, message := range request.Messages[1:] {
		at = p.walkMessage(at, message)
	}
	return p.points
}

func (p *Prefixes) walkOpening(at point, message record.Message) point {
	known, plain := &p.opening, message.Parts == nil && message.Extra == nil
	if plain && known.before == at.hash && known.role == message.Role && known.text == message.Text {
		p.points = p.points[:known.points]
		return known.end
	}
	p.points = p.points[:0]
	p.note(at)
	end := p.walkMessage(at, message)
	known.before, known.role, known.text, known.points, known.end = at.hash, message.Role, message.Text, len(p.points), end
	if !plain {
		known.before = 0
	}
	return end
}

func (p *Prefixes) walkMessage(at point, message record.Message) point {
	at.position = position{message: at.message + 1}
	extra := object(message.Extra)
	at.hash, at.size = p.mix(p.mix(at.hash, message.Role), string(extra.appendMembers(nil))), at.size+extra.size()
	if message.Parts == nil {
		return p.walkText(at, message.Text)
	}
	for i, raw := range parseArray(message.Parts) {
		at.part = i
		if part := parseObject(raw); part.text("type") == "text" {
			at = p.walkText(at, part.text("text"))
			continue
		}
		at.hash, at.size = maphash.Comparable(p.seed, [2]uint64{at.hash, maphash.Bytes(p.seed, raw)}), at.size+min(len(raw), pictureSize)
		p.note(at)
	}
	return at
}

func (p *Prefixes) walkText(at point, text string) point {
	for done := 0; ; {
		// The steps grow with the prefix, so that a long one has few points and loses a few percent at most.
		cut := done + nextCut(text[done:], max(shortestPrefix-at.size, 0), max(128, at.size/64))
		at.hash, at.size = p.mix(at.hash, text[done:cut]), at.size+cut-done
		if done = cut; cut == len(text) {
			at.hash, at.offset = p.mix(at.hash, "end"), 0
			p.note(at)
			return at
		}
		at.offset = cut
		p.note(at)
	}
}

// nextCut returns the length of the next piece of a text: at least skip or step bytes, and ending with
// a line if one ends soon, or else with a word. Only bytes before the cut decide where it falls,
// so texts that start alike are cut alike.
func nextCut(text string, skip, step int) int {
	from := max(skip, step)
	for _, ends := range []byte{'\n', ' '} {
		if from >= len(text) {
			return len(text)
		}
		if at := strings.IndexByte(text[from:min(from+step, len(text))], ends); at >= 0 {
			return from + at + 1
		}
		from += step
	}
	for from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	return min(from, len(text))
}

func (p *Prefixes) note(at point) {
	if at.size >= shortestPrefix {
		p.points = append(p.points, at)
	}
}

func (p *Prefixes) mix(hash uint64, text string) uint64 {
	return maphash.Comparable(p.seed, [2]uint64{hash, maphash.String(p.seed, text)})
}

// hasOwnMarks reports whether a row manages the cache itself.
func hasOwnMarks(request *record.Request) bool {
	marked := func(value []byte) bool {
		return bytes.Contains(value, []byte(`"`+anthropicMark+`"`)) || bytes.Contains(value, []byte(`"`+openAIMark+`"`))
	}
	return request.Param(anthropicMark) != nil || request.Param(openAICacheOptions) != nil || marked(request.Param("tools")) ||
		slices.ContainsFunc(request.Messages, func(message record.Message) bool {
			return marked(message.Parts) || object(message.Extra).has(anthropicMark)
		})
}
