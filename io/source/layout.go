package source

import (
	"slices"
	"strings"
	"unicode"

	"github.com/batchllm/batchllm/internal/human"
)

const (
	// separators are in the order of their likelihood.
	separators = ",;\t|"
	sampleRows = 100
)

// A sampleRow is one of the first rows of a table that are not empty.
type sampleRow struct {
	// words are the cells, trimmed.
	words          []string
	line           int
	extent, filled int
	malformed      bool
	// afterGap is set below an empty row, and spaced if a space follows a separator, as it does in prose.
	afterGap, spaced bool
}

type sample []sampleRow

// A preview is the start of a table, from which its layout is judged.
type preview struct {
	text  []byte
	whole bool
	place Place
}

func (p preview) sample(sep separator) sample {
	var (
		rows    sample
		row     tableRow
		scratch []byte
	)
	gap := false
	for text, line := p.text, p.place.line; len(text) > 0 && len(rows) < sampleRows; {
		if !sep.split(&row, text, p.whole) && len(rows) > 0 {
			break
		}
		if !row.isEmpty() {
			seen := sampleRow{line: line, extent: row.extent(), malformed: row.fault != nil, afterGap: gap}
			for i, cell := range row.cells {
				word := trimName(string(cell.value(&scratch)))
				seen.words = append(seen.words, word)
				if word != "" {
					seen.filled++
					seen.spaced = seen.spaced || i > 0 && !cell.quoted && cell.text[0] == ' '
				}
			}
			rows = append(rows, seen)
		}
		gap = row.isEmpty()
		text, line = text[row.size:], line+row.lines
	}
	return rows
}

func trimName(name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

// chooseSeparator takes the one that makes the most regular table. The usual one wins a tie.
func (p preview) chooseSeparator(usual separator) separator {
	best, bestScore := usual, 0
	for _, sep := range append([]separator{usual}, []separator(separators)...) {
		if score := p.sample(sep).regularity(); score > bestScore {
			best, bestScore = sep, score
		}
	}
	return best
}

// regularity counts the rows of the commonest width, and gives more for a header over them.
func (s sample) regularity() int {
	width, score := 0, 0
	for _, row := range s {
		if count := s.countOfWidth(len(row.words)); len(row.words) > 1 && count > score {
			width, score = len(row.words), count
		}
	}
	switch {
	case score == 0:
		return 0
	case len(s[0].words) > 1 && s[0].isFamiliar():
		return score + 2*sampleRows
	case len(s[0].words) == width:
		return score + len(s)/4
	}
	return score
}

func (s sample) countOfWidth(width int) int {
	count := 0
	for _, row := range s {
		if len(row.words) == width && !row.malformed {
			count++
		}
	}
	return count
}

// opening is the start of the row's text, for a message.
func (r sampleRow) opening() string {
	return human.Clip(strings.TrimSpace(strings.Join(r.words, " ")), 60)
}

func (s sample) commonestExtent() int {
	counts, commonest := map[int]int{}, 0
	for _, row := range s {
		if counts[row.extent]++; counts[row.extent] > counts[commonest] {
			commonest = row.extent
		}
	}
	return commonest
}

// fills reports whether any row has a value in a column.
func (s sample) fills(column int) bool {
	return slices.ContainsFunc(s, func(row sampleRow) bool { return column < len(row.words) && row.words[column] != "" })
}
