package compose

import (
	"strings"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// isResult reports whether the row is a line of an earlier job's JSONL.
func (d *draft) isResult() bool {
	fields := d.top.members
	return fields.get("status") != nil && fields.get("row") != nil && fields.get("attempts") != nil
}

// checkUpstream passes on the failure of an earlier job's line.
func (d *draft) checkUpstream() *record.Failure {
	fields := d.top.members
	if d.options.Table && d.isFailedCSVResult() {
		d.notes.add(noteFailedInCSV, string(fields[len(fields)-2].name))
	}
	status := fields.get("status")
	if !d.isResult() || textOf(status) == string(record.OK) {
		return nil
	}
	failure := fail(record.Upstream, "the earlier job's row has status %s", excerpt(status))
	if cause := textOf(newScope(fields.get("error")).members.get("message")); cause != "" {
		failure.Message += ": " + human.Clean(human.Clip(cause, 200))
	}
	return failure
}

// isFailedCSVResult goes by the last two columns of batchllm's CSV. Anyone's table may end so, hence a note and no failure.
func (d *draft) isFailedCSVResult() bool {
	fields := d.top.members
	if len(fields) < 3 {
		return false
	}
	status, problem := fields[len(fields)-2], fields[len(fields)-1]
	isNamed := func(m member, name string) bool { return strings.ReplaceAll(string(m.name), "batchllm_", "") == name }
	if !isNamed(problem, "error") || !isNamed(status, "status") {
		return false
	}
	word := record.Status(textOf(status.value))
	return word == record.Error || word == record.Truncated
}
