package runner

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// maxGroups bounds the passes over the spool, since each group reads it at its own pace.
const maxGroups = 256

// A group is the items that share a queue: those of one model and, where they are packed, of equal settings.
type group struct {
	number int
	model  string
	lanes  []*lane
	// from and to are where its rows lie in the spool.
	from, to int64
	rows     int
	// work is what it had to send when the run began, and left how many of those items are not done.
	work ModelWork
	left int
	// cached says that some endpoint has to be told which prefixes to cache.
	cached bool
	// changed says that its settings may not be those of the stored answers.
	changed bool

	// proven says that its settings have had a good answer. Until then, alike counts failures like lastFailure.
	proven      bool
	alike       int
	lastFailure *record.Failure
	// dimensions is the length of its first vector, which every other must have.
	dimensions atomic.Int64
}

type groupKey struct{ model, packing string }

func (in *intake) groupOf(request *record.Request) (*group, error) {
	key := groupKey{model: request.Model}
	if request.Kind == record.Embed && (request.Dimensions > 0 || len(request.Params) > 0) {
		parts := []string{strconv.Itoa(request.Dimensions)}
		for _, param := range request.Params {
			parts = append(parts, param.Name, string(param.Value))
		}
		key.packing = strings.Join(parts, "\x00")
	}
	if g := in.byKey[key]; g != nil {
		return g, nil
	}
	if request.Model == "" {
		_, err := in.defaultModel()
		return nil, err
	}
	if len(in.groups) == maxGroups {
		return nil, stopf(ErrInvalidInput, "the rows name more than %d different models or embedding settings; "+
			"if the field is data, name the text with --field or --template", maxGroups)
	}
	key.model = strings.Clone(key.model)
	g := &group{number: len(in.groups), model: key.model}
	before, _ := in.changedFrom(in.settings(g.model))
	g.changed = before != nil
	if in.spool != nil {
		g.from = in.spool.Size()
	}
	for _, endpoint := range in.endpoints {
		g.lanes = append(g.lanes, in.laneOf(endpoint, g.model))
		g.cached = g.cached || request.Kind == record.Chat && endpoint.client.CachesByMark(g.model)
	}
	in.byKey[key], in.groups = g, append(in.groups, g)
	return g, nil
}

// expect adds an item to the work that a group has to send.
func (in *intake) expect(g *group, request *record.Request, p *piece) {
	g.left++
	g.work.Items++
	g.work.EstimatedTokens += p.tokens
	g.work.BoundTokens += p.bound
	g.work.noteLength(p, g.lanes[0].price)
	if outputCap := g.lanes[0].endpoint.client.OutputCap(request); outputCap > 0 {
		g.work.CapTokens += outputCap * choices(request)
	} else if request.Kind == record.Chat {
		g.work.Uncapped++
	}
	if g.cached {
		if in.prefixes == nil {
			in.prefixes = provider.NewPrefixes()
		}
		in.prefixes.Add(request)
		// Only the first row with a prefix finds it unshared, and that one does pay in full.
		g.work.SharedTokens += in.prefixes.Shared(request).Tokens
	}
}

// learnDimensions holds new vectors to the length of the stored ones, in case the server's model has changed under its name.
func (in *intake) learnDimensions(g *group, stored *journal.Slot) {
	if in.job.Kind == record.Embed && g.dimensions.Load() == 0 && len(in.answers.overlooked) == 0 {
		// The sink reports an answer that cannot be read.
		answer, _ := in.storedAnswer(stored)
		g.dimensions.Store(int64(len(answer.Embedding)))
	}
}

// choices returns how many answers a request asks for at once.
func choices(request *record.Request) int {
	n, _ := strconv.ParseFloat(string(request.Param("n")), 64)
	return int(min(max(1, n), maxSamples))
}

// describeWork completes each group's work with what is known of its model.
func (r *run) describeWork() {
	earlier := map[string][]Lane{}
	for _, past := range r.state.history.Runs {
		var summary Summary
		if past.End == nil || json.Unmarshal(past.End.Summary, &summary) != nil {
			continue
		}
		for _, lane := range summary.Lanes {
			if slices.Contains(r.opening.Endpoints, lane.Endpoint) && lane.Answered > 0 {
				earlier[lane.Model] = append(earlier[lane.Model], lane)
			}
		}
	}
	for _, g := range r.groups {
		first, work := g.lanes[0], &g.work
		work.Model, work.Earlier, work.Requests = g.model, earlier[g.model], work.Items
		work.Price, work.PriceGiven, work.MaxOutputTokens = first.price, first.priceGiven, first.maxOutputTokens
		work.Provider, work.HasBatchAPI = first.endpoint.client.Spec().Name, first.endpoint.hasBatchAPI(r.job.Kind)
		if limit := first.packLimit(); r.job.Kind == record.Embed {
			work.Requests = int(math.Ceil(max(float64(work.Items)/float64(limit.items), float64(work.EstimatedTokens)/float64(limit.tokens))))
		}
	}
}

// work returns the groups' work, the largest first.
func (r *run) work() []ModelWork {
	var work []ModelWork
	for _, g := range r.groups {
		work = append(work, g.work)
	}
	slices.SortStableFunc(work, func(a, b ModelWork) int { return cmp.Compare(b.Items, a.Items) })
	return work
}

// left counts the items that still lack an answer.
func (r *run) left() (items int) {
	for _, g := range r.groups {
		items += g.left
	}
	return items
}
