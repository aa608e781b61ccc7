"""Fetch a tokenizer from the Hub or from a local path, and save it as every later job reads it.

Preparing a tokenizer takes seconds, mostly to import `transformers`, and the whole run waits for it. So the result is
remembered in the user's cache folder, for every project. Recalling it imports neither `transformers` nor NumPy.
"""

import sys
from importlib.metadata import version
from pathlib import Path

import msgspec

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.fingerprints import checksum
from shardsmith.core.user_cache import recall, remember
from shardsmith.tokenizer.hub import HubState, cached_commit, hub_state
from shardsmith.tokenizer.origin import local_path, origin

LIBRARIES = ("transformers", "tokenizers", "sentencepiece")
# Our own code that shapes a prepared tokenizer. Its content counts, so that an edit needs no new version number.
OWN_CODE = ("tokenizer/*.py", "store/vocabulary.py")
KIND = "tokenizers"


def fetch(settings: Tokenizer, folder: Path, refresh: bool = False) -> str | None:
    """Fill the empty `folder` as `save_tokenizer` does, and return the Hub commit, if any.

    With `refresh`, the tokenizer is prepared anew even if it is remembered.
    """
    state = HubState.CURRENT if local_path(settings) else hub_state(settings)
    offline = state is HubState.DOWN
    if not refresh and state is not HubState.STALE:
        # The Hugging Face cache may lack one of a tokenizer's files, so what was prepared offline serves only offline.
        packed = recall(KIND, _key(settings, offline=False))
        if packed is None and offline:
            packed = recall(KIND, _key(settings, offline=True))
        if packed is not None:
            _unpack(packed, folder)
            return cached_commit(settings)

    from shardsmith.tokenizer.loading import load_tokenizer
    from shardsmith.tokenizer.saving import save_tokenizer

    save_tokenizer(load_tokenizer(settings, state), folder)
    remember(KIND, _key(settings, offline), _pack(folder))
    return cached_commit(settings)


def _key(settings: Tokenizer, offline: bool) -> object:
    """All that determines the prepared tokenizer."""
    package = Path(__file__).parents[1]
    return {
        "origin": origin(settings),
        "commit": cached_commit(settings),
        "offline": offline,
        "libraries": {library: version(library) for library in LIBRARIES},
        "python": sys.version_info[:2],  # for its Unicode tables
        "code": [checksum(file) for pattern in OWN_CODE for file in sorted(package.glob(pattern))],
    }


def _pack(folder: Path) -> bytes:
    files = (file for file in folder.rglob("*") if file.is_file())
    return msgspec.msgpack.encode({file.relative_to(folder).as_posix(): file.read_bytes() for file in files})


def _unpack(packed: bytes, folder: Path) -> None:
    for name, content in msgspec.msgpack.decode(packed, type=dict[str, bytes]).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
