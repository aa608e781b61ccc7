"""Make a URL hold what a local output folder holds, so that whatever stops us its meta file is old or new, and whole.

A bucket cannot change several objects at one instant. So what is named after its content goes first, the meta file
after everything else, and old objects are removed last. A record beside them says which objects are ours. It names
each one before that is sent, so the next run can tell what a stopped one left from what the user put there.
"""

import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.store.damage import Damaged
from shardsmith.store.ledger import DATA, LEDGER_FILE, Entry, read_ledger
from shardsmith.store.manifests import sealed, unsealed
from shardsmith.store.meta import FORMAT_VERSION, META_FILE, NewerFormat
from shardsmith.store.remote.reading import download, read_url
from shardsmith.store.remote.service import Missing, Version, service_of

RECORD_FILE = ".shardsmith-uploads"


class Sent(msgspec.Struct, frozen=True, array_like=True):
    checksums: list[str]  # of what we may have put there: more than one while an upload is under way
    is_editable: bool
    version: Version | None = None  # once it is known to hold the only checksum


class Record(msgspec.Struct, frozen=True):
    objects: dict[str, Sent] = {}
    format_version: int = FORMAT_VERSION


def read_record(url: str) -> Record:
    try:
        record = unsealed(read_url(f"{url}/{RECORD_FILE}"), Record, Path(RECORD_FILE))
    except Missing:
        return Record()
    except Damaged:
        raise UserError(
            f"{url}/{RECORD_FILE} is damaged, so it is not known which objects there are shardsmith's: "
            "delete the data set there, or change `output`"
        ) from None
    if record.format_version > FORMAT_VERSION:
        raise NewerFormat(f"{url} has format version {record.format_version}, which needs a newer shardsmith")
    return record


class Destination:
    """What a URL holds now, of the objects that are ours and of those that are `wanted`."""

    def __init__(self, url: str, wanted: Collection[str]) -> None:
        self.url, self.record = url, read_record(url)
        # Only listed objects are ever removed, so no name in a stranger's record can lead outside the folder.
        self.present = service_of(url).list(url, lambda file: file in wanted or file in self.record.objects)

    def holds(self, file: str, entry: Entry) -> bool:
        """An edit of the card or the tokenizer is the user's affair until our own version of it changes."""
        sent, found = self.record.objects.get(file), self.present.get(file)
        if sent is None or found is None or sent.checksums != [entry.checksum]:
            return False
        if sent.version is None:  # a stopped upload may have sent it
            return entry.is_named_by_content and found.size == entry.size
        return entry.is_editable or found == sent.version

    def refuse_to_lose(self, files: Iterable[str]) -> None:
        """Stop if replacing or removing these would lose something of the user's."""
        for file in sorted(self.present.keys() & set(files)):
            url, sent = f"{self.url}/{file}", self.record.objects.get(file)
            if sent is None:
                raise UserError(f"{url} is in the way, and shardsmith did not write it: move it, or change `output`")
            if sent.is_editable and self.present[file] != sent.version and download(url, None) not in sent.checksums:
                raise UserError(
                    f"{url} has changed since shardsmith wrote it, and this run would replace it. "
                    "Move it away if you want to keep it, or delete it; then run again"
                )


class Uploader:
    """Hold the lock on the mirror, which is the local folder."""

    def __init__(self, mirror: Path, url: str) -> None:
        self._mirror, self._url, self._service = mirror, url, service_of(url)
        ledger = read_ledger(mirror)
        self._exported = ledger.files.keys() - ledger.editions[DATA].files.keys()
        # `verify` finds the exports' checksums in the ledger.
        own = mirror / LEDGER_FILE
        self._files = ledger.files | {LEDGER_FILE: Entry(own.stat().st_size, checksum(own))}
        self._destination = there = Destination(url, self._files)
        self._new = {file for file, entry in self._files.items() if not there.holds(file, entry)}
        self._old = there.record.objects.keys() - self._files.keys()

    def is_current(self) -> bool:
        return (
            not self._new and not self._old and all(sent.version for sent in self._destination.record.objects.values())
        )

    def upload(self) -> None:
        there = self._destination
        there.refuse_to_lose([*self._new, *self._old])
        for file in self._new:
            if not self._files[file].has_same_bytes(self._mirror / file):
                raise UserError(f"{self._mirror / file} has changed since it was published: delete it, and run again")
        claim = Record(there.record.objects | {file: self._about_to_send(file) for file in self._new})
        self._write(claim)
        by_content = {file for file in self._new if self._files[file].is_named_by_content}
        self._send(by_content)
        # A trainer must not meet an export that is half old and half new, so the old half goes first.
        self._service.remove(self._url, self._exported.intersection(self._new, there.present))
        self._send(self._new - by_content - {META_FILE})
        versions = self._arrived(self._files.keys() - {META_FILE})
        if read_record(self._url) != claim:
            raise UserError(f"another run is writing to {self._url}: run again once it has ended")
        self._send(self._new & {META_FILE})
        versions |= self._arrived({META_FILE})
        self._service.remove(self._url, self._old & there.present.keys())
        done = {file: self._having_sent(file, versions[file]) for file in self._files}
        self._write(Record(done))

    def _about_to_send(self, file: str) -> Sent:
        entry, earlier = self._files[file], self._destination.record.objects.get(file)
        checksums = [*(earlier.checksums if earlier else ()), str(entry.checksum)]
        # Listed twice if the object is there but damaged, so that a stopped upload never takes it for sent.
        is_damaged = file in self._destination.present and earlier and earlier.checksums == [entry.checksum]
        return Sent(checksums if is_damaged else [*dict.fromkeys(checksums)], entry.is_editable)

    def _having_sent(self, file: str, version: Version) -> Sent:
        entry, earlier = self._files[file], self._destination.record.objects.get(file)
        if earlier and earlier.version and file not in self._new:  # the user may have edited it since
            return earlier
        return Sent([str(entry.checksum)], entry.is_editable, version)

    def _arrived(self, files: set[str]) -> dict[str, Version]:
        """Their versions. It stops if one is missing or cut short."""
        versions = self._service.list(self._url, files.__contains__)
        for file in files:
            if file not in versions or (file in self._new and versions[file].size != self._files[file].size):
                raise UserError(f"{self._url}/{file} did not arrive whole, or was removed meanwhile: run again")
        return versions

    def _send(self, files: Iterable[str]) -> None:
        self._service.put(self._url, {file: self._mirror / file for file in sorted(files)})

    def _write(self, record: Record) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, RECORD_FILE)
            path.write_bytes(sealed(record, path))
            self._service.put(self._url, {RECORD_FILE: path})
