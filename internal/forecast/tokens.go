package forecast

import (
	"cmp"

	"github.com/batchllm/batchllm/io/record"
)

// outputTokens returns the output of the mean item.
func (f forecaster) outputTokens() Figure {
	stated, longest := f.Stated, f.longestOutput()
	likely := Figure{assumedOutputTokens, Assumed}
	switch {
	case f.Kind == record.Embed:
		return Figure{0, Given}
	case stated.OutputTokens > 0:
		return Figure{stated.OutputTokens, Given}
	case f.past.items > 0:
		likely = Figure{float64(f.past.usage.OutputTokens) / float64(f.past.items), Measured}
	}
	if longest > 0 {
		likely.Value = min(likely.Value, longest)
	}
	if stated.Tokens > 0 && likely.Value > stated.Tokens/2 {
		return Figure{stated.Tokens / 2, Assumed}
	}
	return likely
}

// longestOutput returns the most that the mean item can write, or 0 if nothing bounds it.
func (f forecaster) longestOutput() float64 {
	if f.Kind == record.Embed || f.Each.Uncapped > 0 && f.MaxOutputTokens == 0 {
		return 0
	}
	return f.Each.MeanCap() + f.Each.Uncapped*float64(f.MaxOutputTokens)
}

// inputTokens returns the input of the mean item.
func (f forecaster) inputTokens(output Figure) Figure {
	switch billed := f.past.billedPerEstimated(); {
	case f.Stated.Tokens > 0:
		return Figure{max(0, f.Stated.Tokens-output.Value), weaker(Given, output.Source)}
	case billed > 0:
		// A ratio holds even where the trial's rows were shorter or longer than the rest.
		return Figure{f.Each.Estimated * billed, Measured}
	case f.Each.Counted > 0 && f.Each.Exact:
		return Figure{f.Each.Counted, Measured}
	default:
		return Figure{cmp.Or(f.Each.Counted, f.Each.Estimated), Assumed}
	}
}

// cacheTokens returns the parts of the mean item's input that are read from and written to a prompt cache.
func (f forecaster) cacheTokens(input float64) (read Figure, written float64) {
	if f.past.items == 0 {
		if f.Each.Shared == 0 {
			return Figure{0, Assumed}, 0
		}
		shared := input * f.Each.Shared / f.Each.Estimated
		written = shared / float64(max(1, f.Items))
		return Figure{shared - written, Assumed}, written
	}
	usage, items := f.past.usage, float64(f.past.items)
	reads, writes := float64(usage.CachedTokens)/items, float64(usage.CacheWriteTokens)/items
	if reads > 0 {
		// A cache that works is filled once, however long the job: the rest of those writes become reads.
		once := writes * min(1, items/float64(max(1, f.Items)))
		reads, writes = reads+writes-once, once
	}
	reads = min(reads, input)
	return Figure{reads, Measured}, min(writes, input-reads)
}

// An item is the tokens of the mean item, in one case or another.
type item struct {
	input, cached, written, output float64
	long                           Long
}

// longIf returns the part of the job that pays the surcharge if every item has so much input.
func (f forecaster) longIf(input float64) Long {
	if f.Price != nil && f.Price.Long.Above > 0 && input > float64(f.Price.Long.Above) {
		return Long{1, 1}
	}
	return Long{}
}
