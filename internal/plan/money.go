package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/forecast"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
	"github.com/batchllm/batchllm/runner/provider"
)

// A month is the cost of running the whole job again and again.
type month struct {
	Runs float64 `json:"runs"`
	// Items is the size of one run. The costs are nil where the price is unknown.
	Items     int      `json:"items"`
	PerRunUSD *float64 `json:"per_run_usd,omitzero"`
	CostUSD   *float64 `json:"cost_usd,omitzero"`
}

func monthOf(run total, runs float64) *month {
	m := &month{Runs: runs, Items: run.items}
	if run.priced {
		m.PerRunUSD, m.CostUSD = new(run.likely.CostUSD), new(run.likely.CostUSD*runs)
	}
	return m
}

// A comparison is the whole job at one model's prices. The costs are nil where those are unknown.
type comparison struct {
	Model string `json:"model"`
	// Price is nil also for the job's own row, if it mixes models.
	Price       *planner.Price `json:"price,omitzero"`
	Items       int            `json:"items"`
	CostUSD     *float64       `json:"cost_usd,omitzero"`
	BatchUSD    *float64       `json:"batch_cost_usd,omitzero"`
	PerMonthUSD *float64       `json:"per_month_usd,omitzero"`
}

// compare prices the job for its own model, if it names one or has a price, and then for the others.
func compare(whole []part, job *runner.Job, o Options) ([]comparison, error) {
	var rows []comparison
	switch first := whole[0].work; {
	case len(whole) > 1:
		row := compared("the rows' own", whole, o.PerMonth)
		row.Price = nil
		rows = append(rows, row)
	case first.Model != "":
		rows = append(rows, compared(first.Model, whole, o.PerMonth))
	case first.Price != nil:
		rows = append(rows, compared("--price", whole, o.PerMonth))
	}
	for _, model := range o.Compare {
		if slices.ContainsFunc(rows, func(row comparison) bool { return row.Model == model }) {
			continue
		}
		other, err := surveyOther(job, model)
		if err != nil {
			return nil, err
		}
		parts := slices.Clone(whole)
		for i := range parts {
			part := &parts[i]
			part.job.Price, part.work.HasBatchAPI = other.Price, other.HasBatchAPI
			part.job.Long = forecast.Long{} // it was counted against the job's own price
			if !other.HasBatchAPI {
				part.job.Route = record.Live
			}
			part.Forecast = forecast.Of(part.job)
		}
		rows = append(rows, compared(model, parts, o.PerMonth))
	}
	return rows, nil
}

// surveyOther finds another model's price: at its own vendor, or else in the price file under the job's provider.
func surveyOther(job *runner.Job, model string) (runner.ModelWork, error) {
	other := runner.Job{Kind: job.Kind, Endpoints: homeOf(model), Money: runner.Money{PriceFile: job.Money.PriceFile}}
	if other.Endpoints[0].Provider == "" && len(job.Endpoints) > 0 {
		other.Endpoints = job.Endpoints[:1]
	}
	return runner.SurveyModel(other, model)
}

func compared(model string, parts []part, runs float64) comparison {
	run := sum(parts)
	row := comparison{Model: model, Price: parts[0].job.Price, Items: run.items}
	if !run.priced {
		return row
	}
	row.CostUSD = new(run.likely.LiveCostUSD)
	if allHaveBatchAPI(parts) {
		row.BatchUSD = new(run.likely.LiveCostUSD * planner.BatchDiscount)
	}
	if runs > 0 {
		row.PerMonthUSD = monthOf(run, runs).CostUSD
	}
	return row
}

func allHaveBatchAPI(parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return !p.work.HasBatchAPI })
}

// A batchRoute is what --batch-api makes of a job.
type batchRoute struct {
	// BestUSD is the cost if the batches finish in time, and WorstUSD if none of them has by LeaveAt.
	BestUSD  *float64 `json:"best_cost_usd,omitzero"`
	WorstUSD *float64 `json:"worst_cost_usd,omitzero"`
	// LeaveAt is set when there is a deadline. TooLate says that it has passed, so the job runs live.
	LeaveAt time.Time `json:"leave_at,omitzero"`
	TooLate bool      `json:"live_from_start,omitzero"`
}

// cancelTime returns the longest that a cancellation takes at any of the endpoints.
func cancelTime(endpoints []runner.Endpoint) (longest time.Duration) {
	for _, endpoint := range endpoints {
		client, err := provider.New(provider.Config{Provider: cmp.Or(endpoint.Provider, "openai"), BaseURL: endpoint.BaseURL})
		if err != nil {
			continue
		}
		if api, has := client.Batches(); has {
			longest = max(longest, api.Limits().CancelTime)
		}
	}
	return longest
}

// batchRoute works out the route, and raises the plan's costs to those of the live route where that may be taken.
func (p *Plan) batchRoute(job *runner.Job, now time.Time) *batchRoute {
	route := &batchRoute{}
	worst := p.likely.CostUSD
	if !job.Deadline.IsZero() {
		route.LeaveAt = planner.LeaveBatchAt(job.Deadline, p.likely.Time, cancelTime(job.Endpoints))
		route.TooLate = !route.LeaveAt.After(now)
		worst, p.ceiling.CostUSD = p.likely.LiveCostUSD, p.ceiling.LiveCostUSD
	}
	if route.TooLate {
		p.parts = sentLive(p.parts)
		p.total = sum(p.parts)
	}
	if p.priced {
		route.BestUSD, route.WorstUSD = new(p.likely.CostUSD), &worst
	}
	return route
}

func sentLive(parts []part) []part {
	live := slices.Clone(parts)
	for i := range live {
		live[i].job.Route = record.Live
		live[i].Forecast = forecast.Of(live[i].job)
	}
	return live
}
