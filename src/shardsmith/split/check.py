"""A quick look at a task's files before any job runs, so that a wrong column or dialect costs no wait."""

from contextlib import closing
from itertools import islice
from typing import Any

from shardsmith.split.readers import input_files, read_records

FILES_CHECKED = 10


def check_task(task: dict[str, Any]) -> None:
    """Read the first block of the first few files, exactly as the job will."""
    for file in islice(input_files(task, skip=lambda path, line, cause: None), FILES_CHECKED):
        with closing(read_records(file)) as batches:
            next(batches, None)
