package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
)

// announcements words what the user should know before anything is sent.
func (r *run) announcements(in *intake) []Notice {
	var notices []Notice
	say := func(level Level, topic, format string, args ...any) {
		notices = append(notices, newNotice(level, topic, fmt.Sprintf(format, args...)))
	}
	if damaged := r.state.history.Damaged; damaged > 0 {
		say(Warning, "state", "The job's state is damaged in %s. Any answer that was there is bought again.", human.Plural(damaged, "place"))
	}
	for _, note := range in.notes {
		say(Info, "input", "%s", note)
	}
	for _, kind := range slices.Sorted(maps.Keys(in.unsendable)) {
		rows := in.unsendable[kind]
		say(Warning, "unsendable", "%s will fail unsent (%s). The first is %s", human.Plural(rows.count, "row"), kind, sentence(rows.examples[0]))
	}
	for _, name := range in.columns.lacks(r.job.Output.KeepFields) {
		say(Warning, "keep_fields", "--keep-fields names %q, which no row has.", name)
	}
	all := in.ids.count()
	in.ids.sort()
	if repeated := all - in.ids.count(); repeated > 0 {
		say(Info, "repeated_ids", `Repeated ids: %s with the id of an earlier one. Each gets its own line, and "row" tells them apart.`, human.Plural(repeated, "row"))
	}
	for _, setting := range slices.Sorted(maps.Keys(in.overridden)) {
		say(Info, "override", "--%s overrides what %s asked for.", setting, human.Plural(in.overridden[setting], "row"))
	}
	if change := in.changeNotice(); change != "" {
		say(Warning, "changed", "%s", change)
	}
	if r.budget.renewed && r.budget.cap > 0 {
		say(Info, "budget", "The input shares no row with the last run's, so --max-cost starts afresh.")
	}
	return notices
}

// sentence ends a text with a full stop.
func sentence(text string) string { return strings.TrimRight(text, ". \n") + "." }
