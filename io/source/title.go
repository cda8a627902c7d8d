package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTitleRows is how many rows may stand above a header.
const maxTitleRows = 20

// findHeader returns the index of the header. It is the first row unless that is plainly a title.
func (p preview) findHeader(s sample) (int, error) {
	comments := 0
	for comments+1 < len(s) && s[comments].isComment() {
		comments++
	}
	s = s[comments:]
	at := s.firstRival()
	if at == 0 {
		return comments, nil
	}
	top, rival, below := s[0], s[at], s[at+1:]
	regular := 2*below.countOfWidth(len(rival.words)) >= len(below)
	switch {
	case rival.isFamiliar() && (regular || rival.afterGap || rival.extent == 1):
		return comments + at, nil
	case !regular, len(top.words) == 1 && !top.isPhrase() && rival.spaced:
		return comments, nil // Sentences with commas in one column.
	case rival.filled > 1 && !rival.spaced && (rival.afterGap || top.isPhrase()):
		return comments + at, nil
	case top.filled > 1:
		return comments, nil // The rows that do not fit will say so.
	}
	return 0, Place{name: p.place.name, line: top.line}.wrap(fmt.Errorf(
		"cannot tell whether %q is the name of the only column, or a title above a header on line %d; "+
			"if it is a title, delete it; if not, put line %[2]d in quotes, with no empty line above it",
		top.opening(), rival.line))
}

// firstRival finds a row near the top that has a claim to be the header in place of the first, or returns 0.
func (s sample) firstRival() int {
	if len(s) == 0 || s[0].isFamiliar() {
		return 0
	}
	top, usualExtent := s[0], s.commonestExtent()
	for at := 1; at <= maxTitleRows && at+1 < len(s); at++ {
		row := s[at]
		wider := row.extent > top.extent && row.filled > 1
		switch {
		case wider && (row.extent >= usualExtent || row.isFamiliar()):
			if row.couldBeHeader() {
				return at
			}
			return s.loneNameAbove(at)
		case row.couldBeHeader() && !row.spaced && row.isFamiliar() && s[:at].couldBeTitle(row):
			return at
		}
	}
	return s.loneNameAbove(min(len(s)-1, maxTitleRows))
}

// loneNameAbove finds the header of a single column under a title: a word set apart by the only empty row.
func (s sample) loneNameAbove(end int) int {
	at := slices.IndexFunc(s[1:], func(row sampleRow) bool { return row.afterGap }) + 1
	if at == 0 || at >= end || slices.ContainsFunc(s[at+1:], func(row sampleRow) bool { return row.afterGap }) {
		return 0
	}
	if row := s[at]; s[0].isPhrase() && at <= 2 && row.extent == 1 && !row.isPhrase() && row.couldBeHeader() {
		return at
	}
	return 0
}

// couldBeTitle judges the rows above a header that is no wider than they are.
func (s sample) couldBeTitle(header sampleRow) bool {
	top := s[0]
	switch {
	case len(s) == 1 && (top.isPhrase() || top.filled > 1 && top.filled < header.filled && top.words[0] != ""):
		return true // A title, or the merged cells that group columns.
	case !header.afterGap:
		return false
	}
	return !slices.ContainsFunc(s, func(row sampleRow) bool {
		return !row.isPhrase() && !row.spaced && !strings.HasSuffix(row.words[0], ":")
	})
}

func (r sampleRow) isComment() bool {
	marked := strings.HasPrefix(r.words[0], "# ") && !strings.HasPrefix(r.words[0], "# of ") || strings.HasPrefix(r.words[0], "#TYPE ")
	return marked && (r.filled == 1 || r.spaced)
}

// isPhrase reports whether the row is one cell of several words.
func (r sampleRow) isPhrase() bool {
	return r.filled == 1 && strings.ContainsFunc(r.opening(), unicode.IsSpace)
}

// isFamiliar looks for a name that is common in headers and rare as a title or a value.
func (r sampleRow) isFamiliar() bool {
	return !r.malformed && slices.ContainsFunc(r.words, func(word string) bool {
		return slices.Contains([]string{"id", "custom_id", "prompt", "text", "input", "question"}, strings.ToLower(word))
	})
}

// couldBeHeader looks for short, distinct names. Years may be among them where a familiar name comes first.
func (r sampleRow) couldBeHeader() bool {
	const longestName = 64
	numbersAllowed := sampleRow{words: r.words[:1]}.isFamiliar()
	seen := map[string]bool{}
	for _, word := range r.words {
		isName := numbersAllowed || strings.ContainsFunc(word, unicode.IsLetter)
		if word != "" && (seen[word] || !isName || utf8.RuneCountInString(word) > longestName) {
			return false
		}
		seen[word] = true
	}
	return !r.malformed
}
