"""What is slow to work out and the same for every project, kept in the user's cache folder.

Nothing depends on it. An entry that is missing or damaged, or a folder that cannot be written, only costs time.
"""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

from shardsmith.core.fingerprints import name_of

CHECKSUM_BYTES = 16


def recall(kind: str, key: object) -> bytes | None:
    """`key` is a JSON value that holds everything on which the entry depends."""
    try:
        stored = _path(kind, key).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return content if checksum == xxhash.xxh3_128_digest(content) else None


def remember(kind: str, key: object, content: bytes) -> None:
    path = _path(kind, key)
    # Many workers may write one entry at once, so each renames a draft of its own.
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(xxhash.xxh3_128_digest(content) + content)
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()


def _path(kind: str, key: object) -> Path:
    return platformdirs.user_cache_path("shardsmith") / kind / name_of(key)
