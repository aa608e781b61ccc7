"""Check one shard, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from shardsmith.core.counts import Counts, add_up
from shardsmith.core.fingerprints import checksum
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.store.meta import ShardFacts
from shardsmith.verify.structure import Structure


def check_bytes(path: Path, stated: ShardFacts) -> None:
    """Like `check_rows`, raises `ValueError` with the first thing that is wrong."""
    if (size := path.stat().st_size) != stated["bytes"]:
        raise ValueError(f"has {size:,} bytes, not {stated['bytes']:,}, so its checksum cannot match")
    if checksum(path) != stated["checksum"]:
        raise ValueError("does not match its checksum")


def check_rows(path: Path, stated: ShardFacts, structure: Structure) -> Counts:
    """Returns what the rows add to the counts of their source."""
    size = {"rows": 0, "tokens": 0}
    tally: Counts = {}
    for rows in _read_untrusted(path, structure.schema):
        unpadded = structure.check(rows, first_row=size["rows"])
        real = len(unpadded["input_ids"].values)
        size = add_up([size, {"rows": len(rows["input_ids"]), "tokens": real}])
        padding = {"tokens": {"padding": len(rows["input_ids"].values) - real}}
        tally = add_up([tally, padding, structure.builder.tally(unpadded)])
    for name, expected in (("rows", stated["rows"]), ("tokens", stated["tokens"])):
        if size[name] != expected:
            raise ValueError(f"has {size[name]:,} {name}, but the meta file says {expected:,}")
    return tally


def _read_untrusted(path: Path, schema: pa.Schema) -> Iterator[Rows]:
    """Unlike `read_shard`, this follows no offset unchecked, and maps nothing: memory holds one batch."""
    try:
        with pa.OSFile(str(path)) as file, pa.ipc.open_stream(file) as reader:
            if not reader.schema.equals(schema):
                raise ValueError(f"has the columns {_columns(reader.schema)}, not {_columns(schema)}")
            for batch in reader:
                batch.validate(full=True)
                if any(column.null_count or column.values.null_count for column in batch.columns):
                    raise ValueError("holds nulls")
                if len(batch):
                    yield {name: Ragged.from_arrow(batch[name]) for name in schema.names}
    except pa.ArrowException as error:
        raise ValueError(f"is not a sound Arrow stream ({error})") from None


def _columns(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name} ({field.type})" for field in schema)
