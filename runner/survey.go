package runner

import (
	"context"
	"encoding/binary"
	"errors"
	"math"

	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// Survey checks a job's input as Run would, and says what is left to send. It needs no key,
// sends nothing and writes nothing. The job's Output may be empty; a Path brings in its stored answers.
func Survey(ctx context.Context, job Job) (Workload, error) {
	r, err := newRun(&job)
	if err != nil {
		return Workload{}, err
	}
	defer r.close()
	input, err := r.openInput()
	if err != nil {
		return Workload{}, err
	}
	defer input.Close()
	if r.state, err = viewState(job.Output.Path); err != nil {
		return Workload{}, err
	}
	counter := &tokenCounter{run: r, samples: map[*group]*tokenSample{}}
	intake, err := r.check(ctx, input, nil, counter)
	if err != nil {
		return Workload{}, err
	}
	for g, sample := range counter.samples {
		g.work.InputTokens = int(math.Round(float64(g.work.EstimatedTokens) * sample.counted / max(1, sample.estimated)))
	}
	workload := counter.workload
	workload.Opening, workload.Notices, workload.Models = r.opening, r.announcements(intake), r.work()
	workload.Notices = append(workload.Notices, r.outputWarnings()...)
	workload.Opening.Expected = expect(&job, workload.Models)
	if len(counter.first.Requests) > 0 {
		if counter.firstGroup.cached {
			counter.first.Prefix = r.prefixes.Shared(counter.first.Requests[0])
		}
		workload.FirstURL, workload.FirstBody, err = r.endpoints[0].client.Preview(counter.first)
	}
	return workload, because(ErrInvalidJob, err)
}

// outputWarnings says so if a run would refuse to replace the file at the output's path.
func (r *run) outputWarnings() []Notice {
	out, err := newOutput(r.job)
	if err == nil && out.Path != "" {
		out.trial = r.opening.Trial
		err = out.claim(r.state.history.Outputs)
	}
	if !errors.Is(err, ErrOutputExists) {
		return nil
	}
	return []Notice{newNotice(Warning, "output", sentence(err.Error())+" The run will need --overwrite, or another output.")}
}

const (
	// The first countedWhole tokens are all counted. After that, ever fewer items are: the
	// share halves each time that countedPerHalving more have been, so a gigabyte costs seconds.
	countedWhole      = 500_000
	countedPerHalving = 100_000
)

// A tokenCounter does the part of a survey that a run leaves out. A nil one does nothing.
type tokenCounter struct {
	*run
	workload   Workload
	samples    map[*group]*tokenSample
	first      provider.Call
	firstGroup *group
	firstSize  size
}

// A tokenSample holds the real and the estimated tokens of the counted items, each weighted by how many it stands for.
type tokenSample struct {
	counted, estimated float64
	spent              int
}

func (c *tokenCounter) count(g *group, row *examined, request *record.Request, p *piece) {
	if c == nil {
		return
	}
	c.preview(g, row, p)
	sample := c.samples[g]
	if sample == nil {
		sample = new(tokenSample)
		c.samples[g] = sample
	}
	stride := uint64(1)
	if over := sample.spent - countedWhole; over > 0 {
		stride <<= min(1+over/countedPerHalving, 32)
	}
	count := p.tokens
	// The choice follows from the key, so that no pattern in the file can skew it.
	chosen := binary.LittleEndian.Uint64(p.key[8:])%stride == 0
	limit := g.lanes[0].maxInputTokens
	if chosen || p.bound > limit && 2*p.tokens > limit && p.tokens < 2*limit {
		count, g.work.Exact = tokens.Count(request)
	}
	if chosen {
		g.work.Counted++
		sample.spent += min(p.tokens, countedPerHalving)
		sample.counted += float64(stride) * float64(count)
		sample.estimated += float64(stride) * float64(p.tokens)
	}
	if limit > 0 && count > limit {
		c.tooLong(row)
	}
}

// preview gathers the first request. It reads its rows afresh, since the check reuses their memory.
func (c *tokenCounter) preview(g *group, row *examined, p *piece) {
	if c.firstGroup == nil {
		c.firstGroup = g
	}
	if g != c.firstGroup {
		return
	}
	c.firstSize = c.firstSize.with(&item{tokens: p.tokens})
	if c.firstSize.items == 1 || c.firstSize.within(g.lanes[0].packLimit()) {
		request := withText(c.read(row.source.JSON.Clone()).Request, p.chunk.Text)
		c.first.Requests = append(c.first.Requests, &request)
	}
}

func (c *tokenCounter) refused(row *examined) {
	if c != nil && row.Failure.Kind == record.TooLong {
		c.tooLong(row)
	}
}

func (c *tokenCounter) tooLong(row *examined) {
	if c.workload.TooLong++; c.workload.TooLong <= examplesShown {
		c.workload.TooLongRows = append(c.workload.TooLongRows, row.source.Number)
	}
}
