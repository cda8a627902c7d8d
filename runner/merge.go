package runner

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/sink"
)

// A finishedShard is the output of one shard, and the run that wrote it.
type finishedShard struct {
	path  string
	start journal.Start
	shard Shard
}

// Merge joins the outputs of all of a job's shards, in input order, into the file at out.Path.
// It refuses a shard that is missing, unfinished, repeated, edited or from another job.
func Merge(ctx context.Context, shards []string, out Output) (Summary, error) {
	started := time.Now()
	summary, err := merge(ctx, shards, out)
	summary.Seconds = time.Since(started).Seconds()
	return summary.endedBy(err)
}

func merge(ctx context.Context, paths []string, to Output) (summary Summary, err error) {
	if to.Path == "" || len(paths) == 0 {
		return summary, stopf(ErrInvalidJob, "merge needs the shards' outputs, and a file to write")
	}
	first, err := checkShards(paths)
	if err != nil {
		return summary, because(ErrInvalidInput, err)
	}
	out, err := newOutput(&Job{Kind: first.start.Kind, Output: to})
	for _, path := range paths {
		if err == nil {
			err = out.spare(os.Stat(path))
		}
	}
	if err != nil {
		return summary, err
	}
	state, err := openState(to.Path)
	if err != nil {
		return summary, err
	}
	defer state.close()
	if err := out.create(state, false, nil); err != nil {
		return summary, err
	}
	merged, err := sink.Merge(ctx, paths, out.file)
	if err != nil {
		if out.discard(); ctx.Err() != nil {
			return summary, because(ErrInterrupted, err)
		}
		return summary, because(ErrInvalidInput, err)
	}
	summary = Summary{Items: merged.OK + merged.Truncated + merged.Errors, OK: merged.OK, Truncated: merged.Truncated, Errors: merged.Errors}
	summary.Output, err = out.finish(state, true)
	return summary, err
}

// checkShards returns the first of a whole set of shards.
func checkShards(paths []string) (first finishedShard, err error) {
	byIndex := map[int]string{}
	for at, path := range paths {
		next, err := readShard(path)
		if err != nil {
			return first, err
		}
		if at == 0 {
			first = next
		}
		if difference := first.differsFrom(next); difference != "" {
			return first, fmt.Errorf("%s (shard %d) is from another job than %s: %s", path, next.shard.Index, first.path, difference)
		}
		if twin, repeated := byIndex[next.shard.Index]; repeated {
			return first, fmt.Errorf("shard %d of %d is repeated, as %s and %s; give it once", next.shard.Index, next.shard.Count, twin, path)
		}
		byIndex[next.shard.Index] = path
	}
	var missing []string
	for index := 1; index <= first.shard.Count && len(missing) < 4*examplesShown; index++ {
		if byIndex[index] == "" {
			missing = append(missing, fmt.Sprintf("shard %d of %d", index, first.shard.Count))
		}
	}
	if len(missing) > 0 {
		return first, fmt.Errorf("missing or unfinished: %s; run what is lacking, and give every shard's output", strings.Join(missing, ", "))
	}
	return first, nil
}

func (s finishedShard) differsFrom(other finishedShard) string {
	// Each node may have a server of its own, and a shard with no rows knows no model.
	ignored := []record.Setting{record.SettingEndpoint}
	if s.start.Model == "" || other.start.Model == "" {
		ignored = append(ignored, record.SettingModel)
	}
	switch changed := differences(s.start.Settings, other.start.Settings, ignored...); {
	case s.shard.Count != other.shard.Count:
		return fmt.Sprintf("it is one of %d shards, not of %d", other.shard.Count, s.shard.Count)
	case s.start.Input != other.start.Input:
		return "their inputs differ"
	case s.start.Kind != other.start.Kind || (s.start.Provider == demoProvider) != (other.start.Provider == demoProvider):
		return "their commands or providers differ"
	case len(changed) > 0:
		return fmt.Sprintf("they differ in %s", changed[0])
	default:
		return ""
	}
}

func readShard(path string) (finishedShard, error) {
	path = strings.TrimSuffix(path, partialSuffix)
	state, err := viewState(path)
	if err != nil {
		return finishedShard{}, err
	}
	defer state.close()
	last := state.history.Last()
	if last == nil {
		return finishedShard{}, fmt.Errorf("%s is not the output of a shard, or lacks its folder %s, which says which shard it is", path, stateDir(path))
	}
	var opening Opening
	if err := json.Unmarshal(last.Opening, &opening); err != nil {
		return finishedShard{}, err
	}
	name := fmt.Sprintf("%s (shard %d of %d)", path, opening.Shard.Index, opening.Shard.Count)
	found, exists, err := sink.Inspect(path, sink.Options{Kind: last.Kind})
	written := state.history.Outputs
	switch {
	case opening.Shard.Count == 0:
		err = fmt.Errorf("%s is the output of a whole job, not of a --shard", path)
	case !last.Finished() || last.Trial || len(written) == 0:
		err = fmt.Errorf("%s is unfinished; run it again, then merge", name)
	case err != nil:
	case !exists:
		err = fmt.Errorf("%s is missing; run it again, which sends nothing, then merge", name)
	case !sink.Stamp(written[len(written)-1].Stamp).Covers(found):
		err = fmt.Errorf("%s was edited since it was written; run it again with --overwrite, then merge", name)
	}
	return finishedShard{path, last.Start, opening.Shard}, err
}
