"""Share a source's files out among `split` jobs. This runs at every start, so it imports nothing heavy."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import xxhash

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.split.formats import compression_of, format_of
from shardsmith.split.listing import list_files

File = dict[str, Any]

READER_KEYS = {
    "escape",
    "separator",
    "records",
    "format",
    "header",
    "delimiter",
    "quote",
    "encoding",
    "document",
    "config",
    "split",
    "revision",
}
COMPRESSION_RATIO = 4  # usual for text
UNKNOWN_BYTES = 10 * 10**9  # a Hub data set's size is not known before it is read


def plan_splits(
    source: Source, chunk_bytes: int, group_by: int | str | None, exclude: Sequence[Path]
) -> list[dict[str, Any]]:
    """The settings of each job: all that determines its result, and nothing else."""
    shared = {
        "reader": {"columns": source.columns, "group_by": group_by, **source.model_dump(include=READER_KEYS)},
        "join": source.join,
        "bad_rows": source.bad_rows,
        "chunk_bytes": chunk_bytes,
    }
    if source.needs_network:
        return [{**shared, "hub": source.path, "files": [], "bytes": UNKNOWN_BYTES}]
    files = list_files(source, exclude)
    _refuse_table_as_text(source, files)
    sizes = {file["path"]: _text_bytes(file, source.format) for file in files}
    if source.format == "hub":
        return [{**shared, "hub": str(Path(source.path).expanduser()), "files": files, "bytes": sum(sizes.values())}]

    small = [file for file in files if sizes[file["path"]] < chunk_bytes / 2]
    large = [[file] for file in files if sizes[file["path"]] >= chunk_bytes / 2]
    batches = sorted([*large, *_batches(small, sizes, chunk_bytes)], key=lambda batch: batch[0]["path"])
    return [{**shared, "files": batch, "bytes": sum(sizes[file["path"]] for file in batch)} for batch in batches]


def memory_mb(task: dict[str, Any]) -> int:
    """An upper estimate for records of up to 50 MB. One-letter rows cost the most for each byte of their file."""
    return 200 + min(80 * task["bytes"], 500 * 10**6 + 7 * task["chunk_bytes"]) // 10**6


def _refuse_table_as_text(source: Source, files: list[File]) -> None:
    """Spreadsheets save tables as .txt. Read as plain text, the header and every other column would be trained on."""
    means_table = source.column != "text" or source.delimiter or source.header is not None
    if means_table and source.format is None and all(format_of(file["path"]) == "text" for file in files):
        raise UserError(
            f"{files[0]['path']} is plain text by its name, but the source sets `column`, `delimiter` or `header`. "
            "Set `format: csv` if it is a table, or `format: text` if it is not."
        )


def _text_bytes(file: File, format: str | None) -> int:
    packed = compression_of(file["path"]) or (format or format_of(file["path"])) == "parquet"
    return file["size"] * (COMPRESSION_RATIO if packed else 1)


def _batches(files: list[File], sizes: dict[str, int], limit: int, depth: int = 0) -> Iterator[list[File]]:
    """Halve by a hash of the path until each batch fits in a chunk, so that a new file disturbs only its own batch."""
    if sum(sizes[file["path"]] for file in files) <= limit:
        if files:
            yield files
        return
    halves: tuple[list[File], list[File]] = ([], [])
    for file in files:
        halves[xxhash.xxh3_64_intdigest(os.fsencode(file["path"]), depth) & 1].append(file)
    for half in halves:
        yield from _batches(half, sizes, limit, depth + 1)
