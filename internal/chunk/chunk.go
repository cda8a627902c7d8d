// Package chunk splits a text into pieces of at most so many tokens.
//
// The text is first broken into pieces that fit, at the strongest breaks that
// will do. Then breaks are removed, weakest first, wherever the two neighbours
// fit together. Among breaks of one strength the order comes from a hash of the
// text around them, not from their position, so an edit moves only the cuts near it.
//
// Where the cuts fall decides which stored vectors are found again, so a change
// here makes users pay for their corpus anew.
package chunk

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/batchllm/batchllm/io/record"
)

// MinSize is the least room beside the overlap. One character can take four tokens.
const MinSize = utf8.UTFMax

// A Splitter is safe for concurrent use if Count is.
type Splitter struct {
	// Size is the most tokens in a chunk, of which up to Overlap repeat the end of the one before.
	Size, Overlap int
	// Count never gives more tokens than a text has bytes.
	Count func(string) int
}

// mostBytesPerToken is more than prose has. It only saves counting what will not fit.
const mostBytesPerToken = 8

// Split returns chunks that cover the whole text in order,
// but for white space so long that it would fill a chunk alone.
func (s Splitter) Split(text string) []record.Chunk {
	var chunks []record.Chunk
	var previous span
	offset := 0 // of the next span, in code points
	for _, body := range s.spans(text) {
		end := offset + utf8.RuneCountInString(body.of(text))
		if strings.TrimSpace(body.of(text)) != "" {
			start := body.start
			if s.Overlap > 0 && previous.end == body.start {
				start = s.overlapStart(text, previous.start, body)
			}
			chunks = append(chunks, record.Chunk{
				Number: len(chunks) + 1,
				Start:  offset - utf8.RuneCountInString(text[start:body.start]),
				End:    end,
				Text:   text[start:body.end],
			})
			previous = span{start, body.end}
		}
		offset = end
	}
	return chunks
}

// A span is a range of bytes.
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

func (s Splitter) spans(text string) []span {
	whole := span{0, len(text)}
	if len(text) <= s.Size || len(text)/mostBytesPerToken <= s.Size && s.Count(text) <= s.Size {
		return []span{whole}
	}
	return s.appendSpans(nil, text, whole, s.Size-s.Overlap)
}

// appendSpans cuts by the sums of the pieces' counts. Those are only nearly
// the count of the whole, so it checks each result and cuts the rare long one again.
func (s Splitter) appendSpans(spans []span, text string, within span, budget int) []span {
	room := s.Size - s.Overlap
	for piece := range cut(text, within, budget, s.Count) {
		if excess := s.Count(piece.of(text)) - room; excess > 0 && budget > 0 {
			spans = s.appendSpans(spans, text, piece, max(0, budget-excess))
		} else {
			spans = append(spans, piece)
		}
	}
	return spans
}

// overlapStart reaches back from a body, to after floor, as far as the overlap and the size allow.
func (s Splitter) overlapStart(text string, floor int, body span) int {
	reach := min(s.Overlap*mostBytesPerToken, body.start-floor-1)
	for reach > 0 {
		start := wordStart(text, body.start-reach, body.start)
		reach = body.start - start
		switch repeated := s.Count(text[start:body.start]); {
		case repeated > s.Overlap:
			reach = reach * s.Overlap / repeated
		case s.Count(text[start:body.end]) > s.Size:
			reach--
		default:
			return start
		}
	}
	return body.start
}

// wordStart moves forward to the start of a word or, where none begins soon, of a character.
func wordStart(text string, at, limit int) int {
	const longestWord = 40
	for at < limit && !utf8.RuneStart(text[at]) {
		at++
	}
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	character := limit
	for i, r := range text[at:limit] {
		if unicode.IsSpace(before) && !unicode.IsSpace(r) {
			return at + i
		}
		if !unicode.IsMark(r) {
			character = min(character, at+i)
		}
		if i > longestWord {
			break
		}
		before = r
	}
	return character
}
