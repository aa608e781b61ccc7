"""Write-then-rename, so that a killed job never leaves half a file under a real name."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
        if not (scratch.is_dir() and path.is_dir()):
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


def write_text(path: Path, text: str) -> None:
    with writing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
