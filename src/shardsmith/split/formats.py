"""What a file's name says about how to read it."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.config.formats import FORMATS
from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url

if TYPE_CHECKING:
    from shardsmith.config.source import Source

ENDINGS = {ending: name for name, format in FORMATS.items() for ending in format.endings}
COMPRESSIONS = {".gz": "gzip", ".tgz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
ARCHIVES = {".tar": "tar", ".tgz": "tar", ".zip": "zip"}


def compression_of(path: str) -> str | None:
    return COMPRESSIONS.get(_ending(path))


def archive_of(path: str) -> str | None:
    return ARCHIVES.get(_ending(path)) or ARCHIVES.get(_inner_ending(path))


def around_archive(path: str) -> tuple[str, str | None]:
    """`a.zip/data/*.csv` is the archive `a.zip`, and the path `data/*.csv` inside it. Most paths have no inside."""
    parts = path.rstrip("/").split("/")
    for count in range(4 if is_url(path) else 1, len(parts)):  # a host or a bucket is no archive
        outer = "/".join(parts[:count])
        if archive_of(outer) and (is_url(path) or _means_a_file(Path(outer).expanduser())):
            return outer, "/".join(parts[count:])
    return path, None


def format_of(path: str) -> str | None:
    return ENDINGS.get(_inner_ending(path))


def refuse_idle_keys(source: Source, paths: Sequence[str]) -> None:
    """A key that none of the files can use is a sign that they will not be read as the user expects."""
    formats = {source.format} if source.format else set(map(format_of, paths))
    if None in formats or "hub" in formats:  # what is inside is not known yet
        return
    for key in {key for format in FORMATS.values() for key in format.keys}:
        takers = [name for name, format in FORMATS.items() if key in format.keys]
        if getattr(source, key) is not None and formats.isdisjoint(takers):
            raise UserError(
                f"The source {source.label} sets `{key}`, which is for {' and '.join(takers)}, but {paths[0]} is "
                f"read as {source.format or format_of(paths[0])}. Drop `{key}`, or set `format: {takers[0]}`."
            )


def _means_a_file(path: Path) -> bool:
    """A folder may be named like an archive."""
    return path.is_file() or any(Path(match).is_file() for match in glob.iglob(str(path), recursive=True))  # noqa: PTH207


def _inner_ending(path: str) -> str:
    return _ending(path.rpartition(".")[0] if compression_of(path) else path)


def _ending(path: str) -> str:
    return "." + path.rpartition(".")[2].lower()
