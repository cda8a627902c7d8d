package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
)

// A chart's SVG is stretched to fit the page, so its labels are HTML and keep their size.
type chart struct {
	Title, Detail string
	Marks         []mark
	Levels        []string // from the top down
	Times         []tick
}

// A mark is one SVG path, and its entry in the legend.
type mark struct {
	Label string
	Tone  tone
	Style style
	Path  string
}

type tick struct {
	Label   string
	Percent string
}

// A style is a way to draw a series, as the style sheet names it.
type style string

const (
	area   style = "area"
	line   style = "line"
	dashes style = "dashes"
	bars   style = "bars" // stacked on those before them
	band   style = "band"
)

// A series has a value for each span.
type series struct {
	label  string
	tone   tone
	style  style
	values []float64
}

// side is the width and height of the SVG's own coordinates.
const side = 1000

// A plotter draws charts over the spans of one run.
type plotter struct{ spans []span }

func (p plotter) seconds() float64 { return p.spans[len(p.spans)-1].to }

func (p plotter) x(seconds float64) float64 { return seconds / p.seconds() * side }

// draw leaves out a series that is zero throughout, and returns nil if all are.
func (p plotter) draw(title, detail string, word func(float64) string, all ...series) *chart {
	all = slices.DeleteFunc(all, func(s series) bool { return slices.Max(s.values) == 0 })
	if len(all) == 0 {
		return nil
	}
	floors, peak := make([][]float64, len(all)), 0.0
	for i, s := range all {
		floors[i] = make([]float64, len(p.spans))
		if i > 0 && s.style == bars {
			floors[i] = all[i-1].values
		}
		for j := range s.values {
			s.values[j] += floors[i][j]
		}
		peak = max(peak, slices.Max(s.values))
	}
	top := roundUp(peak)
	c := &chart{Title: title, Detail: detail, Levels: []string{word(top), word(top / 2), "0"}, Times: p.times()}
	for i, s := range all {
		c.Marks = append(c.Marks, p.marks(s, floors[i], func(value float64) float64 { return side - value/top*side })...)
	}
	if outages, _ := outagesIn(p.spans); len(outages) > 0 {
		var path strings.Builder
		for _, o := range outages {
			rectangle(&path, p.x(o.from), p.x(o.to), 0, side)
		}
		c.Marks = append(c.Marks, mark{"outage", bad, band, path.String()})
	}
	return c
}

func (p plotter) marks(s series, floor []float64, y func(float64) float64) []mark {
	var path strings.Builder
	if s.style == bars {
		for i, span := range p.spans {
			if gap := span.seconds() / 10; s.values[i] > floor[i] {
				rectangle(&path, p.x(span.from+gap), p.x(span.to-gap), y(s.values[i]), y(floor[i]))
			}
		}
		return []mark{{s.label, s.tone, bars, path.String()}}
	}
	// An area falls to zero. A line has a gap there, since its zero means unknown.
	drawing := false
	for i, span := range p.spans {
		switch value := s.values[i]; {
		case value == 0 && s.style != area:
			drawing = false
			continue
		case !drawing:
			drawing = true
			fmt.Fprintf(&path, "M%.0f %.0f", p.x(span.from), y(value))
		}
		fmt.Fprintf(&path, "L%.0f %.0f", p.x((span.from+span.to)/2), y(s.values[i]))
		if i == len(p.spans)-1 || s.values[i+1] == 0 && s.style != area {
			fmt.Fprintf(&path, "H%.0f", p.x(span.to))
		}
	}
	if s.style == area {
		return []mark{{"", s.tone, area, fmt.Sprintf("%sV%dH0Z", path.String(), side)}, {s.label, s.tone, line, path.String()}}
	}
	return []mark{{s.label, s.tone, s.style, path.String()}}
}

func rectangle(path *strings.Builder, left, right, top, bottom float64) {
	fmt.Fprintf(path, "M%.0f %.0fH%.0fV%.0fH%.0fZ", left, top, right, bottom, left)
}

// roundUp returns the least round number that is not below value. Its half is round too.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, step := range []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8} {
		if step*power >= value*(1-1e-9) {
			return step * power
		}
	}
	return 10 * power
}

// times labels a few round moments, none so near the right edge that it would not fit.
func (p plotter) times() []tick {
	const minute, hour, day, mostSteps = 60, 3600, 86400, 6
	step := math.Ceil(p.seconds()/mostSteps/day) * day
	for _, round := range []float64{0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30, minute, 2 * minute, 5 * minute, 10 * minute, 20 * minute, 30 * minute, hour, 2 * hour, 4 * hour, 6 * hour, 12 * hour} {
		if round*mostSteps >= p.seconds() {
			step = round
			break
		}
	}
	var ticks []tick
	for at := 0.0; at < 0.95*p.seconds(); at += step {
		ticks = append(ticks, tick{human.Seconds(at), fmt.Sprintf("%.1f", 100*at/p.seconds())})
	}
	return ticks
}
