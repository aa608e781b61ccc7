# Snakemake applies this to every run, over any --profile, so it must set no cores or resources.

# A file's name says what it holds, so a file that exists is current.
rerun-triggers: mtime
drop-metadata: true

# Jobs write, then rename: an output that exists is whole, whatever was killed. The workflow takes a lock of its own,
# which the kernel releases.
ignore-incomplete: true
keep-incomplete: true
nolock: true

# The default solves an integer program before each job.
scheduler: greedy
# Each round weighs every job that is ready, which would slow a run of thousands of chunks.
scheduler-subsample: 128
