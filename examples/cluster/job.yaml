# Four shards of one job, as a Kubernetes Indexed Job. Not run on a cluster.
# The image is one that you build around the batchllm binary and CA certificates.
# The volume holds prompts.jsonl, and must be ReadWriteMany with working file locks.
# When the Job is complete: batchllm merge out-*.jsonl -o out.jsonl
apiVersion: batch/v1
kind: Job
metadata:
  name: batchllm
spec:
  completionMode: Indexed
  completions: 4 # the same number as in --shard auto/4
  parallelism: 4
  backoffLimitPerIndex: 10
  podFailurePolicy:
    rules:
      # Another try will not cure bad rows (1) or a fault in the job (2).
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      containers:
        - name: batchllm
          image: example.com/batchllm:latest
          workingDir: /data
          command: ["batchllm", "run", "prompts.jsonl", "-o", "out-{shard}.jsonl", "--shard", "auto/4", "--model", "gpt-5-mini"]
          envFrom:
            - secretRef: {name: openai} # holds OPENAI_API_KEY
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: batchllm}
