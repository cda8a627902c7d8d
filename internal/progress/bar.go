package progress

import (
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

const (
	// gaugeMargin is what the library draws around the gauge: the percentage, the ends and spaces.
	gaugeMargin = 10
	// A terminal narrower than minGaugeColumns gets the figures alone.
	minGaugeColumns = 60
	// checkingAfter is how long a job may start in silence.
	checkingAfter = time.Second
)

// A bar is the last line of a terminal. It never reaches the last column, where
// terminals wrap, and needs no control code but the carriage return.
type bar struct {
	w       io.Writer
	columns func() int
	started time.Time

	gauge      *progressbar.ProgressBar
	gaugeWidth int
	// shown is what the line holds now.
	shown string
}

func (b *bar) draw(now time.Time, latest *runner.Progress) {
	switch {
	case latest != nil && latest.Total > 0:
		b.show(b.line(now, *latest))
	case now.Sub(b.started) >= checkingAfter:
		b.show("Checking the input: " + human.Duration(now.Sub(b.started).Truncate(time.Second)))
	}
}

func (b *bar) clear() {
	if b.shown != "" {
		b.show("")
		_, _ = io.WriteString(b.w, "\r")
	}
}

func (b *bar) show(line string) {
	room := max(1, b.columns()-1)
	if line = human.Clip(line, room); line == b.shown {
		return
	}
	stale := min(utf8.RuneCountInString(b.shown), room) - utf8.RuneCountInString(line)
	_, _ = io.WriteString(b.w, "\r"+line+strings.Repeat(" ", max(0, stale)))
	b.shown = line
}

func (b *bar) line(now time.Time, p runner.Progress) string {
	columns := b.columns()
	if columns < minGaugeColumns {
		return figures(now, p, columns-1)
	}
	width := min(max(6, columns/3-18), 40)
	if b.gauge == nil || width != b.gaugeWidth || b.gauge.GetMax() != p.Total {
		b.gauge, b.gaugeWidth = newGauge(p.Total, width), width
	}
	_ = b.gauge.Set(min(p.Done, p.Total))
	b.gauge.Describe(figures(now, p, columns-1-width-gaugeMargin))
	return strings.TrimRight(strings.TrimPrefix(b.gauge.String(), "\r "), " ")
}

// newGauge returns a bar that only renders: show writes it, so that each frame is one write of a known width.
func newGauge(total, width int) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(io.Discard),
		progressbar.OptionSetWidth(width),
		progressbar.OptionSetTheme(progressbar.ThemeASCII),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionShowDescriptionAtLineEnd(),
	)
}

// figures words a Progress in so many columns, giving up the least needed parts first.
func figures(now time.Time, p runner.Progress, room int) string {
	count := human.Count(p.Done) + "/" + human.Count(p.Total)
	rate, left, cost, errs, wait := rateOf(p), timeLeftOf(p), costOf(p), counted(p.Errors, "not ok"), waitOf(now, p)
	changes := []func(){
		func() { count = human.Compact(p.Done) + "/" + human.Compact(p.Total) },
		func() { wait = strings.TrimPrefix(wait, waitPrefix) },
		func() { rate = "" },
		func() { cost = "" },
		func() { errs = "" },
		func() { left = "" },
	}
	for {
		text := human.Clean(join(", ", count, rate, left, cost, errs, wait))
		if utf8.RuneCountInString(text) <= room || len(changes) == 0 {
			return text
		}
		changes[0]()
		changes = changes[1:]
	}
}

// progressLine words a Progress in full, for a log.
func progressLine(now time.Time, p runner.Progress, unit string) string {
	done := human.Count(p.Done) + " of " + human.Plural(p.Total, unit)
	if p.Total > 0 {
		done = aside(done, human.Count(100*p.Done/p.Total)+"%")
	}
	return join(", ", done, rateOf(p), timeLeftOf(p), costOf(p), counted(p.Errors, "not ok"),
		counted(p.InFlight, "in flight"), counted(p.InBatches, "in batches"), waitOf(now, p))
}

func rateOf(p runner.Progress) string {
	if p.ItemsPerMinute <= 0 {
		return ""
	}
	return human.Compact(p.ItemsPerMinute) + "/min"
}

func timeLeftOf(p runner.Progress) string {
	if p.SecondsLeft <= 0 {
		return ""
	}
	return human.Seconds(math.Ceil(p.SecondsLeft)) + " left"
}

func costOf(p runner.Progress) string {
	if p.CostUSD == 0 {
		return ""
	}
	return human.Dollars(p.CostUSD)
}

const waitPrefix = "waiting: "

func waitOf(now time.Time, p runner.Progress) string {
	if p.Waiting == "" {
		return ""
	}
	if left := p.WaitUntil.Sub(now).Round(time.Second); left > 0 {
		return waitPrefix + aside(p.Waiting, human.Duration(left))
	}
	return waitPrefix + p.Waiting
}
