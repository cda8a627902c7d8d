package progress

import (
	"io"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

// textFormat writes for people: lines, and below them a bar if there is a terminal.
type textFormat struct {
	w        io.Writer
	options  Options
	schedule schedule
	bar      *bar
	// unit is what the job counts: rows, or their samples or chunks.
	unit string
	// printed says that there are lines above.
	printed bool
}

func newTextFormat(w io.Writer, options Options) *textFormat {
	f := &textFormat{w: w, options: options, schedule: newSchedule(time.Now()), unit: "row"}
	if options.Columns != nil {
		f.bar = &bar{w: w, columns: options.Columns, started: time.Now()}
	}
	return f
}

func (f *textFormat) opening(opening runner.Opening) {
	f.unit = unitOf(opening)
	f.print(openingLines(opening, f.options))
}

func (f *textFormat) notice(notice runner.Notice) {
	prefix := ""
	switch notice.Level {
	case runner.Warning:
		prefix = "Warning: "
	case runner.Debug:
		prefix = notice.At.Format("15:04:05.000 ")
	}
	f.print(paragraph(prefix + notice.Message))
}

func (f *textFormat) frame(now time.Time, latest *runner.Progress) {
	switch {
	case f.bar != nil:
		f.bar.draw(now, latest)
	case latest != nil && f.schedule.due(now):
		f.print([]string{now.Format(time.TimeOnly) + " " + progressLine(now, *latest, f.unit)})
	}
}

func (f *textFormat) ending(ending Ending) {
	if f.printed && ending.Items > 0 {
		f.print([]string{""})
	}
	f.print(endingLines(ending, f.unit))
}

// print makes room above the bar, which the next frame draws again.
func (f *textFormat) print(lines []string) {
	if f.bar != nil {
		f.bar.clear()
	}
	f.printed = true
	_ = writeLines(f.w, lines)
}

// writeLines is the one way out for lines of text, so nothing leaves unescaped.
func writeLines(w io.Writer, lines []string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(human.Clean(line))
		text.WriteByte('\n')
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// paragraph indents all but a message's first line, so that quoted text cannot pose as a line of ours.
func paragraph(message string) []string {
	lines := strings.Split(strings.TrimRight(message, "\n"), "\n")
	for i := 1; i < len(lines); i++ {
		lines[i] = "  " + strings.TrimPrefix(lines[i], "  ")
	}
	return lines
}

// A table is lines of a label and a value, with the values aligned.
type table []string

const labelWidth = 9

// add joins the parts that are not empty, and adds nothing if all are.
func (t *table) add(label string, parts ...string) {
	if value := join(", ", parts...); value != "" {
		*t = append(*t, label+strings.Repeat(" ", labelWidth-len(label))+value)
	}
}

func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// counted words a count such as "3 truncated", and is empty for none.
func counted(count int, what string) string {
	if count == 0 {
		return ""
	}
	return human.Count(count) + " " + what
}

// several is counted for a noun whose plural ends in s.
func several(count int, noun string) string {
	if count == 0 {
		return ""
	}
	return human.Plural(count, noun)
}

// aside puts the parts that are not empty in brackets after a text.
func aside(text string, parts ...string) string {
	if inside := join(", ", parts...); inside != "" {
		return text + " (" + inside + ")"
	}
	return text
}

// Moment words a time in the local zone, with its date.
func Moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// batches counts provider batches, and is empty for none.
func batches(count int) string {
	if count == 1 {
		return "1 provider batch"
	}
	return counted(count, "provider batches")
}
