"""The `split` job: read some files of one source, and store their documents as chunks."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from shardsmith.core.errors import UserError
from shardsmith.split.ahead import ahead
from shardsmith.split.chunking import cut_chunks
from shardsmith.split.documents import Documents
from shardsmith.split.readers import input_files, read_records
from shardsmith.split.readers.input_file import Batch
from shardsmith.split.stamps import stamp
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import files_of, write_chunk
from shardsmith.store.files import write_json, writing

BUNDLE_BYTES = 8 * 2**20


def run(cache: Cache, threads: int, key: str) -> None:
    task = cache.settings(key)
    tally: Counter[str] = Counter()
    with tempfile.TemporaryFile(dir=cache.root) as bad_rows:
        _require_unchanged(task)
        try:
            # A loop's variable would keep each chunk in memory while the next is read.
            chunks = list(map(partial(write_chunk, cache), _chunks(_read(task, tally, bad_rows), task, threads)))
        finally:  # a file that is being written also looks cut short, and this is the better message
            _require_unchanged(task)
        files = list(dict.fromkeys(path for chunk in chunks for path in files_of(cache, chunk)))
        if tally["bad_row"]:
            bad_rows.seek(0)
            with writing(cache.bad_rows(key)) as scratch, scratch.open("wb") as file:
                shutil.copyfileobj(bad_rows, file)
            files.append(cache.bad_rows(key))

    dropped = {"empty": tally["parsed"] - sum(chunk["documents"] for chunk in chunks), "bad_row": tally["bad_row"]}
    manifest = {
        "chunks": chunks,
        "read": tally["parsed"] + tally["bad_row"],
        "dropped": {reason: count for reason, count in dropped.items() if count},
        "empty_files": tally["empty_files"],
        "files": cache.relative(*files),
    }
    write_json(cache.manifest("split", key), manifest)


def _chunks(batches: Iterator[Batch], task: dict[str, Any], threads: int) -> Iterator[Documents]:
    """A second thread parses while the first hashes and writes; a third takes over the hashing."""
    if threads > 1:
        batches = chain.from_iterable(ahead(_bundles(batches), 3))
    grouped = task["reader"]["group_by"] is not None
    documents = (Documents.from_records(batch, task["join"], grouped) for batch in batches)
    chunks = cut_chunks(documents, task["chunk_bytes"])
    return ahead(chunks, 1) if threads > 2 else chunks


def _bundles(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    """Batches differ widely in size, and what is read ahead must be bounded in bytes."""
    bundle, size = [], 0
    for batch in batches:
        bundle.append(batch)
        size += sum(column.get_total_buffer_size() for column in batch)
        if size >= BUNDLE_BYTES:
            yield bundle
            bundle, size = [], 0
    yield bundle


def _read(task: dict[str, Any], tally: Counter[str], bad_rows: IO[bytes]) -> Iterator[Batch]:
    def skip(path: str, line: int, cause: str) -> None:
        tally["bad_row"] += 1
        bad_rows.write(json.dumps({"file": path, "line": line, "cause": cause}).encode() + b"\n")

    for file in input_files(task, skip):
        before = tally.total()
        for batch in read_records(file):
            tally["parsed"] += len(batch[0])
            yield batch
        if tally.total() == before:
            tally["empty_files"] += 1


def _require_unchanged(task: dict[str, Any]) -> None:
    for file in task["files"]:
        path = Path(file["path"])
        if not path.exists() or stamp(file["path"], path.stat()) != file:
            raise UserError(f"{path} changed during the run. Run again once nothing is writing to it.")
