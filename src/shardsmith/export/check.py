"""Refuse an export that this machine, the output folder or the tokenizer cannot serve, before any job runs in vain."""

from importlib.util import find_spec
from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.core.errors import UserError
from shardsmith.store.ledger import read_ledger
from shardsmith.store.vocabulary import Vocabulary


def check_can_write(export: Export, output: Path) -> None:
    """Not a check of the config's model, which must also load on a machine that only reads the data set."""
    extra = export.layout.extra
    if extra and not find_spec(extra):
        raise UserError(
            f"the `{export.name}` export needs {extra}, which is not installed: run `pip install {extra}`, "
            "or take it out of `export`"
        )
    _refuse_foreign(export, output)


def _refuse_foreign(export: Export, output: Path) -> None:
    """Stop at anything of the user's that we would replace, or that the trainer would take for data."""
    top, globs, ledger = output / "export" / export.name, export.layout.files.split(), read_ledger(output)
    ours = {output / file for file in (*ledger.files, *ledger.leftovers)}
    nested = {parent for glob in globs for parent in Path(glob).parents[:-1]}
    folders = {top, *(path for parent in nested for path in top.glob(str(parent)))}
    needed = {top, *(top / parent for parent in nested)}
    foreign = {path for path in needed if path.is_symlink() or path.is_file()}
    if top.parent.is_symlink() or top.parent.is_file():
        foreign.add(top.parent)
    # A listing, because `glob` passes over a broken link.
    entries = (path for folder in folders if folder.is_dir() for path in folder.iterdir() if path not in ours)
    foreign.update(path for path in entries if any(map(path.relative_to(top).match, globs)))
    if foreign:
        raise UserError(
            f"{min(foreign)} is in the way of the `{export.name}` export, and shardsmith did not write it: "
            "move it, or change `output`"
        )


def check_end_of_text(exports: list[Export], vocabulary: Vocabulary) -> None:
    for export in exports:
        if export.layout.needs_eos and vocabulary.eos is None:
            raise UserError(
                f"the `{export.name}` export separates documents with the end-of-text token, and the tokenizer has "
                "none: name one with tokenizer.special_tokens.eos, or take it out of `export`"
            )
        if export.layout.needs_two_byte_ids and vocabulary.id_type.itemsize > 2:
            raise UserError(
                f"the `{export.name}` export holds ids of 2 bytes, and the tokenizer has {vocabulary.size:,} entries: "
                "take a tokenizer of at most 65,536, or another export, such as `npy`"
            )
