"""Where each cached file lives. Its name is a hash of all that determines it, so a file that exists is never stale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardsmith.core.fingerprints import name_of
from shardsmith.store.files import read_json, write_json

# Raise a stage's number when a change to its code changes what it writes.
STAGE_VERSIONS = {
    "split": 1,
    "partition": 1,
    "tokenizer": 1,
    "evaluate": 1,
    "tokenize": 1,
    "mask": 1,
    "meta": 1,
    "export": 1,
}


@dataclass(frozen=True)
class Cache:
    root: Path

    def freeze(self, stage: str, **settings: Any) -> str:
        """Store all that a job may know, and return its key. Jobs read this and never the config file."""
        frozen = {"stage": stage, "version": STAGE_VERSIONS[stage], **settings}
        key = name_of(frozen)
        if not self.settings_file(key).exists():
            write_json(self.settings_file(key), frozen)
        return key

    def settings(self, key: str) -> dict[str, Any]:
        return read_json(self.settings_file(key))

    def settings_file(self, key: str) -> Path:
        return self.root / "settings" / f"{key}.json"

    def manifest(self, stage: str, key: str) -> Path:
        """The small file that a job writes last. Its `files` lists what else the job left, relative to the cache."""
        return self.root / stage / f"{key}.json"

    def relative(self, *paths: Path) -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in paths]

    def text(self, chunk: str) -> Path:
        return self.root / "text" / f"{chunk}.text"

    def hashes(self, name: str) -> Path:
        """One 128-bit hash for each document of a chunk: of its text, or of its `group_by` value."""
        return self.root / "hashes" / f"{name}.npy"

    def bad_rows(self, split: str) -> Path:
        return self.root / "split" / f"{split}.bad_rows.jsonl"

    def labels(self, name: str) -> Path:
        return self.root / "labels" / f"{name}.npy"

    def tokenizer(self, content_hash: str) -> Path:
        """A folder that `AutoTokenizer` loads."""
        return self.root / "tokenizer" / content_hash

    def ids(self, tokenize: str, chunk: str) -> Path:
        return self.root / "tokenize" / tokenize / f"{chunk}.ids"

    def mask_manifest(self, mask: str, chunk: str, labels: str) -> Path:
        return self.manifest("mask", f"{mask}/{chunk}-{labels}")

    def shard(self, mask: str, chunk: str, labels: str, partition: str) -> Path:
        return self.mask_manifest(mask, chunk, labels).with_suffix(f".{partition}.arrow")

    @property
    def lock_file(self) -> Path:
        return self.root / "shardsmith.lock"

    @property
    def logs(self) -> Path:
        return self.root / "logs"
