package plan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/planner"
)

const pageWidth = 79

// A page lays out text for a terminal. Everything written to it is cleaned, since
// model names, prompts and notices all come from outside.
type page struct{ strings.Builder }

func (p *page) line(text string) {
	p.WriteString(human.Clean(strings.TrimRight(text, " ")))
	p.WriteByte('\n')
}

func (p *page) heading(text string) {
	p.line("")
	p.line(text)
}

// wrap writes words after a lead, with later lines indented to match it.
func (p *page) wrap(lead, text string) {
	indent := strings.Repeat(" ", width(lead))
	line, empty := lead, true
	for word := range strings.FieldsSeq(text) {
		word = human.Clean(word)
		if !empty && width(line)+1+width(word) > pageWidth {
			p.line(line)
			line, empty = indent, true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.line(line)
}

// paragraph writes an indented paragraph.
func (p *page) paragraph(format string, args ...any) { p.wrap("  ", fmt.Sprintf(format, args...)) }

// table writes indented columns. Each character of align places one column: 'l' to
// the left, 'r' to the right, and a final 'w' to the left and wrapped.
func (p *page) table(align string, rows [][]string) {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(human.Clean(cell)))
		}
	}
	for _, row := range rows {
		line, rest := "", ""
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-width(human.Clean(cell)))
			switch align[i] {
			case 'r':
				line += "  " + padding + cell
			case 'l':
				line += "  " + cell + padding
			default:
				line, rest = line+"  ", cell
			}
		}
		p.wrap(line, rest)
	}
}

func width(text string) int { return utf8.RuneCountInString(text) }

// amount words a mean or a rate, with decimals only where they matter.
func amount(value float64) string {
	if value >= 100 {
		return human.Count(value)
	}
	return human.Compact(value)
}

// price words dollars per million tokens, to the last digit that a price list would have.
func price(perMillion float64) string {
	rounded := math.Round(perMillion*1e5) / 1e5
	if rounded == math.Round(rounded*100)/100 {
		return fmt.Sprintf("$%.2f", rounded)
	}
	return "$" + strconv.FormatFloat(rounded, 'f', -1, 64)
}

// limitWords are the words for one dimension.
type limitWords struct{ short, unit, bound, useless string }

func wordsFor(dimension planner.Dimension) limitWords {
	const moreRPM = "More RPM will not help."
	switch dimension {
	case planner.Tokens:
		return limitWords{"TPM", "tokens", "Token-bound", moreRPM}
	case planner.InputTokens:
		return limitWords{"ITPM", "input tokens", "Input-token-bound", moreRPM}
	case planner.OutputTokens:
		return limitWords{"OTPM", "output tokens", "Output-token-bound", "More RPM will not help, nor will shorter prompts."}
	case planner.Requests:
		return limitWords{"RPM", "requests", "Request-bound", "Fewer tokens will not help the pace."}
	default:
		return limitWords{bound: "Concurrency-bound"}
	}
}
