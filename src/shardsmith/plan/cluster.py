"""What a run on SLURM needs beyond the executor plugin."""

import math
import subprocess
import sys
from pathlib import Path

# With the few single jobs, a run of 2,000 chunks from 2,000 files makes fewer than 100 submissions.
SUBMISSIONS = {"files": 30, "chunks": 60}
# A failed submission is redone whole, and its command line names each of its jobs.
LARGEST_GROUP = 100
JOB_NAME_PREFIX = "shardsmith_"  # set in profiles/slurm


def group_size(group: str, outputs: list[Path]) -> int:
    """How many files or chunks go into one submission, given the outputs that the group's jobs make."""
    to_do = sum(not output.exists() for output in outputs)
    return min(max(1, math.ceil(to_do / SUBMISSIONS[group])), LARGEST_GROUP)


def cancel_orphans() -> None:
    """Cancel what a killed run in this folder left queued or running. Call it with the folder's lock held.

    Each of those jobs would delete its output as it starts, under the feet of this run.
    """
    queue = subprocess.run(["squeue", "--me", "--noheader", "--format=%i %j %Z"], capture_output=True, text=True)
    jobs = (line.split(" ", 2) for line in queue.stdout.splitlines())
    orphans = [job for job, name, folder in jobs if name.startswith(JOB_NAME_PREFIX) and Path(folder) == Path.cwd()]
    if orphans:
        print(f"shardsmith: cancelling {len(orphans)} submissions that a killed run left behind.", file=sys.stderr)
        subprocess.run(["scancel", *orphans])
