"""Run the `split` stage in this process, and write texts in each format that it reads."""

import bz2
import csv
import gzip
import io
import json
import lzma
from dataclasses import dataclass

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.config.source import Source
from shardsmith.core.texts import to_strings
from shardsmith.split.stage import StoredStream
from shardsmith.split.streams import plan_streams
from shardsmith.store.cache import Cache, key_of
from shardsmith.store.chunks import read_bad_rows
from shardsmith.store.segments import read_origins, read_texts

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
    streams: list[StoredStream]

    @property
    def keys(self):
        return [stored.folder for stored in self.streams]

    @property
    def manifests(self):
        return [msgspec.structs.asdict(stored.manifest()) for stored in self.streams]

    @property
    def chunks(self):
        return [chunk for stored in self.streams for chunk in stored.manifest().chunks]

    @property
    def names(self):
        return [chunk.name for chunk in self.chunks]

    @property
    def texts(self):
        return [text for chunk in self.chunks for text in to_strings(read_texts(self.cache, chunk))]

    @property
    def origins(self):
        """The file and line of each document."""
        found = (read_origins(self.cache, chunk) for chunk in self.chunks)
        return [
            (files[number], line)
            for files, numbers, lines in found
            for number, line in zip(numbers, lines.tolist(), strict=True)
        ]

    @property
    def bad_rows(self):
        rows = (row for stored in self.streams for row in read_bad_rows(self.cache, stored.manifest()))
        return list(map(msgspec.structs.asdict, rows))


def split(path, cache, chunk_bytes=10**6, group_by=None, threads=1, **settings):
    cache = Cache(cache)
    streams = plan_streams(Source(path=str(path), **settings), chunk_bytes, group_by, [cache.root])
    stored = [StoredStream(cache, stream, f"split/{key_of(stream)}") for stream in streams]
    for one in stored:
        for part in range(one.stream.parts):
            one.run(part, threads)
    return Split(cache, stored)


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
