"""Replace the data set in an output folder, or one export, so that whatever stops us the folder is old or new.

Files that are named after their content harm no reader, so they go in first and come out last. The others, such as the
meta file, the card and the tokenizer, must all change at one instant. For a moment each is a symbolic link that leads
through one more link, the switch, to its old version. One rename turns the switch to the new versions, and the links
become ordinary files again. The ledger is one of those files, so it always describes the side that is showing.
"""

import os
import shutil
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.store.files import files_under, is_partial, remove, sync, writing
from shardsmith.store.ledger import (
    LEDGER_FILE,
    Edition,
    Entry,
    Ledger,
    folders_of,
    read_ledger,
    refuse_edited,
    refuse_foreign,
    times_of,
)
from shardsmith.store.manifests import sealed
from shardsmith.store.meta import META_FILE

WORK_FOLDER = ".shardsmith-publishing"
WANTED_FILE = "wanted"  # a draft without it was discarded, and lacks the files that were written before that
SYNC_THREADS = 8


class Publisher:
    """Publishes one edition. Hold a lock on the folder for each call."""

    def __init__(self, output: Path, edition: str) -> None:
        self.output, self.edition = output, edition
        self._work = output / WORK_FOLDER
        self._switch, self._old, self._new = (self._work / name for name in ("switch", "old", "new"))
        # A random part, because a killed run's job may still be drafting the same edition.
        self._drafts = self._work / f"draft-{edition.replace('/', '-')}.{os.urandom(4).hex()}"
        self._added: dict[str, Entry] = {}

    def start_draft(self) -> tuple[Path, Path]:
        """A folder to fill with the files that are not named by content, at their places; and one for scratch."""
        for earlier in list(self._work.glob(f"{self._drafts.stem}.*")):
            _discard(earlier)
        for name in ("files", "scratch"):
            (self._drafts / name).mkdir(parents=True)
        (self._drafts / WANTED_FILE).touch()
        return self._drafts / "files", self._drafts / "scratch"

    def discard_draft(self) -> None:
        _discard(self._drafts)
        with suppress(OSError):  # another export is being written
            self._work.rmdir()

    def discard_all_drafts(self) -> None:
        """Those of killed exports too. Call it after `commit`."""
        for drafts in list(self._work.glob("draft-*")):
            _discard(drafts)
        shutil.rmtree(self._work, ignore_errors=True)

    def add(self, files: Mapping[str, tuple[Path, str]], check: Callable[[Path, str], None]) -> None:
        """Link or copy in files that are named after their content, given each one's original and checksum.

        `check` gets those two for each file that is not in place already, and raises if the original is damaged.
        """
        ledger = self._remove_switch()
        refuse_foreign(self.output, ledger, list(files))
        self._work.mkdir(parents=True, exist_ok=True)  # first, since it tells the next run that this one was stopped
        known = ledger.files
        self._write_ledger(Ledger(ledger.editions, sorted({*ledger.leftovers, *files.keys() - known.keys()})))
        placed = [file for file in files if not (file in known and known[file].is_untouched(self.output / file))]

        def place(file: str) -> None:
            check(*files[file])
            _link_or_copy(files[file][0], self.output / file)
            sync(self.output / file)

        with ThreadPoolExecutor(SYNC_THREADS) as pool:  # so that checking one file overlaps the wait for another
            list(pool.map(place, placed))
        self._sync_folders(self.output, placed)
        for file, (_, file_checksum) in files.items():
            path = self.output / file
            self._added[file] = Entry(path.stat().st_size, file_checksum, times_of(path), is_named_by_content=True)

    def commit(self, key: str, editable: Collection[str] = (), dropped: Collection[str] = ()) -> None:
        """Show the draft and the added files in place of this edition and of those that are `dropped`."""
        if not (self._drafts / WANTED_FILE).exists():
            raise UserError(f"another run has taken over {self.output}: run again")
        draft, ledger = self._drafts / "files", self._remove_switch()
        names = files_under(draft)
        self._sync(draft, names)
        # A link changes a file's ctime, so only the mtime of these can be known ahead.
        drafted = {
            name: Entry(path.stat().st_size, checksum(path), times_of(path)[:1], name in editable)
            for name, path in zip(names, map(draft.joinpath, names), strict=True)
        }
        refuse_foreign(self.output, ledger, names)
        replaced = Ledger({name: old for name, old in ledger.editions.items() if name in (self.edition, *dropped)})
        refuse_edited(self.output, replaced)

        editions = {name: kept for name, kept in ledger.editions.items() if name not in replaced.editions}
        editions[self.edition] = Edition(key, self._added | drafted)
        gone = {*replaced.files, *ledger.leftovers} - Ledger(editions).files.keys()
        # Old shards stay until after the switch. They are many, and a reader finds them only through the other files.
        switched = {*names, *(file for file, entry in replaced.files.items() if not entry.is_named_by_content)}
        switched -= self._added.keys()
        self._write_ledger(Ledger(ledger.editions, sorted({*ledger.leftovers, *drafted.keys() - ledger.files.keys()})))
        self._write_ledger(Ledger(editions, sorted(gone)), draft)
        draft.rename(self._new)
        self._turn([*sorted(switched, key=lambda file: (file == META_FILE, file)), LEDGER_FILE])
        self._tidy()

    def _turn(self, files: list[str]) -> None:
        try:
            self._old.mkdir()
            self._switch.symlink_to(self._old.name)
            for file in files:
                if (self.output / file).exists():
                    (self._old / file).parent.mkdir(parents=True, exist_ok=True)
                    (self._old / file).hardlink_to(self.output / file)
        except OSError:  # a file system with no links: the files can only change one by one, the meta file last
            for file in files:
                _move_or_remove(self._new / file, self.output / file)
            return
        for file in files:
            with writing(self.output / file) as scratch:
                scratch.symlink_to(os.path.relpath(self._switch / file, scratch.parent))
        self._sync_folders(self.output, files)
        with writing(self._switch) as scratch:
            scratch.symlink_to(self._new.name)
        sync(self._work)

    def _remove_switch(self) -> Ledger:
        """Make ordinary files of the side that is showing, whether this publication or a stopped one left links."""
        ledger = read_ledger(self.output)
        files = [*ledger.files, *ledger.leftovers, LEDGER_FILE]
        links = [file for file in files if self._leads_through_switch(file)]
        for file in links:
            _move_or_remove(self._switch / file, self.output / file)
        self._sync_folders(self.output, links)
        for path in (self._switch, self._old, self._new):
            remove(path)
        return ledger

    def _tidy(self) -> None:
        ledger = self._remove_switch()
        files = [*ledger.files, *ledger.leftovers, LEDGER_FILE]
        for file in ledger.leftovers:
            (self.output / file).unlink(missing_ok=True)
        for folder in sorted(folders_of(self.output, files), reverse=True):
            for path in filter(is_partial, folder.glob(".*")):
                remove(path)
            if folder != self.output:
                with suppress(OSError):  # it still holds something
                    folder.rmdir()
        if ledger.leftovers:
            self._write_ledger(Ledger(ledger.editions))

    def _leads_through_switch(self, file: str) -> bool:
        path = self.output / file
        return path.is_symlink() and WORK_FOLDER in path.readlink().parts

    def _write_ledger(self, ledger: Ledger, folder: Path | None = None) -> None:
        path = (folder or self.output) / LEDGER_FILE
        with writing(path) as scratch:
            scratch.write_bytes(sealed(ledger, path))
            sync(scratch)
        sync(path.parent)

    def _sync(self, root: Path, files: list[str]) -> None:
        with ThreadPoolExecutor(SYNC_THREADS) as pool:
            list(pool.map(sync, map(root.joinpath, files)))
        self._sync_folders(root, files)

    def _sync_folders(self, root: Path, files: list[str]) -> None:
        for folder in filter(Path.is_dir, folders_of(root, files)):
            sync(folder)


def is_unfinished(output: Path) -> bool:
    """Whether a publication was stopped, and left something for the next to clear away."""
    return (output / WORK_FOLDER).exists()


def _discard(drafts: Path) -> None:
    (drafts / WANTED_FILE).unlink(missing_ok=True)
    shutil.rmtree(drafts, ignore_errors=True)  # a killed run's job may still be adding files


def _link_or_copy(original: Path, target: Path) -> None:
    if target.exists() and target.samefile(original):
        return
    with writing(target) as scratch:
        try:
            scratch.hardlink_to(original)
        except OSError:  # another file system, or one without hard links
            shutil.copyfile(original, scratch)


def _move_or_remove(version: Path, target: Path) -> None:
    if version.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        version.replace(target)
    else:
        target.unlink(missing_ok=True)
