"""A typed record on disk: one line of JSON, then a line with its checksum."""

from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash

from shardsmith.store.damage import Damaged
from shardsmith.store.files import writing

Record = TypeVar("Record")

SEAL_BYTES = 34  # 32 hex digits between two newlines


def sealed(record: object, path: Path) -> bytes:
    body = msgspec.json.encode(record)
    return body + _seal(body, path)


def unsealed(data: bytes, kind: type[Record], path: Path) -> Record:
    body = data[:-SEAL_BYTES]
    if data[-SEAL_BYTES:] != _seal(body, path):
        raise Damaged(path)
    return msgspec.json.decode(body, type=kind)


def _seal(body: bytes, path: Path) -> bytes:
    # The name is part of it, so that a sound file under another's name counts as damaged too.
    return b"\n%b\n" % xxhash.xxh3_128_hexdigest(body + path.name.encode()).encode()


def write_manifest(path: Path, record: object) -> None:
    with writing(path) as scratch:
        scratch.write_bytes(sealed(record, path))


def read_manifest(path: Path, kind: type[Record]) -> Record:
    try:
        return unsealed(path.read_bytes(), kind, path)
    except FileNotFoundError:
        raise Damaged(path) from None


def find_manifest(path: Path, kind: type[Record]) -> Record | None:
    """The record, or None if it is missing or damaged."""
    try:
        return read_manifest(path, kind)
    except Damaged:
        return None
