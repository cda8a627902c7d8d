package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

// maxSamples keeps a slip of the finger from filling the memory and the bill.
const maxSamples = 100_000

func (j *Job) validate() error {
	embed, shard, pace := j.Kind == record.Embed, j.Select.Shard, j.Limits.PerMinute
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{j.Kind > record.Embed, "the job's kind is neither Chat nor Embed"},
		{len(j.Endpoints) == 0, "the job has no endpoint"},
		{min(j.Select.Limit, j.Select.Random, j.Rows.Samples, j.Limits.Concurrency, j.Limits.Pack, j.Rerun.MaxErrors, j.Retries.max()) < 0, "a count in the job is negative"},
		{!(min(pace.RPM, pace.TPM, pace.ITPM, pace.OTPM, j.Money.MaxCost) >= 0), "a limit in the job is negative"},
		{min(j.Retries.Timeout, j.Retries.MaxWait, j.Retries.Backoff.Base, j.Retries.Backoff.Max) < 0, "a duration in the job is negative"},
		{j.Money.Price != nil && !(min(j.Money.Price.Input, j.Money.Price.Output) >= 0), "--price is negative"},
		{!(j.Limits.Share >= 0 && j.Limits.Share <= 1), "--share must lie between 0 and 100%"},
		{!slices.Contains([]backoff.Jitter{"", backoff.Full, backoff.Equal, backoff.None}, j.Retries.Backoff.Jitter), "--jitter takes full, equal or none"},
		{!slices.Contains([]Redo{"", RedoFailed, RedoTruncated, RedoAll}, j.Rerun.Redo), "--redo takes failed, truncated or all"},
		{j.Select.Limit > 0 && j.Select.Random > 0, "--limit and --random each choose the rows of a trial; give one of them"},
		{shard != Shard{} && (shard.Index < 1 || shard.Index > shard.Count), "--shard K/N needs a K from 1 to N"},
		{j.Rows.Samples > maxSamples, fmt.Sprintf("--samples may be at most %d", maxSamples)},
		{embed && (j.Rows.Samples > 1 || j.Rows.Schema != nil), "--samples and --schema do not apply to embeddings"},
		{j.Detach && !j.BatchAPI, "--detach needs --batch-api"},
		{j.BatchAPI && len(j.Endpoints) > 1, "--batch-api takes one endpoint, not a pool"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	for _, setting := range j.Rerun.KeepAnswers {
		if setting != record.SettingEndpoint && !slices.Contains(identity.Facets[:], setting) {
			return fmt.Errorf("--keep-answers does not know %q; it takes %s and %v", setting, record.SettingEndpoint, identity.Facets)
		}
	}
	return nil
}

func exactlyOne(set ...bool) bool {
	first := slices.Index(set, true)
	return first >= 0 && !slices.Contains(set[first+1:], true)
}

func (r Retries) max() int {
	if r.Max == nil {
		return DefaultMaxRetries
	}
	return *r.Max
}

// part returns this shard's part of an amount that describes the whole job.
func (s Shard) part(whole float64) float64 { return whole / float64(cmp.Or(s.Count, 1)) }

// ceilings returns this process's part of the job's limits.
func (j *Job) ceilings() planner.Limits {
	var part planner.Limits
	for _, dimension := range planner.Dimensions {
		part.Set(dimension, j.Select.Shard.part(j.Limits.PerMinute.Of(dimension)))
	}
	return part
}
