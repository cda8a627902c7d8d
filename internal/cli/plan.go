package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/batchllm/batchllm/internal/plan"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/sink"
	"github.com/batchllm/batchllm/runner"
)

func (in *invocation) plan(ctx context.Context, args []string) error {
	in.dryRun = true
	if len(args) > 0 {
		input, err := in.command.only(args, "INPUT")
		if err != nil {
			return err
		}
		if err := in.setFiles(input); err != nil {
			return err
		}
	}
	if err := in.guessKind(); err != nil {
		return err
	}
	if len(args) > 0 {
		return in.planJob(ctx)
	}
	return in.calculate()
}

// guessKind tells a plan for embed from one for run: by a flag that only one of them has, else by names.
func (in *invocation) guessKind() error {
	var chat, embed *option
	for _, flag := range in.typed {
		switch flag.scope {
		case inChat:
			chat = flag.option
		case inEmbedding:
			embed = flag.option
		}
	}
	if chat != nil && embed != nil {
		return fmt.Errorf("%s is a flag of run and %s of embed; a plan is for one of them", chat, embed)
	}
	if embed != nil || chat == nil && in.namesSuggestEmbedding() {
		in.job.Kind, in.where.api = record.Embed, ""
	}
	return nil
}

func (in *invocation) namesSuggestEmbedding() bool {
	model := strings.ToLower(in.model())
	return strings.Contains(model, "embed") || strings.HasPrefix(model, "voyage") ||
		strings.HasSuffix(in.output, ".npy") || in.job.Output.Format == "npy"
}

func (in *invocation) calculate() error {
	if in.shard != "" || in.output != "" {
		return errors.New("-o and --shard describe a real job: name its INPUT too")
	}
	if err := in.completeJob(); err != nil {
		return err
	}
	calculated, err := plan.Calculate(in.job, in.planning)
	if err != nil {
		return err
	}
	return in.writePlan(calculated)
}

func (in *invocation) planJob(ctx context.Context) error {
	if err := in.completeJob(); err != nil {
		return err
	}
	if in.output != "" {
		if _, err := sink.Format(in.output, in.job.Output.Format, in.job.Kind); err != nil {
			return err
		}
	}
	var planned *plan.Plan
	err := in.untilSignal(ctx, func(ctx context.Context, job runner.Job) (summary runner.Summary, err error) {
		planned, err = plan.ForJob(ctx, job, in.planning)
		return summary, err
	})
	if err != nil {
		return err
	}
	return in.writePlan(planned)
}

func (in *invocation) writePlan(p *plan.Plan) error {
	if in.json {
		return p.WriteJSON(in.stdout)
	}
	return p.WriteText(in.stdout)
}
