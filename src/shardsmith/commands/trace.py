"""`shardsmith trace`: from a row to its records, or from a record to its rows."""

import json
import re

from shardsmith.core.errors import UserError
from shardsmith.core.labels import PARTITIONS
from shardsmith.core.wording import counted, printable
from shardsmith.provenance.tracer import Fate, Tracer, describe_row
from shardsmith.store.meta import read_meta
from shardsmith.store.outputs import Location, local_folder

RECORD = re.compile(r"(?P<file>.+?):(?P<line>[0-9]{1,18})(:(?P<position>[0-9]{1,18}))?", re.DOTALL)


def trace(
    folder: Location, row: int | None, record: str | None, partition: str | None, source: str | None, as_json: bool
) -> None:
    folder = local_folder(folder)
    tracer = Tracer(folder, read_meta(folder), source)
    if row is not None:
        partition = partition or "train"
        origins = tracer.row(row, partition)
        print(json.dumps(origins) if as_json else describe_row(row, partition, origins))
        return
    if partition:
        raise UserError("--partition goes with --row: a record's partition is what --record tells")
    if not (place := RECORD.fullmatch(record or "")):
        raise UserError(f"--record takes FILE:LINE, such as data/train.csv:12, and not {record!r}")
    fate = tracer.record(place["file"], int(place["line"]), int(place["position"]) if place["position"] else None)
    print(json.dumps(fate) if as_json else printable(f"{record} {_describe_fate(fate, source)}"))


def _describe_fate(fate: Fate, source: str | None) -> str:
    if fate["fate"] not in PARTITIONS:
        return f"was dropped as {fate['fate']}" + (". bad_rows.jsonl says why" if fate["fate"] == "bad_row" else "")
    whose = "" if source is None else f" of {source}"
    return f"is in {fate['fate']}, in {counted(len(fate['rows']), 'row')}{whose}: {', '.join(map(str, fate['rows']))}"
