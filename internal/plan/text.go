package plan

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
)

// WriteText writes the plan for a person: the result first, then the arithmetic behind it.
func (p *Plan) WriteText(w io.Writer) error {
	var out page
	p.writeJob(&out)
	p.writeResult(&out)
	writeList(&out, "Warnings", p.warnings)
	writeList(&out, "Notes", p.notes())
	for i := range p.parts {
		part, title := &p.parts[i], ""
		if len(p.parts) > 1 {
			title = fmt.Sprintf(" (%s, %s)", part.work.Model, human.Plural(part.job.Items, noun(p.kind)))
		}
		part.writeFigures(&out, title)
		part.writePace(&out, title)
		if p.sized {
			part.writeTime(&out, title)
		}
		if part.hasTokens() && (p.sized || part.Priced) {
			part.writeCost(&out, title, p.sized)
		}
	}
	p.writeBatch(&out)
	p.writeMonth(&out)
	p.writeComparison(&out)
	p.writeAdvice(&out)
	p.writeFirstRequest(&out)
	_, err := io.WriteString(w, out.String())
	return err
}

func (p *Plan) writeJob(out *page) {
	if p.workload == nil {
		return
	}
	opening := p.workload.Opening
	out.wrap("", fmt.Sprintf("Plan for %s at %s. Nothing was sent.", strings.Join(opening.Models, ", "), strings.Join(opening.Endpoints, ", ")))
	out.line(fmt.Sprintf("%s, %s to send.", progress.Extent(opening), human.Count(opening.ToSend)))
	var left []string
	for _, kind := range []struct {
		count int
		words string
	}{{opening.Stored, "already answered"}, {opening.Copies, "repeated"}, {opening.Unsendable, "that cannot be sent"}} {
		if kind.count > 0 {
			left = append(left, human.Count(kind.count)+" "+kind.words)
		}
	}
	if len(left) > 0 {
		out.wrap("", "Left out: "+strings.Join(left, ", ")+".")
	}
	if p.items != opening.ToSend && len(p.parts) > 0 {
		out.wrap("", "The figures below are scaled to "+human.Plural(p.items, noun(p.kind))+".")
	}
	out.line("")
}

func (p *Plan) writeResult(out *page) {
	if len(p.parts) == 0 {
		out.line("There is nothing to send, so a run takes no time and costs nothing.")
		return
	}
	slowest := p.slowest()
	pace := fmt.Sprintf("%s: %s requests a minute, %s in flight",
		wordsFor(slowest.Plan.Binding).bound, amount(slowest.Plan.RequestsPerMinute), human.Count(slowest.Plan.Concurrency))
	if items, requests := float64(slowest.job.Items), float64(slowest.job.Requests); items != requests {
		pace += fmt.Sprintf(" (%s texts a minute)", amount(slowest.Plan.RequestsPerMinute*items/requests))
	}
	if slowest.PaceSource == forecast.Assumed {
		pace += ", on assumed limits"
	}
	out.wrap("", pace+".")
	if !p.sized {
		return
	}
	time, cost := "likely "+human.Duration(p.likely.Time), "likely "+human.Dollars(p.likely.CostUSD)
	if days := slowest.days(); days > 1 {
		time += fmt.Sprintf(" (%s daily quotas, the first of them today's)", human.Count(days))
	}
	if p.bounded {
		time += ", at most " + human.Duration(p.ceiling.Time)
		cost += ", at most " + human.Dollars(p.ceiling.CostUSD)
	}
	if p.batch != nil && !p.batch.TooLate {
		time = "as long as the Batch API takes; live, " + time
	}
	out.wrap("Time: ", time+".")
	if p.priced {
		out.wrap("Cost: ", cost+".")
	} else {
		out.line("Cost: unknown.")
	}
}

func (p *Plan) notes() []string {
	if p.workload == nil {
		return nil
	}
	var notes []string
	for _, notice := range p.workload.Notices {
		notes = append(notes, notice.Message)
	}
	return notes
}

func writeList(out *page, title string, items []string) {
	if len(items) > 0 {
		out.heading(title)
	}
	for _, item := range items {
		out.wrap("  - ", item)
	}
}

func (p *Plan) writeAdvice(out *page) {
	var items []string
	for _, advice := range p.advice {
		items = append(items, advice.Text)
	}
	writeList(out, "Advice", items)
}

// writeFirstRequest shows the request unwrapped, so that it can be copied, but cuts a picture or a book short.
func (p *Plan) writeFirstRequest(out *page) {
	const mostInAll, mostInALine = 2500, 1000
	if p.workload == nil || p.workload.FirstBody == nil {
		return
	}
	out.heading("First request")
	out.line("  POST " + p.workload.FirstURL)
	body := p.workload.FirstBody.Clone()
	// An error leaves the body as it was, which is still worth showing.
	_ = body.Indent(jsontext.WithIndent("  "))
	shown, cut := 0, false
	for line := range strings.SplitSeq(string(body), "\n") {
		if shown > mostInAll {
			out.line("  …")
			cut = true
			break
		}
		clipped := human.Clip(line, mostInALine)
		cut, shown = cut || clipped != line, shown+max(width(clipped), pageWidth/2)
		out.line("  " + clipped)
	}
	if cut {
		out.line("  It is cut short here; --json has all of it.")
	}
}
