"""What SLURM must be asked before a run: its limits, and whether a killed run has left submissions behind."""

import re
import shutil
import subprocess
from pathlib import Path

from shardsmith.core.errors import UserError

# A site may limit time in ways that cannot be asked for, and few allow less than a day. A job that runs out of time has
# committed its tasks, so its next try goes on from there.
MOST_MINUTES = 24 * 60
# The executor checks less and less often while nothing ends, up to this many seconds apart, and then takes a moment.
LONGEST_STATUS_GAP = 180 + 20
JOB_NAMES_FILE = Path(".snakemake/shardsmith-slurm-names")


def _ask(*command: str) -> str | None:
    """What the command prints, or None if it is missing or fails."""
    if not shutil.which(command[0]):
        return None
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else done.stdout


def most_minutes(partition: str | None) -> int:
    """SLURM leaves a job that asks for more than its partition's limit in the queue for ever."""
    limits = [MOST_MINUTES]
    for line in (_ask("sinfo", "--noheader", "--format=%P %l") or "").splitlines():
        name, limit = line.split()
        is_ours = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
        if is_ours and (time := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)):
            days, hours, minutes = (int(part or 0) for part in time.groups())
            limits.append(max(1, (days * 24 + hours) * 60 + minutes))
    return min(limits)


def status_command() -> str:
    """`squeue` needs no accounting database, but it forgets a job `MinJobAge` seconds after its end.

    If that can fall between two checks, the run would wait for the job for ever.
    """
    age = re.search(r"^MinJobAge\s*=\s*(\d+)", _ask("scontrol", "show", "config") or "", re.MULTILINE)
    forgets_early = age is not None and 0 < int(age[1]) < LONGEST_STATUS_GAP
    return "sacct" if forgets_early and _ask("sacct", "--noheader", "--allocations") is not None else "squeue"


def require_status_command(command: str | None) -> None:
    if command == "squeue" and status_command() == "sacct":
        raise UserError(
            "this cluster forgets finished jobs too soon (MinJobAge) for `squeue` to see them all end: "
            "set `slurm-status-command: sacct` in the profile"
        )


def record_job_name(name: str) -> None:
    """The executor gives all of a run's submissions one name, which holds a random part."""
    with JOB_NAMES_FILE.open("a") as file:
        file.write(f"{name}\n")


def cancel_orphans() -> int:
    """Cancel what earlier runs in this folder left queued or running, and count it. Hold the folder's lock."""
    names = JOB_NAMES_FILE.read_text().split() if JOB_NAMES_FILE.exists() else []
    orphans = []
    if names:
        queue = _must("squeue", "--me", "--noheader", "--format=%i %Z", f"--name={','.join(names)}")
        # A copy of a project has a copy of the names, and the original's run may be going on.
        jobs = (line.split(" ", 1) for line in queue.splitlines())
        orphans = [job for job, folder in jobs if Path(folder).resolve() == Path.cwd()]
    if orphans:
        _must("scancel", *orphans)
    JOB_NAMES_FILE.unlink(missing_ok=True)
    return len(orphans)


def _must(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(
            f"an earlier run may have left submissions behind, and `{command[0]}` failed ({done.stderr.strip()}). "
            f"Run again when SLURM answers, or cancel the jobs named in {JOB_NAMES_FILE} and delete that file"
        )
    return done.stdout
