"""Fetch a tokenizer from the Hub or from a local path, and save it as every later job reads it.

Preparing a tokenizer takes seconds, mostly to import `transformers`, and the whole run waits for it. So the result is
remembered in the user's cache folder, for every project. Recalling it imports neither `transformers` nor NumPy.
"""

import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
import platformdirs

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.fingerprints import NAME_LENGTH, checksum, name_of, name_of_bytes
from shardsmith.store.files import writing
from shardsmith.tokenizer.hub import HubState, cached_commit, hub_state
from shardsmith.tokenizer.origin import local_path, origin

LIBRARIES = ("transformers", "tokenizers", "sentencepiece")
# Our own code that shapes a prepared tokenizer. Its content counts, so that an edit needs no new version number.
OWN_CODE = ("tokenizer/*.py", "store/vocabulary.py")
MOST_REMEMBERED = 32
SUFFIX = ".prepared"


def fetch(settings: Tokenizer, folder: Path, refresh: bool = False) -> str | None:
    """Fill the empty `folder` as `save_tokenizer` does, and return the Hub commit, if any.

    With `refresh`, the tokenizer is prepared anew even if it is remembered.
    """
    state = HubState.CURRENT if local_path(settings) else hub_state(settings)
    offline = state is HubState.DOWN
    if not refresh and state is not HubState.STALE:
        # The Hugging Face cache may lack one of a tokenizer's files, so what was prepared offline serves only offline.
        entries = [_entry(settings, offline=False), *([_entry(settings, offline=True)] if offline else [])]
        if any(_recall(entry, folder) for entry in entries):
            return cached_commit(settings)

    from shardsmith.tokenizer.loading import load_tokenizer
    from shardsmith.tokenizer.saving import save_tokenizer

    save_tokenizer(load_tokenizer(settings, state), folder)
    _remember(_entry(settings, offline), folder)
    return cached_commit(settings)


def _entry(settings: Tokenizer, offline: bool) -> Path:
    """The file that remembers this tokenizer, named after all that determines it."""
    package = Path(__file__).parents[1]
    key = {
        "origin": origin(settings),
        "commit": cached_commit(settings),
        "offline": offline,
        "libraries": {library: version(library) for library in LIBRARIES},
        "python": sys.version_info[:2],  # for its Unicode tables
        "code": [checksum(file) for pattern in OWN_CODE for file in sorted(package.glob(pattern))],
    }
    return platformdirs.user_cache_path("shardsmith") / "tokenizers" / f"{name_of(key)}{SUFFIX}"


def _recall(entry: Path, folder: Path) -> bool:
    """Unpack the entry into the folder, unless it is missing or damaged."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return False
    expected, packed = stored[:NAME_LENGTH], memoryview(stored)[NAME_LENGTH:]
    if name_of_bytes(packed).encode() != expected:
        return False
    for name, content in msgspec.msgpack.decode(packed, type=dict[str, bytes]).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return True


def _remember(entry: Path, folder: Path) -> None:
    """Pack the folder's files behind a checksum, and forget the oldest entries."""
    files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    packed = msgspec.msgpack.encode(files)
    with suppress(OSError):  # a read-only or full cache folder costs only time
        with writing(entry) as scratch:
            scratch.write_bytes(name_of_bytes(packed).encode() + packed)
        oldest_first = sorted(entry.parent.glob(f"*{SUFFIX}"), key=lambda file: file.stat().st_mtime)
        for old in oldest_first[:-MOST_REMEMBERED]:
            old.unlink()
