"""A chunk on disk: its documents as an Arrow file, and their hashes beside it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.cache import Cache
from shardsmith.files import writing
from shardsmith.fingerprints import name_of_bytes
from shardsmith.split.documents import Documents


def read_text(path: Path) -> pa.ChunkedArray:
    """The chunk's documents as `large_string`, memory-mapped."""
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all().column("text")


def read_hashes(path: Path) -> np.ndarray:
    """A row of two uint64 for each document."""
    return np.load(path)


def write_chunk(cache: Cache, chunk: Documents) -> dict[str, Any]:
    """Store what the cache lacks of the chunk, and return its entry for the manifest."""
    name = write_array(cache.hashes, chunk.hashes)
    if not cache.text(name).exists():
        # One array, so that the file does not depend on the blocks in which its documents were read.
        batch = pa.RecordBatch.from_arrays([pa.concat_arrays(chunk.texts.chunks)], ["text"])
        with writing(cache.text(name)) as scratch, pa.ipc.new_file(str(scratch), batch.schema) as writer:
            writer.write_batch(batch)
    groups = None if chunk.groups is None else write_array(cache.hashes, chunk.groups)
    return {"name": name, "documents": len(chunk), "bytes": int(chunk.lengths.sum()), "groups": groups}


def files_of(cache: Cache, chunk: dict[str, Any]) -> list[Path]:
    hashes = [cache.hashes(name) for name in (chunk["name"], chunk["groups"]) if name]
    return [cache.text(chunk["name"]), *hashes]


def write_array(path_of: Callable[[str], Path], array: np.ndarray) -> str:
    """Store a chunk's hashes or labels under the name of their content, and return that name."""
    name = name_of_bytes(array.data)
    if not path_of(name).exists():
        with writing(path_of(name)) as scratch, scratch.open("wb") as file:
            np.save(file, array)
    return name
