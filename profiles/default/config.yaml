# Snakemake applies this to every run, over any --profile, so it must set no cores or resources.

# shardsmith itself finds what is stale. Snakemake sees only a receipt for each job.
rerun-triggers: mtime
drop-metadata: true

# Jobs write, then rename: a file that exists is whole, whatever was killed. The workflow takes a lock of its own,
# which the kernel releases.
ignore-incomplete: true
nolock: true

# The default solves an integer program before each job.
scheduler: greedy
