package progress

import (
	"fmt"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// mostNamed is how many models or endpoints a line names.
const mostNamed = 3

var ceilingFlags = map[planner.Dimension]string{
	planner.Requests: "rpm", planner.Tokens: "tpm", planner.InputTokens: "itpm", planner.OutputTokens: "otpm",
}

func openingLines(opening runner.Opening, options Options) []string {
	var lines table
	lines.add("Model", modelsAt(opening))
	lines.add("Rows", rowsOf(opening))
	if opening.ToSend == 0 {
		return lines
	}
	for i, limit := range limitsOf(opening, options) {
		lines.add(firstOnly(i, "Limits"), limit)
	}
	if opening.MaxCost > 0 {
		lines.add("Budget", budgetOf(opening))
	}
	if !opening.Deadline.IsZero() {
		lines.add("Deadline", Moment(opening.Deadline))
	}
	lines.add("Expect", expectationOf(opening.Expected)...)
	return lines
}

func firstOnly(index int, label string) string {
	if index > 0 {
		return ""
	}
	return label
}

func unitOf(opening runner.Opening) string {
	switch {
	case opening.Items == opening.Rows:
		return "row"
	case opening.Kind == record.Embed:
		return "chunk"
	default:
		return "sample"
	}
}

func modelsAt(opening runner.Opening) string {
	endpoints := someOf(opening.Endpoints)
	if endpoints == "demo" {
		endpoints = "the demo provider, whose answers are simulated"
	}
	if opening.BatchAPI {
		endpoints = "the Batch API of " + endpoints
	}
	return join(" at ", someOf(opening.Models), endpoints)
}

func someOf(names []string) string {
	if len(names) <= mostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:mostNamed], ", "), human.Count(len(names)-mostNamed))
}

// Extent words how much of its input a run covers, and in how many samples or chunks.
func Extent(opening runner.Opening) string {
	rows := human.Plural(opening.Rows, "row")
	if opening.Rows != opening.InputRows {
		rows = human.Count(opening.Rows) + " of " + human.Plural(opening.InputRows, "row")
	}
	var shard, trial string
	if opening.Shard.Count > 0 {
		shard = fmt.Sprintf("shard %d/%d", opening.Shard.Index, opening.Shard.Count)
	}
	if opening.Trial {
		trial = "a trial"
	}
	rows = aside(rows, shard, trial)
	if opening.Items != opening.Rows {
		rows += " in " + human.Plural(opening.Items, unitOf(opening))
	}
	return rows
}

func rowsOf(opening runner.Opening) string {
	return Extent(opening) + ": " + join(", ",
		counted(opening.Stored, "already answered"), several(opening.Copies, "repeat"),
		counted(opening.Unsendable, "unfit to send"), human.Count(opening.ToSend)+" to send")
}

// limitsOf words each limit in force, with its source.
func limitsOf(opening runner.Opening, options Options) []string {
	var limits []string
	for _, dimension := range planner.Dimensions {
		if ceiling := opening.Ceilings.Of(dimension); ceiling > 0 {
			limits = append(limits, aside(perMinute(ceiling, dimension), options.Source(ceilingFlags[dimension]), shardPart(opening)))
		}
	}
	if share := options.Limits.Share; share > 0 {
		limits = append(limits, aside(human.Percent(share)+" of the provider's quota", options.Source("share")))
	}
	if most := options.Limits.Concurrency; most > 0 {
		limits = append(limits, aside("at most "+human.Count(most)+" in flight", options.Source("concurrency")))
	}
	if len(limits) == 0 {
		return []string{"none given, so the provider's own apply"}
	}
	return limits
}

func shardPart(opening runner.Opening) string {
	if opening.Shard.Count < 2 {
		return ""
	}
	return fmt.Sprintf("this shard's 1/%d", opening.Shard.Count)
}

func perMinute(limit float64, dimension planner.Dimension) string {
	amount := human.Count(limit)
	if limit < 10 {
		amount = human.Compact(limit)
	}
	return amount + " " + strings.ReplaceAll(string(dimension), "_", " ") + " a minute"
}

func budgetOf(opening runner.Opening) string {
	budget := aside(human.Dollars(opening.MaxCost), "--max-cost", shardPart(opening))
	if opening.SpentUSD > 0 {
		budget += ", of which earlier runs spent " + human.Dollars(opening.SpentUSD)
	}
	return budget
}

func expectationOf(expected runner.Expectation) []string {
	var parts []string
	if expected.Seconds > 0 {
		parts = append(parts, "about "+human.Seconds(expected.Seconds))
	}
	if expected.CostUSD > 0 {
		parts = append(parts, "about "+human.Dollars(expected.CostUSD))
	}
	if expected.RequestsPerMinute > 0 {
		parts = append(parts, perMinute(expected.RequestsPerMinute, planner.Requests))
	}
	return append(parts, counted(expected.Concurrency, "in flight"))
}
