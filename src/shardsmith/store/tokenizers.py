"""A tokenizer in the cache: a folder named after its content, and a manifest with the checksum of each file."""

import shutil
from pathlib import Path

import msgspec

from shardsmith.core.fingerprints import checksum, name_of
from shardsmith.store.cache import Cache
from shardsmith.store.damage import Damaged
from shardsmith.store.files import files_under, writing
from shardsmith.store.meta import Comparison, TrainingFacts


class StoredTokenizer(msgspec.Struct, frozen=True):
    hash: str
    folder: str  # in the cache's store
    checksums: dict[str, str]
    name: str | None
    commit: str | None = None
    training: TrainingFacts | None = None

    def checked_folder(self, cache: Cache) -> Path:
        """A folder that `AutoTokenizer` and `Encoder` load."""
        folder = cache.path(self.folder)
        for name, expected in self.checksums.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise Damaged(folder / name)
        return folder


class EvaluationManifest(msgspec.Struct, frozen=True):
    comparison: Comparison
    examples: str  # some documents under each tokenizer, side by side


def store_tokenizer(cache: Cache, place: str, draft: Path, name: str | None) -> StoredTokenizer:
    checksums = {file: checksum(draft / file) for file in files_under(draft)}
    content = name_of(checksums)
    # File by file, so that a folder that has lost one is made whole again.
    for file, expected in checksums.items():
        path = cache.path(f"{place}/{content}/{file}")
        if not path.is_file() or checksum(path) != expected:
            with writing(path) as scratch:
                shutil.copyfile(draft / file, scratch)
    return StoredTokenizer(content, f"{place}/{content}", checksums, name)
