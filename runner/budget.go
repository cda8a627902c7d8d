package runner

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// rowsName is the file that holds a hash of each row of an unfinished run's input.
const rowsName = "rows"

// A budget keeps the worst case of all that has been sent within the cap.
type budget struct {
	// cap is 0 when there is none.
	cap             float64
	spent, reserved float64
	// renewed says that earlier runs' spending was for another input.
	renewed bool
	// lastID numbers the reservations. It starts from the journal's size, which outgrows their count.
	lastID int64
}

func (b *budget) affords(usd float64) bool { return b.cap == 0 || b.spent+b.reserved+usd <= b.cap }

func (b *budget) settle(reserved, spent float64) {
	b.reserved -= reserved
	b.spent += spent
}

func (b *budget) exhausted(needed float64) *StopError {
	return stopf(ErrMaxCost, "%s of the %s allowed by --max-cost is spent, and the next request could cost up to %s",
		human.Dollars(b.spent+max(0, b.reserved)), human.Dollars(b.cap), human.Dollars(needed))
}

func (r *run) openBudget(contents *hashes) error {
	history := r.state.history
	r.budget = budget{cap: r.job.Select.Shard.part(r.job.Money.MaxCost), spent: history.SpentUSD()}
	_, r.budget.reserved = history.Uncollected()
	if r.budget.spent > 0 && !sharesRow(filepath.Join(stateDir(r.job.Output.Path), rowsName), contents) {
		r.budget.spent, r.budget.renewed = 0, true
	}
	if r.budget.cap == 0 {
		return nil
	}
	r.opening.MaxCost, r.opening.SpentUSD = r.budget.cap, r.budget.spent+r.budget.reserved
	for _, g := range r.groups {
		for _, lane := range g.lanes {
			if g.left > 0 && lane.price == nil {
				return stopf(ErrInvalidJob, "--max-cost needs a price, and none is known for %s at %s; add --price IN,OUT in dollars per million tokens, or --price-file",
					g.model, lane.endpoint.address)
			}
			if g.work.Uncapped > 0 && lane.maxOutputTokens == 0 {
				return stopf(ErrInvalidJob, "--max-cost needs a bound on each answer, and none is known for %s; add --max-tokens", g.model)
			}
		}
	}
	return nil
}

// sharesRow reports whether the last run's input had any of these rows. If that is not known, it had.
func sharesRow(path string, contents *hashes) bool {
	stored, err := os.ReadFile(path)
	if err != nil || len(stored) == 0 || contents.count() == 0 {
		return true
	}
	contents.sort()
	for ; len(stored) >= 8; stored = stored[8:] {
		if contents.has(binary.LittleEndian.Uint64(stored)) {
			return true
		}
	}
	return false
}

// rememberRows replaces the file whole: a part of the list could renew a budget wrongly.
func (s *state) rememberRows(contents *hashes) error {
	file, err := os.OpenFile(s.path(rowsName+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriter(file)
	for _, list := range contents {
		_ = binary.Write(buffered, binary.LittleEndian, list) // Flush reports it
	}
	if err := cmp.Or(buffered.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(rowsName))
}

// worstCost returns the most that a pack can cost on a lane, or 0 if the job has no cap.
func (r *run) worstCost(l *lane, items []*item, route record.Route) float64 {
	if r.budget.cap == 0 {
		return 0
	}
	return l.worstCost(items, route)
}

// worstCost is 0 with no price. A batch reserves it even with no cap, since a later run may have one.
func (l *lane) worstCost(items []*item, route record.Route) (usd float64) {
	if l.price == nil {
		return 0
	}
	for _, it := range items {
		output := 0
		if it.request.Kind == record.Chat {
			if output = l.endpoint.client.OutputCap(&it.request); output == 0 {
				output = l.maxOutputTokens
			}
		}
		if it.bound == 0 {
			it.bound = tokens.Bound(&it.request)
		}
		price := *l.price
		if provider.SetsCacheLife(&it.request) {
			price = price.WithHourCache()
		}
		usd += price.WorstCost(it.bound, output*choices(&it.request), route)
	}
	return usd
}
