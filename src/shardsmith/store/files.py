"""Write-then-rename, so that a killed job never leaves half a file under a real name."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

PARTIAL_SUFFIX = ".shardsmith-partial"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or a folder; it takes the name `path` if the block succeeds.

    A file replaces the one before it. A folder must be named after its content: one that is there already stays.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A random name, because a killed run's orphan may be writing the same file from another node.
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if scratch.is_symlink() or not (scratch.is_dir() and path.is_dir()):
            scratch.replace(path)
    finally:
        remove(scratch)


def is_partial(path: Path) -> bool:
    return path.name.endswith(PARTIAL_SUFFIX)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def files_under(folder: Path) -> list[str]:
    """The paths of the files in and below the folder, relative to it and in order."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def sync(path: Path) -> None:
    """Wait until the file's bytes, or the folder's entries, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def start_syncing(file: BinaryIO) -> None:
    """Have the disk start on a file that will be published, so that little is left for `sync` to wait for."""
    file.flush()
    if hasattr(os, "posix_fadvise"):
        # On pages that are not yet written, this advice starts the writing and keeps them in memory.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_text(path: Path, text: str) -> None:
    with writing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
