# Your site's settings.
default-resources:
  # slurm_account: my-account # by default, SLURM's choice for you
  # slurm_partition: my-partition # by default, the cluster's default partition
  disk_mb: 0
jobs: 100 # the most submissions queued or running at once
cores: 2 # the most CPUs that one submission asks for
# resources:
#   mem_mb: 64000 # the most memory that one submission asks for

# The rest suits most clusters. Memory and time come from the rules, and double with each retry.
executor: slurm
retries: 2
keep-going: true # one bad file should not idle the cluster for a weekend
latency-wait: 60 # a shared file system can be slow to show another node's files
__use_yte__: true # a value that starts with `?` is computed
__definitions__: ["from shardsmith.pipeline.slurm import status_command"]
slurm-status-command: ?status_command() # squeue, or sacct on a cluster that forgets finished jobs early
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
slurm-jobname-prefix: shardsmith
