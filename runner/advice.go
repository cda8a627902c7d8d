package runner

import (
	"fmt"
	"math"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner/throttle"
)

// advise tells the user, once each, of what would make a lane's work end sooner.
func (r *run) advise(l *lane, state throttle.State) {
	const adviceAfter = 200
	if !l.advised && l.report.Measured.Answers >= adviceAfter && r.left() > l.report.Measured.Answers && r.job.Kind == record.Chat {
		if advice := l.capAdvice(state); advice != "" {
			l.advised = true
			r.notify(Info, "max_tokens", "%s", advice)
		}
	}
	if !l.toldOfLost && state.Lost > 0 && state.Lost == state.InFlight {
		l.toldOfLost = true
		r.notify(Info, "timeout", "%s has answered later requests, but not %s. In case it is only slow, each has until --timeout %s before it is sent again. "+
			"The slowest answer took %s, so a lower --timeout would shorten the wait.",
			l.endpoint.address, human.Plural(state.Lost, "earlier one"), human.Duration(r.timeout()), human.Seconds(l.report.Measured.SlowestSeconds))
	}
}

// capAdvice says what a lower output cap would gain, where the cap is charged in full and mostly unused.
func (l *lane) capAdvice(state throttle.State) string {
	const headroom, worthwhile, leastAnswers = 1.2, 1.15, 20
	measured := l.report.Measured
	if !state.CapCharged || state.Plan.Binding != planner.Tokens || measured.Answers < leastAnswers {
		return ""
	}
	answers := float64(measured.Answers)
	outputCap, input := float64(measured.CapTokens)/answers, float64(measured.EstimatedTokens)/answers
	enough := roundUp(headroom * float64(measured.LongestOutput))
	load := state.Load
	if state.CapAdded {
		load.Tokens = input + enough
	} else {
		load.Tokens = max(input, enough)
	}
	faster := planner.Sustain(state.Limits, load).RequestsPerMinute
	if enough >= outputCap || faster < worthwhile*state.Plan.RequestsPerMinute {
		return ""
	}
	return fmt.Sprintf("The output cap of %s holds %s back: it is charged in full, but answers average %s tokens and the longest has %s. "+
		"With --max-tokens %.0f the limits would allow about %s requests a minute, not %s; add --keep-answers max-tokens to keep what is done.",
		human.Count(outputCap), l.model, human.Count(float64(l.report.Usage.OutputTokens)/answers), human.Count(measured.LongestOutput),
		enough, human.Compact(faster), human.Compact(state.Plan.RequestsPerMinute))
}

// roundUp keeps two significant digits, and goes up in tens at least.
func roundUp(n float64) float64 {
	step := max(10, math.Pow(10, math.Floor(math.Log10(max(1, n)))-1))
	return max(step, math.Ceil(n/step)*step)
}

// pruneAdvice mentions prune when most of the stored answers are of no use to the job.
func (r *run) pruneAdvice() string {
	stored := r.state.history.Answers
	if unused := stored - r.opening.Stored; unused > r.opening.Stored+r.opening.ToSend && !r.opening.Trial {
		return fmt.Sprintf("Most of the job's state is unused: %s of earlier runs. They make going back free; batchllm prune %s drops them.",
			human.Plural(unused, "answer"), r.job.Output.Path)
	}
	return ""
}
