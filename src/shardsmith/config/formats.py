"""The formats that a source may have. A new one is a module in `split/readers/` and a line here."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class Format(NamedTuple):
    reader: str  # named, not imported, so that a job loads only the libraries of its own format
    endings: tuple[str, ...]
    keys: tuple[str, ...] = ()  # of a source, which are refused if none of its files has a format that lists them
    has_spans: bool = False  # whether the reader honours `InputFile.span`, so that many jobs can share a file
    is_binary: bool = False  # it has rows instead of lines, and its reader has to seek


FORMATS = {
    "csv": Format("delimited", (".csv",), ("escape",), has_spans=True),
    "tsv": Format("delimited", (".tsv", ".tab"), ("escape",), has_spans=True),
    "text": Format("plain", (".txt", ".text", ".md"), ("separator",), has_spans=True),
    "jsonl": Format("json_lines", (".jsonl", ".ndjson"), ("records",), has_spans=True),
    "json": Format("json_array", (".json",), ("records",), has_spans=True),
    "wet": Format("wet", (".wet",)),
    "parquet": Format("parquet", (".parquet", ".pq"), has_spans=True, is_binary=True),
    "arrow": Format("arrow", (".arrow", ".feather"), is_binary=True),
    "hub": Format("hub", (), is_binary=True),
}

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(FORMATS)]
