package report

import (
	"slices"

	"github.com/batchllm/batchllm/internal/human"
)

// chartsOf returns the chart that tells most, and the lesser ones. A run too short to have a shape has none.
func chartsOf(r run, spans []span) (main *chart, others []*chart) {
	const fewestSpans = 2
	if len(spans) < fewestSpans {
		return nil, nil
	}
	p := plotter{spans}
	var charts []*chart
	if r.usedBatches() {
		// Batches hand over their answers in lumps, so a rate says little.
		charts = append(charts, p.draw("Progress", r.unit()+"s", human.Compact[float64],
			series{"done", active, area, p.each(func(s span) float64 { return float64(s.after.Done) })},
			series{"in open batches", second, line, p.each(func(s span) float64 { return float64(s.after.InBatches) })}))
	} else {
		charts = append(charts, p.throughput(r.unit()))
	}
	charts = append(charts,
		p.draw("Concurrency", "requests in flight", human.Compact[float64],
			series{"", active, area, p.each(func(s span) float64 { return float64(s.after.InFlight) })}),
		p.draw("Latency", "mean time of an answer", human.Seconds,
			series{"", second, line, p.each(func(s span) float64 { return s.after.LatencySeconds })}),
		p.draw("429s and failures", "a minute", human.Compact[float64],
			series{"429s", warning, bars, p.perMinute(func(s span) int { return s.after.Throttled - s.before.Throttled })},
			series{"failed requests", bad, bars, p.perMinute(func(s span) int { return s.after.Failed - s.before.Failed })}),
		p.draw("Cost", "running total", human.Dollars,
			series{"", good, area, p.each(func(s span) float64 { return s.after.CostUSD })}))
	if charts = slices.DeleteFunc(charts, func(c *chart) bool { return c == nil }); len(charts) == 0 {
		return nil, nil
	}
	return charts[0], charts[1:]
}

func (p plotter) throughput(unit string) *chart {
	answered := p.perMinute(func(s span) int { return s.after.Answered - s.before.Answered })
	allowed := p.each(func(s span) float64 { return s.after.AllowedPerMinute })

	// A full bucket lets a run start at many times its limit, which would flatten the rest of the chart.
	peak, usual := slices.Max(answered), slices.Sorted(slices.Values(answered))[len(answered)*3/4]
	ceiling, detail := roundUp(1.5*max(usual, slices.Max(allowed))), unit+"s a minute"
	if slices.Max(allowed) > 0 && peak > ceiling {
		detail += "; a burst of " + human.Compact(peak) + " runs off the top"
		for i := range answered {
			answered[i] = min(answered[i], ceiling)
		}
	}
	return p.draw("Throughput", detail, human.Compact[float64],
		series{"answered", active, area, answered}, series{"what the limit allows", quiet, dashes, allowed})
}

func (p plotter) each(value func(span) float64) []float64 {
	values := make([]float64, len(p.spans))
	for i, s := range p.spans {
		values[i] = max(0, value(s))
	}
	return values
}

func (p plotter) perMinute(count func(span) int) []float64 {
	return p.each(func(s span) float64 { return float64(count(s)) / s.seconds() * 60 })
}
