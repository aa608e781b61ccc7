"""`shardsmith verify`: check an output folder, using nothing outside it."""

from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url
from shardsmith.core.wording import counted, printable
from shardsmith.store.meta import read_meta
from shardsmith.store.outputs import Location, name_of_output
from shardsmith.verify.files import exported_files
from shardsmith.verify.folder import find_faults


def verify(folder: Location) -> None:
    if not is_url(folder):
        return _verify(Path(folder), name_of_output(folder))
    from shardsmith.store.remote.copies import exact_copy

    with exact_copy(str(folder)) as copy:
        return _verify(copy, name_of_output(folder))


def _verify(folder: Path, name: str) -> None:
    meta = read_meta(folder)
    faults = find_faults(folder, meta)
    if faults:
        lines = [printable(f"  {fault.file}: {fault.problem}") for fault in faults]
        cures = [*dict.fromkeys(fault.cure for fault in faults), "If this folder is a copy, try copying it again."]
        raise UserError("\n".join([f"{name} has {counted(len(faults), 'fault')}:", *lines, *cures]))
    rows, tokens = (sum(shard[fact] for shard in meta["shards"].values()) for fact in ("rows", "tokens"))
    sizes = f"{counted(len(meta['shards']), 'shard')}, {counted(rows, 'row')}, {counted(tokens, 'id')}"
    if exported := exported_files(folder):
        sizes += f", {counted(len(exported), 'exported file')}"
    print(f"{name} is sound: {sizes}. Checksums, counts, ids, masks and the tokenizer all hold.")
