package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
	"github.com/batchllm/batchllm/runner/provider"
)

// The commands in this file work on a job's state, and need no input.

func (in *invocation) status(_ context.Context, args []string) error {
	out, status, err := in.inspect(args)
	if err != nil {
		return err
	}
	if in.json {
		return progress.WriteJSON(in.stdout, progress.StandingOf(status))
	}
	return progress.StandingOf(status).WriteText(in.stdout, out)
}

func (in *invocation) inspect(args []string) (out string, status runner.Status, err error) {
	if err = in.takeOut(args); err == nil {
		status, err = runner.Inspect(in.job.Output.Path)
	}
	return in.job.Output.Path, status, err
}

func (in *invocation) takeOut(args []string) error {
	path, err := in.command.only(args, "OUT")
	in.job.Output.Path = outputOf(path)
	return err
}

func (in *invocation) prune(_ context.Context, args []string) error {
	if err := in.takeOut(args); err != nil {
		return err
	}
	pruned, err := runner.Prune(in.job.Output.Path)
	if err != nil {
		return err
	}
	if in.json {
		return progress.WriteJSON(in.stdout, pruned)
	}
	in.say(fmt.Sprintf("Dropped %s and kept %s. The state was %s bytes, and is %s.",
		human.Plural(pruned.Dropped, "answer"), human.Count(pruned.Kept), human.Count(pruned.BytesBefore), human.Count(pruned.BytesAfter)))
	return nil
}

func (in *invocation) merge(ctx context.Context, shards []string) error {
	switch {
	case len(shards) == 0:
		return errors.New("SHARD is missing: batchllm merge out-*.jsonl -o all.jsonl")
	case slices.Contains(shards, stdio):
		return errors.New("a shard cannot come from standard input: merge checks the state beside each file")
	case in.output == "" || in.output == stdio:
		return errors.New("-o must name a file for the merged results, as in -o all.jsonl")
	}
	in.job.Output.Path = in.output
	return in.supervise(ctx, func(ctx context.Context, job runner.Job) (runner.Summary, error) {
		return runner.Merge(ctx, shardsAmong(shards), job.Output)
	})
}

func (in *invocation) cancel(ctx context.Context, args []string) error {
	if err := in.takeOut(args); err != nil {
		return err
	}
	stored, err := runner.Recall(in.job.Output.Path)
	if err != nil {
		return err
	}
	if len(stored) == 0 {
		in.note(runner.Info, "batch", in.job.Output.Path+" has no open batches.")
		in.startDisplay()
		return nil
	}
	if in.job.Endpoints, err = in.recalledEndpoints(stored); err != nil {
		return err
	}
	return in.supervise(ctx, runner.Cancel)
}

// recalledEndpoints gives keys to the endpoints that the state names, by the rules of a run.
func (in *invocation) recalledEndpoints(stored []runner.Endpoint) ([]runner.Endpoint, error) {
	var destinations []destination
	for _, endpoint := range stored {
		s, ok := provider.Lookup(endpoint.Provider)
		if !ok {
			return nil, fmt.Errorf("the batches are with %q, which this version of batchllm does not know", endpoint.Provider)
		}
		d, err := in.recalled(s, endpoint.BaseURL)
		if err != nil {
			return nil, err
		}
		destinations = append(destinations, d)
	}
	endpoints, err := in.endpointsAt(destinations)
	for i := range endpoints {
		endpoints[i].API = stored[i].API
	}
	return endpoints, err
}

// recalled matches a stored address to one that the user gives now, which may have the
// password or query that the state leaves out. Any other gets no provider's key.
func (in *invocation) recalled(s spec, address string) (destination, error) {
	given := slices.IndexFunc(in.where.urls, func(url string) bool { return sameOrigin(url, address) })
	switch variable := in.secret(s.URLVariable); {
	case s.Name == demo:
		return destination{spec: s}, nil
	case given >= 0:
		return destination{spec: s, url: in.where.urls[given]}, nil
	case len(in.where.urls) > 0:
		// The key and headers that came with that address are not for this one.
		return destination{}, fmt.Errorf("the batches are at %s, and %s names another host", address, in.sources["base-url"])
	case sameOrigin(address, variable):
		return destination{spec: s, url: variable, home: true}, nil
	default:
		return destination{spec: s, url: address, home: sameOrigin(cmp.Or(address, s.BaseURL), s.BaseURL)}, nil
	}
}

// say tells of a small command's success.
func (in *invocation) say(message string) {
	if !in.quiet {
		fmt.Fprintln(in.stderr, human.Clean(message))
	}
}
