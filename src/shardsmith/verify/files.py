"""Check the files that are not rows: that all are there, none is stray, and the tokenizer is unchanged."""

from collections.abc import Iterator
from pathlib import Path

from shardsmith.core.fingerprints import checksum, name_of
from shardsmith.core.labels import PARTITIONS
from shardsmith.store.ledger import DATA, Entry, read_ledger
from shardsmith.store.meta import Meta
from shardsmith.verify import MOVE_AWAY, REEXPORT, RERUN, RESTORE, Fault


def check_listing(output: Path, meta: Meta) -> Iterator[Fault]:
    for file in dict.fromkeys([*meta["shards"], *meta["files"]]):
        if not (output / file).is_file():
            yield Fault(file, "is missing", RERUN)
    present = [*output.glob("*.arrow"), *(path for name in PARTITIONS for path in (output / name).rglob("*.arrow"))]
    # What a stopped publication left is no stray: the next run removes it.
    listed = {*meta["shards"], *read_ledger(output).leftovers}
    for file in sorted({path.relative_to(output).as_posix() for path in present} - listed):
        yield Fault(file, "is a stray shard, which the meta file does not list", MOVE_AWAY)


def exported_files(output: Path) -> dict[str, Entry]:
    editions = read_ledger(output).editions
    return {file: entry for name in editions.keys() - {DATA} for file, entry in editions[name].files.items()}


def check_exports(output: Path) -> Iterator[Fault]:
    """Format 1 recorded only the sizes of their files."""
    for file, entry in sorted(exported_files(output).items()):
        if not (output / file).is_file():
            yield Fault(file, "is missing", RERUN)
        elif entry.size not in (None, size := (output / file).stat().st_size):
            yield Fault(file, f"has {size:,} bytes, not {entry.size:,}", REEXPORT)
        elif entry.checksum is not None and checksum(output / file) != entry.checksum:
            yield Fault(file, "does not match its checksum", REEXPORT)


def check_tokenizer(output: Path, meta: Meta) -> tuple[Path | None, list[Fault]]:
    """A sound copy of the tokenizer, if one of the two is, and the files that have changed."""
    by_content = meta["tokenizer"]["path"]
    names = [file.removeprefix(f"{by_content}/") for file in meta["files"] if file.startswith(f"{by_content}/")]
    copies = {
        folder: {name: checksum(path) for name in names if (path := output / folder / name).is_file()}
        for folder in (by_content, "tokenizer")
    }
    sound = next((folder for folder, sums in copies.items() if name_of(sums) == meta["tokenizer"]["hash"]), None)
    if sound is None:
        return None, [Fault("tokenizer", "does not match its hash, so ids and masks were not checked", RESTORE)]
    changed = [
        f"{folder}/{name}" for folder, sums in copies.items() for name in sums if sums[name] != copies[sound][name]
    ]
    return output / sound, [Fault(file, "is not the file that made these ids", RESTORE) for file in changed]
