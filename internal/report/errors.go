package report

import (
	"fmt"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

const mostCauses, mostExamples = 12, 3

// An errorList tells of the lines of the last run that are not ok.
type errorList struct {
	Causes []cause
	Notes  []string
}

type cause struct {
	Name, Count, Cure string
	Examples          []runner.Example
}

func errorsOf(r run) errorList {
	var list errorList
	if r.Summary == nil && r.notOK() > 0 {
		list.Notes = append(list.Notes, "Not ok so far: "+human.Plural(r.notOK(), r.unit())+". The causes are listed here once a run ends.")
	}
	summary := r.summary()
	for _, c := range summary.Causes[:min(len(summary.Causes), mostCauses)] {
		name := string(c.Kind)
		if c.HTTPStatus != 0 {
			name += fmt.Sprintf(" (HTTP %d)", c.HTTPStatus)
		}
		list.Causes = append(list.Causes, cause{name, human.Plural(c.Count, r.unit()), cureFor(c), c.Examples[:min(len(c.Examples), mostExamples)]})
	}
	if rest := len(summary.Causes) - mostCauses; rest > 0 {
		list.Notes = append(list.Notes, "And "+human.Plural(rest, "rarer cause")+". The output has every error.")
	}
	if summary.Truncated > 0 {
		list.Notes = append(list.Notes, "The output cap cut "+human.Plural(summary.Truncated, "answer")+" short. A higher --max-tokens with --keep-answers max-tokens sends only those again.")
	}
	return list
}

func cureFor(c runner.Cause) string {
	if c.Billed > 0 {
		return "Billed, so only --redo failed tries again"
	}
	switch c.Kind {
	case record.InvalidRow, record.EmptyInput, record.MissingField, record.Upstream:
		return "Never sent: fix the input"
	default:
		return "The same command tries again"
	}
}
