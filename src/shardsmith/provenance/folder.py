"""Open the files of an output's `provenance/` folder."""

from pathlib import Path, PurePosixPath

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.contents import Contents
from shardsmith.store.meta import Meta
from shardsmith.store.origins import PackedOrigins, RecordOrigins
from shardsmith.store.outputs import fetched, name_of_output
from shardsmith.store.packed import Record, unpacked
from shardsmith.store.provenance import Index, OriginsFile


class ProvenanceFolder:
    """Each file is checked against its name as it is read."""

    def __init__(self, output: Path, meta: Meta) -> None:
        self.name = name_of_output(output)
        if "provenance" not in meta:
            raise UserError(
                f"{self.name} holds no origins: it has format {meta['format_version']}, from a release that did not "
                "record where rows came from. Run the workflow again to get a folder that can be traced."
            )
        self.output = output
        self.index = self._read(meta["provenance"], Index)

    def contents(self, path: str) -> Contents:
        return self._read(path, Contents)

    def origins(self, file: OriginsFile) -> RecordOrigins:
        return RecordOrigins(self._read(file.path, PackedOrigins), file.lines_above)

    def _read(self, path: str, kind: type[Record]) -> Record:
        cure = "copy the folder again, or run the workflow again to restore it"
        try:
            data = fetched(self.output, path).read_bytes()
        except FileNotFoundError:
            raise UserError(f"{self.output / path} is missing: {cure}") from None
        if name_of_bytes(data) != PurePosixPath(path).stem:
            raise UserError(f"{self.output / path} is damaged: {cure}")
        return unpacked(data, kind)
