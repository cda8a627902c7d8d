#!/bin/sh
# One shard of an embedding job; submit.sh submits it. Not run on a cluster.
# The tasks inherit your variables: a key and BATCHLLM_MODEL, or BATCHLLM_BASE_URL
# for a server of your own.
#SBATCH --job-name=embed
#SBATCH --array=1-4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@120

# With exec, batchllm itself gets the signal, and collects the answers in flight.
# auto/4 refuses an array of another size, which would split the rows differently.
exec batchllm embed texts.jsonl -o 'vectors-{shard}.npy' --shard auto/4
