"""Run the `split` stage in this process, and write texts in each format that it reads."""

import bz2
import csv
import gzip
import io
import json
import lzma
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.config.source import Source
from shardsmith.split import stage
from shardsmith.split.tasks import plan_splits
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import read_text
from shardsmith.store.files import read_json

COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=0),
}


@dataclass
class Split:
    cache: Cache
    keys: list[str]

    @property
    def manifests(self):
        return [read_json(self.cache.manifest("split", key)) for key in self.keys]

    @property
    def chunks(self):
        return [chunk for manifest in self.manifests for chunk in manifest["chunks"]]

    @property
    def names(self):
        return [chunk["name"] for chunk in self.chunks]

    @property
    def texts(self):
        return [text for name in self.names for text in read_text(self.cache.text(name)).to_pylist()]

    @property
    def bad_rows(self):
        paths = [path for path in map(self.cache.bad_rows, self.keys) if path.exists()]
        return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def split(path, cache, chunk_bytes=10**6, group_by=None, threads=1, **settings):
    cache = Cache(cache)
    tasks = plan_splits(Source(path=str(path), **settings), chunk_bytes, group_by, [cache.root])
    keys = [cache.freeze("split", **task) for task in tasks]
    for key in keys:
        stage.run(cache, threads, key)
    return Split(cache, keys)


def csv_bytes(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def table_bytes(table, format, rows_at_a_time=None):
    sink = io.BytesIO()
    if format == "parquet":
        pq.write_table(table, sink, row_group_size=rows_at_a_time)
    else:
        with (pa.ipc.new_stream if format == "arrow" else pa.ipc.new_file)(sink, table.schema) as writer:
            writer.write_table(table, rows_at_a_time)
    return sink.getvalue()


def file_bytes(texts, format):
    """A file of these texts in a column `text`, beside a column `id`."""
    records = [{"id": number, "text": text} for number, text in enumerate(texts)]
    if format in ("csv", "tsv"):
        return csv_bytes([["id", "text"], *enumerate(texts)], delimiter="," if format == "csv" else "\t")
    if format == "txt":
        return "".join(f"{text}\n" for text in texts).encode()
    if format == "jsonl":
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    if format == "json":
        return json.dumps(records).encode()
    return table_bytes(pa.table({"id": range(len(texts)), "text": pa.array(texts, pa.string())}), format, 700)
