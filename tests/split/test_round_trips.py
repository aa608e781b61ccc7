"""Whatever is written is read back, at any size of block and chunk."""

import csv
import io
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from support.splitting import COMPRESSORS, csv_bytes, file_bytes, split

from shardsmith.core.texts import to_arrow, to_bytes
from shardsmith.split.readers import input_file
from shardsmith.split.readers.csv_block import parse_block
from shardsmith.split.readers.csv_record import Dialect

PIECES = [*"ab é😀\"',;|\t\n\r\\{}[]\0\u2028", "\r\n", '""', '"},{"', "text", "null"]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), max_size=12)
sizes = st.fixed_dictionaries(
    {"block": st.integers(1, 200), "chunk_bytes": st.integers(1, 500), "threads": st.integers(1, 3)}
)
compressions = st.sampled_from(list(COMPRESSORS))


def read_back(name, content, block, compression="", **options):
    with tempfile.TemporaryDirectory() as folder, patch.object(input_file, "BLOCK_BYTES", block):
        path = Path(folder, name + compression)
        path.write_bytes(COMPRESSORS[compression](content))
        result = split(path, Path(folder, "cache"), **options)
        return result.texts, result.manifests[0]["read"], [row["line"] for row in result.bad_rows]


def expected(texts):
    return [text for text in texts if text], len(texts), []


@settings(max_examples=300)
@given(texts, sizes, compressions, st.data())
def test_csv_in_any_dialect(texts, sizes, compression, data):
    delimiter, quote = data.draw(st.sampled_from(",;\t|")), data.draw(st.sampled_from("\"'"))
    quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    newline = data.draw(st.sampled_from([b"\n", b"\r\n", b"\r"]))
    before, after = data.draw(st.integers(0, 2)), data.draw(st.integers(0, 2))
    rows = [["x"] * before + ["text"] + ["y"] * after]
    rows += [[text[::-1]] * before + [text] + [text[1:]] * after for text in texts]
    lines = [csv_bytes([row], delimiter=delimiter, quotechar=quote, quoting=quoting)[:-2] for row in rows]
    content = newline.join(lines) + data.draw(st.sampled_from([b"", newline]))
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    options = {"quote": quote, "encoding": encoding.removesuffix("-sig"), **sizes}
    if before + after == 0:  # one column shows no delimiter
        options["delimiter"] = delimiter
    assert read_back("a.csv", content.decode().encode(encoding), compression=compression, **options) == expected(texts)


@settings(max_examples=150)
@given(texts, sizes, compressions, st.sampled_from([None, 1]), st.booleans())
def test_json(texts, sizes, compression, indent, ascii):
    records = [{"x": [{"a": 1}, {"b": 2}], "page": {"text": text}} for text in texts]
    array = json.dumps(records, indent=indent, ensure_ascii=ascii)
    sequence = "\n".join(json.dumps(record, indent=indent, ensure_ascii=ascii) for record in records)
    for name, content in ("a.json", array), ("a.json" if indent else "a.jsonl", sequence):
        assert read_back(name, content.encode(), compression=compression, column="page.text", **sizes) == expected(
            texts
        )


@settings(max_examples=60)
@given(texts, sizes, st.sampled_from(["parquet", "arrow", "feather"]))
def test_columnar(texts, sizes, format):
    assert read_back(f"a.{format}", file_bytes(texts, format), **sizes) == expected(texts)


@settings(max_examples=100)
@given(texts, sizes, compressions, st.sampled_from(["\n", "\r\n", "\r"]))
def test_plain_text(texts, sizes, compression, newline):
    def read(content, document):
        content = content.replace("\n", newline).encode()
        return read_back("a.txt", content, compression=compression, document=document, **sizes)

    texts = [text.replace("\r", "").replace("\0", "") for text in texts]
    lines = [text.replace("\n", "") for text in texts]
    content = "".join(f"{line}\n" for line in lines)
    assert read(content, "line") == expected(lines)
    assert read(content, "file") == expected([content.replace("\n", newline)] if content else [])
    paragraphs = ["\n".join(f"{line}." for line in text.split("\n")) for text in texts]
    assert read("\n \n\n".join(paragraphs), "paragraph") == expected(paragraphs)


noise = st.lists(st.sampled_from(['"', '"', ",", ",", "\n", "\n", "\r\n", "a", '"a"', "a,a\n"]), max_size=25).map(
    "".join
)


@settings(max_examples=500)
@given(noise, st.integers(1, 2), st.sampled_from(["", "\r"]))
def test_the_fast_path_declines_or_agrees_with_the_careful_one(content, width, for_a):
    block, dialect = content.replace("a", for_a or "a").encode(), Dialect(b",", b'"', b"\n")
    if parsed := parse_block(block, dialect, width, list(range(width))):
        columns, _, used = parsed
        batch = map(to_arrow, columns)
        records, start = [], 0
        while start < used:
            fields, start = dialect.parse(block, block, start, is_last=False)
            records.append(tuple(fields))
        records = [record for record in records if width == 1 or record != (b"",)]
        assert (list(zip(*map(to_bytes, batch), strict=True)), used) == (records, start)


@settings(max_examples=200)
@given(noise, sizes)
def test_broken_csv_is_read_as_the_standard_library_reads_it_or_named(content, sizes):
    options = {"name": "a.csv", "content": f"id,text\n{content}".encode(), "bad_rows": "skip"}
    result = texts, _, bad_lines = read_back(**options, **sizes)
    assert result == read_back(**options, block=10**6)
    try:
        rows = list(csv.reader(io.StringIO(content, newline=""), strict=True))
    except csv.Error:
        assert bad_lines
    else:
        assert texts == [row[1] for row in rows if len(row) == 2 and row[1]]
        assert len(bad_lines) == sum(len(row) != 2 and any(map(str.strip, row)) for row in rows)


@settings(max_examples=100)
@given(texts, sizes, st.sampled_from(["postgres", "mysql", "spark"]))
def test_escaped_tables(texts, sizes, writer):
    escapes, delimiter, quote, escape = {
        "postgres": ({"\n": "\\n", "\r": "\\r", "\t": "\\t"}, "\t", "", "sql"),
        "mysql": ({"\n": "\\\n", '"': '\\"', "\0": "\\0"}, ",", '"', "sql"),
        "spark": ({'"': '\\"'}, ",", '"', "quotes"),
    }[writer]
    table = str.maketrans({"\\": "\\\\", **escapes})
    lines = (f"{quote}{text.translate(table)}{quote}{delimiter}1\n" for text in ["text", *texts])
    assert read_back("a.csv", "".join(lines).encode(), escape=escape, **sizes) == expected(texts)
