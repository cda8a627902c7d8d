package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// run is both `run` and `embed`.
func (in *invocation) run(ctx context.Context, args []string) error {
	if in.command.scope == inEmbed {
		in.job.Kind = record.Embed
	}
	input, err := in.command.only(args, "INPUT")
	if err != nil {
		return err
	}
	if in.output == "" && !in.dryRun {
		return errors.New("-o is missing: name a file for the results, as in -o out.jsonl, or use -o - for standard output")
	}
	if err := in.setFiles(input); err != nil {
		return err
	}
	in.warnOfUnmergeableShards()
	if in.dryRun {
		return in.planJob(ctx)
	}
	if err := in.completeJob(); err != nil {
		return err
	}
	return in.supervise(ctx, runner.Run)
}

func (in *invocation) setFiles(input string) (err error) {
	if input == stdio {
		in.job.Input.Reader = in.stdin
	} else {
		in.job.Input.Path = input
	}
	if in.shard != "" {
		if in.job.Select.Shard, err = shardOf(in.shard, in.getenv); err != nil {
			return fmt.Errorf("--shard %s: %w", in.shard, err)
		}
	}
	if in.output == "" || in.output == stdio {
		if in.job.Output.Writer = in.stdout; columnsOf(in.stdout) != nil {
			in.job.Output.Writer = screen{in.stdout}
		}
		return nil
	}
	in.job.Output.Path, err = shardPath(in.output, in.job.Select.Shard, strings.HasPrefix(in.shard, "auto"))
	return err
}

// completeJob does what needs the job's kind and files to be known.
func (in *invocation) completeJob() error {
	if err := in.checkPrice(); err != nil {
		return err
	}
	return in.chooseEndpoints()
}

// checkPrice keeps a lone price from making answers look free.
func (in *invocation) checkPrice() error {
	if in.onePrice && in.job.Kind == record.Chat {
		return errors.New("--price needs the prices of both input and output: --price IN,OUT")
	}
	return nil
}
