"""A chunk's bare ids on disk: an Arrow file with a row for each document."""

import json
from pathlib import Path

import pyarrow as pa

from shardsmith.core.ragged import Ragged
from shardsmith.store.files import writing
from shardsmith.store.memory_map import map_file


def write_ids(path: Path, ids: Ragged, engines: dict[str, int]) -> None:
    """`engines` counts the documents by the engine that tokenized them."""
    batch = pa.record_batch([ids.to_arrow(large=True)], names=["ids"], metadata={"engines": json.dumps(engines)})
    with writing(path) as scratch, pa.OSFile(str(scratch), "wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)


def read_ids(path: Path) -> tuple[Ragged, dict[str, int]]:
    """The ids, memory-mapped, and the documents by engine."""
    reader = pa.ipc.open_file(map_file(path))
    return Ragged.from_arrow(reader.get_batch(0).column("ids")), json.loads(reader.schema.metadata[b"engines"])
