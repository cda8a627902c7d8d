package plan

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/models"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// A document is a plan as JSON. A time or cost that is unknown is left out, never zero.
type document struct {
	// The pace is that of the model that takes longest.
	pace `json:",embed"`
	// Items is what there is to send.
	Items   *int `json:"items,omitzero"`
	outcome `json:",embed"`
	Days    int `json:"days,omitzero"`

	Models   []modelDocument `json:"models"`
	BatchAPI *batchRoute     `json:"batch_api,omitzero"`
	PerMonth *month          `json:"per_month,omitzero"`
	Compare  []comparison    `json:"compare,omitempty"`
	Advice   []advice        `json:"advice"`
	Warnings []string        `json:"warnings"`
	Notes    []string        `json:"notes,omitempty"`

	Job          *runner.Opening `json:"job,omitzero"`
	TooLong      int             `json:"too_long,omitzero"`
	TooLongRows  []int           `json:"too_long_rows,omitempty"`
	FirstRequest *firstRequest   `json:"first_request,omitzero"`
}

type pace struct {
	Binding           string          `json:"binding"`
	RequestsPerMinute float64         `json:"requests_per_minute"`
	Concurrency       int             `json:"concurrency"`
	Source            forecast.Source `json:"pace_source,omitzero"`
	Rates             []rate          `json:"rates"`
}

type rate struct {
	planner.Rate `json:",embed"`
	Source       forecast.Source `json:"source"`
}

type outcome struct {
	Seconds        *float64 `json:"seconds,omitzero"`
	CeilingSeconds *float64 `json:"ceiling_seconds,omitzero"`
	CostUSD        *float64 `json:"cost_usd,omitzero"`
	CeilingCostUSD *float64 `json:"ceiling_cost_usd,omitzero"`
}

type modelDocument struct {
	Model    string `json:"model,omitzero"`
	Items    int    `json:"items"`
	Requests int    `json:"requests"`
	pace     `json:",embed"`
	outcome  `json:",embed"`

	InputTokens    forecast.Figure `json:"input_tokens,omitzero"`
	CachedTokens   forecast.Figure `json:"cached_tokens,omitzero"`
	OutputTokens   forecast.Figure `json:"output_tokens,omitzero"`
	ChargedTokens  forecast.Figure `json:"charged_tokens,omitzero"`
	LatencySeconds forecast.Figure `json:"latency_seconds"`
	BurstSeconds   forecast.Figure `json:"burst_seconds"`

	Bill        *forecast.Bill  `json:"bill,omitzero"`
	PriceSource forecast.Source `json:"price_source,omitzero"`
	PricesAsOf  string          `json:"prices_as_of,omitzero"`
}

type firstRequest struct {
	URL  string         `json:"url"`
	Body jsontext.Value `json:"body"`
}

// WriteJSON writes the plan as one JSON object.
func (p *Plan) WriteJSON(w io.Writer) error {
	doc := document{BatchAPI: p.batch, PerMonth: p.month, Compare: p.compared, Advice: p.advice, Warnings: p.warnings, Notes: p.notes()}
	if p.sized {
		doc.Items, doc.outcome = &p.items, p.outcome()
	}
	for i := range p.parts {
		part := &p.parts[i]
		doc.Models = append(doc.Models, part.document(p.sized))
		if p.sized && part.job.Stated.RequestsPerDay > 0 {
			doc.Days = max(doc.Days, part.days())
		}
	}
	if len(p.parts) > 0 {
		doc.pace = p.slowest().pace()
	}
	if workload := p.workload; workload != nil {
		doc.Job, doc.TooLong, doc.TooLongRows = &workload.Opening, workload.TooLong, workload.TooLongRows
		if workload.FirstBody != nil {
			doc.FirstRequest = &firstRequest{workload.FirstURL, workload.FirstBody}
		}
	}
	text, err := json.Marshal(doc, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = w.Write(append(human.EscapeLines(text), '\n'))
	return err
}

func (t total) outcome() outcome {
	o := outcome{Seconds: new(t.likely.Time.Seconds())}
	if t.bounded {
		o.CeilingSeconds = new(t.ceiling.Time.Seconds())
	}
	if t.priced {
		o.CostUSD = &t.likely.CostUSD
	}
	if t.priced && t.bounded {
		o.CeilingCostUSD = &t.ceiling.CostUSD
	}
	return o
}

func (p *part) pace() pace {
	result := pace{p.binding(), p.Plan.RequestsPerMinute, p.Plan.Concurrency, p.PaceSource, nil}
	for _, r := range p.Plan.Rates {
		result.Rates = append(result.Rates, rate{r, p.Quota.Sources[r.Dimension]})
	}
	return result
}

func (p *part) document(sized bool) modelDocument {
	doc := modelDocument{
		Model: p.work.Model, Items: p.job.Items, Requests: p.job.Requests, pace: p.pace(),
		LatencySeconds: p.LatencySeconds, BurstSeconds: p.Quota.BurstSeconds,
	}
	if sized {
		doc.outcome = sum([]part{*p}).outcome()
	}
	if p.hasTokens() {
		doc.InputTokens, doc.CachedTokens, doc.OutputTokens, doc.ChargedTokens = p.InputTokens, p.CachedTokens, p.OutputTokens, p.ChargedTokens
	}
	if p.Priced {
		doc.Bill, doc.PriceSource = &p.Bill, forecast.Given
		if !p.work.PriceGiven {
			doc.PriceSource, doc.PricesAsOf = forecast.Assumed, models.PricesAsOf
		}
	}
	return doc
}
