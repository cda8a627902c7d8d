package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/batchllm/batchllm/io/sink"
	"github.com/batchllm/batchllm/runner"
)

const (
	shardMark          = "{shard}"
	shardCountVariable = "BATCHLLM_SHARD_COUNT"
)

// shardOf reads K/N, auto or auto/N.
func shardOf(text string, getenv func(string) string) (shard runner.Shard, err error) {
	index, total, hasTotal := strings.Cut(text, "/")
	if hasTotal {
		if shard.Count, err = count(total); err != nil {
			return shard, errNotShard
		}
	}
	if index == "auto" {
		shard, err = scheduledShard(shard.Count, getenv)
	} else if shard.Index, err = countOrZero(index); err != nil || !hasTotal {
		err = errNotShard
	}
	if err == nil && (shard.Index < 1 || shard.Index > shard.Count) {
		err = fmt.Errorf("there is no shard %d of %d: they count from 1", shard.Index, shard.Count)
	}
	return shard, err
}

var errNotShard = errors.New("use K/N, such as 1/4, or auto or auto/N")

// scheduledShard asks the scheduler which shard this is. The total is 0 if it was not typed.
func scheduledShard(total int, getenv func(string) string) (runner.Shard, error) {
	env := integers{getenv: getenv}
	total = cmp.Or(total, env.get(shardCountVariable, 0))
	switch {
	case getenv("SLURM_ARRAY_TASK_ID") != "":
		return slurmShard(total, &env)
	case getenv("JOB_COMPLETION_INDEX") == "":
		return runner.Shard{}, errors.New("neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX is set; outside a Slurm array or a Kubernetes Indexed Job, use --shard K/N")
	case total == 0 && env.err == nil:
		return runner.Shard{}, fmt.Errorf("the number of completions is unknown, since Kubernetes does not pass it on: use --shard auto/N, or set %s", shardCountVariable)
	}
	index := env.get("JOB_COMPLETION_INDEX", 0)
	return runner.Shard{Index: index + 1, Count: total}, env.err
}

func slurmShard(total int, env *integers) (runner.Shard, error) {
	id, first := env.get("SLURM_ARRAY_TASK_ID", 0), env.get("SLURM_ARRAY_TASK_MIN", 0)
	step := max(1, env.get("SLURM_ARRAY_TASK_STEP", 1))
	tasks := env.get("SLURM_ARRAY_TASK_COUNT", 0)
	last := env.get("SLURM_ARRAY_TASK_MAX", first+(tasks-1)*step)
	evenTasks := (last-first)/step + 1
	tasks = cmp.Or(tasks, evenTasks)
	switch {
	case env.err != nil:
		return runner.Shard{}, env.err
	case tasks < 1:
		return runner.Shard{}, errors.New("SLURM_ARRAY_TASK_COUNT is not set; use --shard K/N")
	case tasks != evenTasks || (id-first)%step != 0:
		return runner.Shard{}, errors.New("the array's task ids are not evenly spaced; submit a range such as --array=1-8, or use --shard K/N")
	case total != 0 && total != tasks:
		return runner.Shard{}, fmt.Errorf("the job has %d shards, but the array has %d tasks; submit the whole array again, since a finished shard sends nothing", total, tasks)
	}
	return runner.Shard{Index: (id-first)/step + 1, Count: tasks}, nil
}

// integers reads variables that hold whole numbers, and keeps the first fault.
type integers struct {
	getenv func(string) string
	err    error
}

func (e *integers) get(variable string, unset int) int {
	text := e.getenv(variable)
	if text == "" {
		return unset
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < 0 {
		e.err = cmp.Or(e.err, fmt.Errorf("%s is %q, not a whole number", variable, text))
		return unset
	}
	return value
}

// warnOfUnmergeableShards speaks before the shards have run, where merge could only after.
func (in *invocation) warnOfUnmergeableShards() {
	format, _ := sink.Format(in.job.Output.Path, in.job.Output.Format, in.job.Kind) // the runner reports a bad one
	if in.job.Select.Shard.Count > 1 && (format == sink.CSV || format == sink.OpenAI) {
		in.note(runner.Warning, "shard", "batchllm merge joins only JSONL and .npy shards, and this one is written as "+format+".")
	}
}

// shardPath names a shard's own output, and so its own state.
func shardPath(path string, shard runner.Shard, scheduled bool) (string, error) {
	switch marked := strings.Contains(path, shardMark); {
	case marked && shard.Count == 0:
		return "", errors.New("-o holds {shard}, but there is no --shard")
	case !marked && scheduled:
		return "", errors.New("with --shard auto, -o must hold {shard}, as in -o 'out-{shard}.jsonl', so that shards never share a file")
	}
	return strings.ReplaceAll(path, shardMark, strconv.Itoa(shard.Index)), nil
}
