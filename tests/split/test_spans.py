"""A file read in spans gives the records, lines, bad rows and errors that one reader gives."""

import json
import tempfile
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import msgspec
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import documents
from support.splitting import Split, csv_bytes, file_bytes, table_bytes

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.split.readers import blocks, input_file, read_file
from shardsmith.split.readers.settings import CellColumn, Reading, Span
from shardsmith.split.readers.spans import plan_spans
from shardsmith.split.stage import StoredStream
from shardsmith.split.streams import plan_streams
from shardsmith.store.cache import Cache


def outcome(path, reading, spans, cache):
    """What the `split` stage makes of the file when its parts are these spans, read last first."""
    [stream] = plan_streams(Source(path=str(path)), 200, None, [])
    stored = StoredStream(Cache(cache), msgspec.structs.replace(stream, reading=reading, spans=spans), "split/a")
    try:
        for part in reversed(range(stored.stream.parts)):
            stored.run(part, threads=1)
    except UserError as error:
        return str(error)
    result, manifest = Split(stored.cache, [stored]), stored.manifest()
    counts = manifest.read, manifest.dropped, manifest.empty_files
    return result.texts, result.origins, result.bad_rows, result.names, counts


def require_same(name, content, data, **settings):
    reading = Reading(bad_rows=data.draw(st.sampled_from(["skip", "skip", "error"])), **settings)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(content) + 1), min_size=1, max_size=5)))
    spans = [Span(start, stop, None if start else 1) for start, stop in pairwise([0, *cuts, 2**62])]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        whole = outcome(path, reading, [], Path(folder, "whole"))
        # A short look makes many guesses wrong.
        with (
            patch.object(input_file, "BLOCK_BYTES", data.draw(st.integers(1, 100))),
            patch.object(blocks, "GUESS_BYTES", (data.draw(st.integers(1, 100)),)),
        ):
            assert outcome(path, reading, spans, Path(folder, "spans")) == whole


def noise(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map(b"".join)


marks = st.sampled_from([b"", b"\xef\xbb\xbf"])


@settings(max_examples=150)
@given(
    noise(b'"', b",", b"\n", b"\r\n", b"a", b"\xff", b"\\", b"\\N", b"1,a\n", b'2,"b\n3,c\n"\n', b'""'),
    marks,
    st.data(),
)
def test_csv(rows, mark, data):
    delimiter, escape = data.draw(st.sampled_from([b",", b"\t"])), data.draw(st.sampled_from([None, "quotes", "sql"]))
    cells = data.draw(st.sampled_from([(), (CellColumn("id", "where", numeric=True),)]))
    require_same("a.csv", mark + (b"id,text\n" + rows).replace(b",", delimiter), data, escape=escape, cells=cells)


@settings(max_examples=100)
@given(noise(b"a", b"\n", b"\n", b"\r\n", b"\r", b" ", b"\xff", b"\nEND\n", b"END"), marks, st.data())
def test_plain_text(content, mark, data):
    layouts = [{"document": "line"}, {"document": "paragraph"}, {"document": "file"}, {"separator": "END"}]
    require_same("a.txt", mark + content, data, **data.draw(st.sampled_from(layouts)))


@settings(max_examples=50)
@given(noise(b'{"text": "a"}\n', b'{"body": "b"}\n', b'{"text": 1}\r\n', b"\n", b"{", b'"c"'), st.data())
def test_json_lines(content, data):
    require_same(data.draw(st.sampled_from(["a.jsonl", "a.json"])), content, data)


@settings(max_examples=10)
@given(st.sampled_from([None, 1]), st.data())
def test_a_json_array_is_read_by_its_first_span(indent, data):
    require_same("a.json", json.dumps([{"text": "a"}, {}, {"text": "b"}], indent=indent).encode(), data)


@settings(max_examples=20)
@given(st.lists(st.sampled_from([b"a", b"b" * 50, None, b"\xff"]), max_size=12), st.data())
def test_parquet(texts, data):
    require_same("a.parquet", table_bytes(pa.table({"text": pa.array(texts, pa.binary())}), "parquet", 2), data)


@pytest.mark.parametrize("name", ["quoted.csv", "plain.csv", "one.csv", "a.txt", "a.jsonl", "a.parquet"])
def test_guesses_are_right_in_a_well_formed_file(tmp_path, name):
    tables = [f'{number},"looks like"\n{number},a record\n' * (number % 9) for number in range(300)]
    content = {
        "quoted.csv": file_bytes([*tables, *documents(100)], "csv"),
        "plain.csv": file_bytes(["word"] * 3000, "csv"),
        "one.csv": csv_bytes([["text"], *([text] for text in tables)]),
        "a.parquet": table_bytes(pa.table({"text": tables}), "parquet", 10),
    }.get(name) or file_bytes(tables, name[2:])
    path = tmp_path / name
    path.write_bytes(content)
    spans = plan_spans(str(path), len(content), Reading(), len(content) // 40)
    files = [read_file(str(path), Reading(), print, span) for span in spans]
    counts = [sum(map(len, file)) for file in files]
    assert [file.report.start for file in files[1:]] == [file.report.stop for file in files[:-1]]
    assert sum(counts) == sum(map(len, read_file(str(path), Reading(), print))) > 5 * max(counts)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.csv.gz", {}),
        ("a.tar", {"format": "csv"}),
        ("a.csv", {"encoding": "utf-16"}),
        ("a.txt", {"document": "file"}),
    ],
)
def test_what_can_only_be_read_from_its_start_has_no_spans(name, settings):
    assert plan_spans(name, 10**9, Reading(**settings), 10**6) == []
