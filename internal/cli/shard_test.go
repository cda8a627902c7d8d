package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestShardOf(t *testing.T) {
	slurm := func(settings string) string { return strings.ReplaceAll(" "+settings, " ", " SLURM_ARRAY_TASK_") }
	tests := []struct{ text, env, want string }{
		{"2/4", "", "2/4"},
		{"0/4", "", "count from 1"},
		{"5/4", "", "no shard 5 of 4"},
		{"2", "", "use K/N"},
		{"1/0", "", "use K/N"},
		{"auto", "", "neither"},
		{"auto", slurm("ID=0 MIN=0 MAX=3 STEP=1 COUNT=4"), "1/4"},
		{"auto", slurm("ID=4 MIN=1 MAX=4 STEP=1 COUNT=4"), "4/4"},
		{"auto", slurm("ID=15 MIN=10 MAX=20 STEP=5 COUNT=3"), "2/3"},
		{"auto", slurm("ID=2 MIN=1 COUNT=3"), "2/3"},
		{"auto", slurm("ID=2 MIN=0 MAX=2"), "3/3"},
		{"auto", slurm("ID=2"), "COUNT is not set"},
		{"auto", slurm("ID=7 MIN=1 MAX=7 STEP=1 COUNT=3"), "not evenly spaced"},
		{"auto", slurm("ID=x COUNT=3"), "not a whole number"},
		{"auto/4", slurm("ID=3 MIN=3 MAX=3 STEP=1 COUNT=1"), "whole array"},
		{"auto/4", "JOB_COMPLETION_INDEX=0", "1/4"},
		{"auto", "JOB_COMPLETION_INDEX=3 BATCHLLM_SHARD_COUNT=4", "4/4"},
		{"auto", "JOB_COMPLETION_INDEX=3", "auto/N"},
		{"auto/3", "JOB_COMPLETION_INDEX=3", "no shard 4 of 3"},
	}
	for _, tt := range tests {
		shard, err := shardOf(tt.text, variables(tt.env))
		got := fmt.Sprintf("%d/%d", shard.Index, shard.Count)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("--shard %s with %q: got %q, want %q", tt.text, tt.env, got, tt.want)
		}
	}
}
