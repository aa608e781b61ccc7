"""Locks that the kernel releases when their holder dies, so that none is ever left to clear."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from shardsmith.core.errors import UserError


def lock(path: Path, busy: str | None = None) -> BinaryIO:
    """Hold the lock until the returned file is closed. If it is taken, wait, or stop with the message `busy`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            raise UserError(busy) from None
        raise UserError(
            f"the file system of {path.parent.absolute()} refuses file locks (flock: {error.strerror}), which keep two "
            "runs from spoiling each other's files. Put the project folder and `cache` on one that has them; Lustre "
            "does when it is mounted with `flock` or `localflock`"
        ) from None
    return file
