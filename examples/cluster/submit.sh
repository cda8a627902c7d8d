#!/bin/sh
# Embed texts.jsonl in a Slurm array, and merge the shards once all have finished.
# Not run on a cluster. Run it from a folder that every node can reach.
# After a failure, run it again: a finished shard sends nothing.
# A bad row fails its shard, and so holds the merge back, unless --max-errors allows it.
set -eu
array=$(sbatch --parsable "$(dirname "$0")/embed.sbatch")
sbatch --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes --job-name=merge \
  --wrap='batchllm merge vectors-*.npy -o vectors.npy'
