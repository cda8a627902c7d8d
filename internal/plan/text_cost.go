package plan

import (
	"fmt"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/models"
	"github.com/batchllm/batchllm/io/record"
)

const givePrice = "Give --price IN,OUT in dollars per million tokens, or --price-file."

func (p *part) writeCost(out *page, title string, sized bool) {
	if !sized {
		title = " of one request"
	}
	out.heading("Cost" + title)
	if !p.Priced {
		out.paragraph("No price is known for this model at this address. " + givePrice)
		return
	}
	var rows [][]string
	add := func(name string, charge forecast.Charge) {
		if charge.Tokens >= 0.5 {
			rows = append(rows, []string{name, human.Count(charge.Tokens), "tokens ×", price(charge.PerMillion), "a million =", human.Dollars(charge.USD())})
		}
	}
	add("input", p.Bill.Input)
	add("cached input", p.Bill.Cached)
	add("cache writes", p.Bill.CacheWrite)
	add("output", p.Bill.Output)
	rows = append(rows, []string{"likely", "", "", "", "", human.Dollars(p.Likely.CostUSD)})
	out.table("lrlrlr", rows)
	out.paragraph("%s", p.priceNote())
	if sized {
		out.paragraph("%s", p.ceilingNote())
	}
}

func (p *part) priceNote() string {
	note := fmt.Sprintf("Prices assumed: the list prices of %s on %s", p.work.Model, models.PricesAsOf)
	switch {
	case p.work.PriceGiven:
		note = "Prices given"
	case p.work.Provider == "demo":
		note = "Prices made up: the demo bills nothing"
	}
	if p.job.Route == record.Batch {
		note += ", halved by the Batch API"
	}
	return note + "."
}

func (p *part) ceilingNote() string {
	if !p.Bounded {
		return "With no --max-tokens to bound an answer, there is no ceiling."
	}
	const bytes = "each byte of input is a token"
	note := "At most " + human.Dollars(p.Ceiling.CostUSD) + ", "
	switch {
	case p.job.Kind == record.Embed:
		return note + "if " + bytes + "."
	case p.job.Stated.Tokens > 0 || p.job.Each.Bound == 0:
		note += p.worstCase() + "."
	default:
		note += p.worstCase() + " and " + bytes + "."
	}
	if p.job.Each.Uncapped > 0 {
		note += " --max-tokens would lower that."
	}
	return note
}

func (p *Plan) writeBatch(out *page) {
	if p.batch == nil {
		return
	}
	out.heading("Batch API")
	switch {
	case p.batch.LeaveAt.IsZero():
		out.paragraph("The provider promises only to finish within 24 hours. With a --deadline, the job finishes live if the batches are late.")
	case p.batch.TooLate:
		out.paragraph("The deadline leaves no time to try it: the job runs live from the start, at the full price.")
	default:
		out.paragraph("If no batch has finished by %s, the job cancels them and finishes live.", p.batch.LeaveAt.Format(time.DateOnly+" 15:04 MST"))
		if p.priced {
			out.table("lrw", [][]string{
				{"at best", human.Dollars(*p.batch.BestUSD), "the batches answer every row"},
				{"at worst", human.Dollars(*p.batch.WorstUSD), "they answer none, and every row goes live"},
			})
		}
	}
}

func (p *Plan) writeMonth(out *page) {
	if p.month == nil {
		return
	}
	out.heading("A month")
	if p.month.CostUSD == nil {
		out.paragraph("The cost is unknown. " + givePrice)
		return
	}
	runs := amount(p.month.Runs) + " runs"
	if p.month.Runs == 1 {
		runs = "1 run"
	}
	out.paragraph("%s × %s for %s = %s", runs, human.Dollars(*p.month.PerRunUSD),
		human.Plural(p.month.Items, noun(p.kind)), human.Dollars(*p.month.CostUSD))
}

func (p *Plan) writeComparison(out *page) {
	if len(p.compared) == 0 {
		return
	}
	dollars := func(amount *float64) string {
		if amount == nil {
			return "-"
		}
		return human.Dollars(*amount)
	}
	rows, unpriced := [][]string{{"model", "in", "out", "live", "Batch API", "a month"}}, false
	for _, c := range p.compared {
		in, out := "-", "-"
		if c.Price != nil {
			in, out = price(c.Price.Input), price(c.Price.Output)
		}
		rows = append(rows, []string{c.Model, in, out, dollars(c.CostUSD), dollars(c.BatchUSD), dollars(c.PerMonthUSD)})
		unpriced = unpriced || c.CostUSD == nil
	}
	if p.month == nil {
		for i := range rows {
			rows[i] = rows[i][:len(rows[i])-1]
		}
	}
	out.heading("Models compared, on " + human.Plural(p.compared[0].Items, noun(p.kind)))
	out.table("lrrrrr", rows)
	out.paragraph("Each is assumed to read and write the same number of tokens. Built-in prices are those of %s.", models.PricesAsOf)
	if unpriced {
		out.paragraph("A model with no known price needs --price-file.")
	}
}
