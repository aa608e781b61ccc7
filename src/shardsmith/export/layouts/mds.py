"""Mosaic's MDS, as LLM Foundry reads it: samples of one length, in a `tokens` column of int32.

`mosaicml-streaming` cannot be installed beside this package, since it needs older releases of NumPy and `transformers`.
A test holds these files equal, byte for byte, to those of its `MDSWriter`.
"""

import json
from collections.abc import Iterable, Iterator
from math import ceil
from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.export.blocks import by_rows, divide
from shardsmith.export.published import PublishedRows, refuse_too_many_files

ID_TYPE, OFFSET_TYPE = np.dtype("<i4"), np.dtype("<u4")


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    length = export.number("row_length")
    rows_per_file = ceil(export.number("tokens_per_file") / length)
    most_ids = max(data.tokens(partition) + data.size(partition) for partition in data.partitions)  # with EOS
    refuse_too_many_files(ceil(most_ids / (rows_per_file * length)), "tokens_per_file")
    schema = {
        "version": 2,
        "format": "mds",
        "compression": None,
        "hashes": [],
        "size_limit": None,
        "column_names": ["tokens"],
        "column_encodings": [f"ndarray:int32:{length}"],
        "column_sizes": [length * ID_TYPE.itemsize],
    }
    for partition in data.partitions:
        subfolder, shards = folder / export.layout.name_of(partition), []
        subfolder.mkdir()
        samples = _samples(data.documents(partition), length, data.vocabulary.filler)
        for number, blocks in enumerate(divide(samples, rows_per_file, by_rows)):
            path = subfolder / f"shard.{number:05}.mds"
            count = _write_shard(path, [block["input_ids"] for block in blocks], length, _sorted_json(schema))
            file = {"basename": path.name, "bytes": path.stat().st_size, "hashes": {}}
            shards.append({**schema, "samples": count, "raw_data": file, "zip_data": None})
        (subfolder / "index.json").write_bytes(_sorted_json({"version": 2, "shards": shards}))


def _samples(blocks: Iterable[Ragged], length: int, filler: int) -> Iterator[Rows]:
    """Cut the stream every `length` ids. The last sample is filled up, since a batch needs samples of one length."""
    rest = np.empty(0, ID_TYPE)
    for documents in blocks:
        ids = np.concatenate([rest, documents.values], dtype=ID_TYPE)
        whole, rest = np.split(ids, [len(ids) - len(ids) % length])
        if len(whole):
            yield {"input_ids": Ragged.from_matrix(whole.reshape(-1, length))}
    if len(rest):
        yield {
            "input_ids": Ragged.from_lengths(np.pad(rest, (0, length - len(rest)), constant_values=filler), [length])
        }


def _write_shard(path: Path, blocks: list[Ragged], length: int, schema: bytes) -> int:
    """A shard is its count of samples, their offsets in the file, the schema, and the samples."""
    count = sum(map(len, blocks))
    first_sample = (count + 2) * OFFSET_TYPE.itemsize + len(schema)
    offsets = first_sample + np.arange(count + 1) * length * ID_TYPE.itemsize
    with path.open("wb") as file:
        file.write(np.concatenate([[count], offsets]).astype(OFFSET_TYPE, casting="same_value").data)
        file.write(schema)
        file.writelines(block.values.data for block in blocks)
    return count


def _sorted_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()
