"""The cache folder. The user may keep files in it too, so ours go in folders that carry a mark."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.files import write_text
from shardsmith.store.manifests import find_manifest

# Backup tools pass over a folder that holds a file of this name and signature.
MARK = "CACHEDIR.TAG"
MARK_TEXT = "Signature: 8a477f597d28d172789f06886806bc55\n# shardsmith made this folder, and can make it again.\n"


def key_of(*determinants: object) -> str:
    """A name for whatever these structs and plain values determine."""
    return name_of_bytes(msgspec.json.encode(determinants, order="sorted"))


@dataclass(frozen=True)
class Cache:
    root: Path

    @property
    def store(self) -> Path:
        """Holds a folder for each stage. A file's name is a hash of all that determines it, so none is ever stale."""
        return self.root / "shardsmith-store"

    def path(self, name: str) -> Path:
        return self.store / name

    def mirror_of(self, url: str) -> Path:
        """The local output folder from which that URL is filled."""
        return self.store / "mirrors" / key_of(url)

    @property
    def logs(self) -> Path:
        """Holds a folder for each run."""
        return self.root / "logs"

    @property
    def last_run(self) -> Path:
        return self.root / "last_run.json"

    @property
    def lock_file(self) -> Path:
        return self.root / "shardsmith.lock"


def mark_as_ours(folder: Path) -> None:
    """Make the folder, or make sure that we made it."""
    if (folder / MARK).exists() and b"shardsmith" in (folder / MARK).read_bytes():
        return
    entries = [path.name for path in folder.glob("*")]
    # A mark that is there but unreadable is ours, damaged: a folder of the user's would have none.
    is_empty = all(name.startswith(f".{MARK}") for name in entries)  # or another job is just writing the mark
    if not (MARK in entries or is_empty or _holds_a_manifest(folder)):
        raise UserError(f"{folder} is in the way, and shardsmith did not make it: move it, or change `cache`")
    write_text(folder / MARK, MARK_TEXT)


def _holds_a_manifest(folder: Path) -> bool:
    """Only we write those, so this is a store that has lost its mark."""
    return any(find_manifest(path, msgspec.Raw) for path in folder.glob("*/*.json") if path.is_file())


def is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / MARK).is_file() and b"shardsmith" in (folder / MARK).read_bytes()
