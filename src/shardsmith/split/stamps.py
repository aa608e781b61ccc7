"""How a change to an input file is noticed without reading it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url


class Stamp(TypedDict):
    path: str
    size: int
    mtime: int
    ctime: int
    target: str | None  # where links lead, if the path goes through any: two files can share all of the above
    tag: NotRequired[str]  # of an object, in place of the times: its ETag, or the like
    has_ranges: NotRequired[bool]  # false if a web server gives only the whole file


def stamp(path: str, status: os.stat_result, real: str) -> Stamp:
    # Relative, so that moving the whole project reads nothing again.
    target = None if real == os.path.abspath(path) else os.path.relpath(real)  # noqa: PTH100
    return Stamp(path=path, size=status.st_size, mtime=status.st_mtime_ns, ctime=status.st_ctime_ns, target=target)


def require_unchanged(files: Sequence[Stamp]) -> None:
    """Objects are checked as they are read."""
    for file in files:
        if is_url(file["path"]):
            continue
        path = Path(file["path"])
        if not path.exists() or stamp(file["path"], path.stat(), os.path.realpath(path)) != file:
            raise UserError(f"{path} changed during the run. Run again once nothing is writing to it.")
