"""Clear away the submissions that a killed run left on SLURM."""

import subprocess
import sys
from pathlib import Path

JOB_NAME_PREFIX = "shardsmith_"  # set in profiles/slurm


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
