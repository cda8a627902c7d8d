package cli

import (
	"strings"

	"github.com/xrash/smetrics"
)

// suggest returns a question that names the choice nearest to a mistyped word, or "" if none is near.
func suggest(word, prefix string, choices []string) string {
	const nearEnough = 0.6
	nearest, best := "", nearEnough
	for _, choice := range choices {
		unshared := smetrics.WagnerFischer(strings.ToLower(word), choice, 1, 1, 2)
		if shared := 1 - float64(unshared)/float64(len(word)+len(choice)); shared > best {
			nearest, best = choice, shared
		}
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + prefix + nearest + "?"
}

// listed joins words as a sentence would: "a, b or c".
func listed[S ~string](words []S, conjunction string) string {
	var text strings.Builder
	for i, word := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			text.WriteString(" " + conjunction + " ")
		default:
			text.WriteString(", ")
		}
		text.WriteString(string(word))
	}
	return text.String()
}
