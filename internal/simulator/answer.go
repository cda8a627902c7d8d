package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Mark returns the words with which every answer to a prompt begins, and no answer to another.
// In an answer to a schema, each string that has room for them begins with them.
func Mark(prompt string) string {
	return fmt.Sprintf("[simulated answer %012x]", mix(hash(prompt))>>16)
}

// mix spreads a change in any bit of a hash over all of them.
func mix(hash uint64) uint64 { return rand.NewPCG(hash, hash).Uint64() }

// filler holds words of about one token each.
var filler = [...]string{"the", "sun", "and", "sea", "run", "far", "our", "old", "map", "had", "one", "red", "oak", "for", "you", "now"}

// answer is a function of the request and the configuration alone.
func (s *Server) answer(r *Request) Answer {
	random := rand.New(rand.NewPCG(s.config.Seed, r.digest))
	mark := Mark(r.Prompt)
	if r.Schema != nil || r.wantsJSON {
		return s.capJSON(r, exampleOf(r.Schema, mark, random))
	}
	answer := Answer{OutputTokens: s.outputLength(r, random)}
	if r.MaxTokens > 0 && answer.OutputTokens > r.MaxTokens {
		answer.OutputTokens, answer.Truncated = r.MaxTokens, true
	}
	// The mark is never cut, so that even the shortest answer can be traced.
	var text strings.Builder
	text.Grow(len(mark) + 4*answer.OutputTokens)
	text.WriteString(mark)
	for range answer.OutputTokens - s.tokens(len(mark)) {
		text.WriteByte(' ')
		text.WriteString(filler[random.IntN(len(filler))])
	}
	answer.Text = text.String()
	return answer
}

func (s *Server) outputLength(r *Request, random *rand.Rand) int {
	if s.config.OutputLength != nil {
		return max(1, s.config.OutputLength(r))
	}
	lengths := cmp.Or(s.config.OutputTokens, Range{Min: 16, Max: 32})
	return max(1, lengths.Min+random.IntN(max(0, lengths.Max-lengths.Min)+1))
}

func (s *Server) capJSON(r *Request, text string) Answer {
	tokens := s.tokens(len(text))
	if r.MaxTokens == 0 || tokens <= r.MaxTokens {
		return Answer{Text: text, OutputTokens: tokens}
	}
	cut := strings.ToValidUTF8(text[:len(text)*r.MaxTokens/tokens], "")
	return Answer{Text: cut, OutputTokens: r.MaxTokens, Truncated: true}
}
