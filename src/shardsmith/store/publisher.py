"""Replace the data set in an output folder, so that a reader of the meta file never sees a mixture."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.store.files import is_partial, read_json, write_json, writing
from shardsmith.store.meta import META_FILE, read_meta

# Our files and their sizes, so that we know them even if the meta file is deleted. While a run publishes, it lists the
# old and the new files with no size, for the run after a killed one.
JOURNAL = ".shardsmith-files.json"


def own_files(output: Path) -> set[str]:
    files = set(read_meta(output)["files"]) if (output / META_FILE).exists() else set()
    if (output / JOURNAL).exists():
        files.update(file for file, size in read_json(output / JOURNAL).items() if size in (None, _size(output / file)))
    # These lists can come from a folder that someone else made, and what they name gets removed.
    return {file for file in files if not Path(file).is_absolute() and ".." not in Path(file).parts}


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None


def refuse_foreign(output: Path, files: Iterable[str]) -> None:
    """Stop if writing `files` would replace one that is not ours."""
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is a file: set `output` to a folder")
    for file in sorted(set(files) - own_files(output)):
        if os.path.lexists(output / file):
            raise UserError(
                f"{output / file} is in the way, and shardsmith did not write it: move it, or change `output`"
            )


def begin(output: Path, files: list[str]) -> None:
    refuse_foreign(output, files)
    write_json(output / JOURNAL, dict.fromkeys(sorted(own_files(output) | set(files))))


def link(shard: Path, target: Path, shard_checksum: str) -> None:
    if target.exists() and target.samefile(shard):
        return
    try:
        with writing(target) as scratch:
            scratch.hardlink_to(shard)
    except OSError:  # another file system, or one without hard links
        if not (target.exists() and checksum(target) == shard_checksum):
            copy(shard, target)


def copy(file: Path, target: Path) -> None:
    with writing(target) as scratch:
        shutil.copyfile(file, scratch)


def finish(output: Path, files: list[str]) -> None:
    """Remove what the old data set, and any killed run, left behind."""
    ours = own_files(output)
    for file in ours - set(files):
        (output / file).unlink(missing_ok=True)
    folders = {parent for file in ours for parent in Path(file).parents}
    for folder in sorted(folders, reverse=True):
        for path in (output / folder).glob(".*"):
            if is_partial(path) and path.is_file():
                path.unlink()
        with suppress(OSError):  # it still holds something
            (output / folder).rmdir()
    write_json(output / JOURNAL, {file: _size(output / file) for file in files})
