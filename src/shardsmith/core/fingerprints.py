"""The hashes that name cached files and check published ones."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash

NAME_LENGTH = 24  # hex digits: 96 bits


def name_of_bytes(*parts: bytes | memoryview) -> str:
    """A name for the parts as they would be end to end."""
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:NAME_LENGTH]


def name_of(value: Any) -> str:
    """A name for any JSON value, whatever the order of its keys."""
    return name_of_bytes(json.dumps(value, sort_keys=True).encode())


def checksum(path: Path) -> str:
    """The file's XXH3-128, as `xxh128sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
