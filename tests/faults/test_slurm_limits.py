"""What is asked of SLURM before a run, with stand-ins for its commands."""

import os

import pytest

from shardsmith.core.errors import UserError
from shardsmith.pipeline import slurm


@pytest.fixture
def answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def make(command, text, status=0):
        (tmp_path / f"{command}.txt").write_text(text)
        (tmp_path / command).write_text(f'#!/bin/sh\ncat "$0.txt"\ncat "$0.txt" >&2\nexit {status}\n')
        (tmp_path / command).chmod(0o755)

    return make


@pytest.mark.parametrize(
    ("partition", "minutes"), [(None, 270), ("short", 30), ("long", 24 * 60), ("open", 24 * 60), ("long,short", 30)]
)
def test_time_is_capped_by_the_partition_and_at_a_day(answer, partition, minutes):
    answer("sinfo", "main* 4:30:00\nshort 30:00\nlong 7-00:00:00\nopen infinite\n")
    assert slurm.most_minutes(partition) == minutes


@pytest.mark.parametrize(
    ("age", "accounting", "command"), [(300, 0, "squeue"), (0, 0, "squeue"), (60, 0, "sacct"), (60, 1, "squeue")]
)
def test_sacct_is_used_where_squeue_would_miss_a_jobs_end(answer, age, accounting, command):
    answer("scontrol", f"MaxJobCount             = 10000\nMinJobAge               = {age} sec\n")
    answer("sacct", "", status=accounting)
    assert slurm.status_command() == command
    if command == "sacct":
        with pytest.raises(UserError, match="slurm-status-command: sacct"):
            slurm.require_status_command("squeue")


@pytest.mark.parametrize("failing", ["squeue", "scancel"])
def test_a_failure_to_cancel_stops_the_run_and_is_tried_again(answer, tmp_path, failing):
    slurm.JOB_NAMES_FILE.parent.mkdir()
    slurm.record_job_name("shardsmith_earlier")
    for command in ("squeue", "scancel"):
        answer(command, f"7 {tmp_path}\n8 /a/copy\n", status=int(command == failing))
    with pytest.raises(UserError, match=f"`{failing}` failed"):
        slurm.cancel_orphans()
    answer(failing, f"7 {tmp_path}\n8 /a/copy\n")
    assert (slurm.cancel_orphans(), slurm.cancel_orphans()) == (1, 0)
