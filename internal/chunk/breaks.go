package chunk

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A strength says how good a break is to cut at.
type strength uint8

const (
	insideCharacter strength = iota
	betweenCharacters
	afterWord
	afterClause
	afterLine
	afterHeading
	afterSentence
	afterParagraph
	beforeHeading
	textEnd
)

// A breaker returns the length of a text's first piece, which includes the white space after it.
type breaker func(text string) (length int, after strength)

// breakers go from the largest pieces to the smallest.
var breakers = [...]breaker{paragraph, sentence, word, characters, character, codePoint}

// paragraph ends at a blank line. A Markdown heading stays with what follows it.
func paragraph(text string) (int, strength) {
	length, hasText, blank := 0, false, false
	for line := range strings.Lines(text) {
		isBlank := strings.TrimSpace(line) == ""
		if !isBlank && blank && hasText {
			switch {
			case isHeading(text) && !strings.Contains(strings.TrimSpace(text[:length]), "\n"):
				return length, afterHeading
			case isHeading(line):
				return length, beforeHeading
			}
			return length, afterParagraph
		}
		length, hasText, blank = length+len(line), hasText || !isBlank, isBlank
	}
	return length, afterParagraph
}

func isHeading(line string) bool {
	return strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ")
}

// sentence ends at a full stop of any script or, more weakly, with its line, which may be a mere wrap.
func sentence(text string) (int, strength) {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		at += size
		switch {
		case r == '\n':
			return skip(text, at, func(r rune) bool { return r == '\r' || r == '\n' }), afterLine
		case isFullStop(r):
			closed := skip(text, at, func(r rune) bool { return isFullStop(r) || isCloser(r) })
			at = skip(text, closed, unicode.IsSpace)
			next, _ := utf8.DecodeRuneInString(text[at:])
			// The ASCII stops also occur in numbers, addresses and abbreviations.
			if r >= utf8.RuneSelf || at > closed && (r != '.' || !unicode.IsLower(next)) {
				return at, afterSentence
			}
		}
	}
	return len(text), afterSentence
}

func isFullStop(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '.' || r == '!' || r == '?'
	}
	return unicode.Is(unicode.Sentence_Terminal, r)
}

func isCloser(r rune) bool { return r == '"' || r == '\'' || unicode.In(r, unicode.Pe, unicode.Pf) }

// word ends at white space or, for scripts that have none, at a comma or the like.
func word(text string) (int, strength) {
	for at, r := range text {
		switch {
		case unicode.IsSpace(r):
			return skip(text, at, unicode.IsSpace), afterWord
		case r >= utf8.RuneSelf && unicode.Is(unicode.Terminal_Punctuation, r):
			return skip(text, at+utf8.RuneLen(r), unicode.IsSpace), afterClause
		}
	}
	return len(text), afterWord
}

// characters ends a short run at a place that its bytes choose.
// Characters counted one by one would add up to far more tokens than they make together.
func characters(text string) (int, strength) {
	const context, oneIn, longest = 4, 12, 40
	run := graphemes.FromString(text)
	for run.Next() {
		if end := run.End(); end >= longest || end >= context && scatter(text[end-context:end])>>32%oneIn == 0 {
			return end, betweenCharacters
		}
	}
	return len(text), betweenCharacters
}

// character keeps a letter with its accents, and an emoji whole.
func character(text string) (int, strength) {
	return len(graphemes.FromString(text).First()), betweenCharacters
}

func codePoint(text string) (int, strength) {
	_, size := utf8.DecodeRuneInString(text)
	return size, insideCharacter
}

func skip(text string, from int, matches func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text[from:], matches))
}
