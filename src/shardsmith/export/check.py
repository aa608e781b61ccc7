"""Refuse an export that this machine, the output folder or the tokenizer cannot serve, before any job runs in vain."""

from importlib.util import find_spec
from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.core.errors import UserError
from shardsmith.export.folder import ExportFolder
from shardsmith.store.vocabulary import Vocabulary


def check_can_write(export: Export, output: Path) -> None:
    """Not a check of the config's model, which must also load on a machine that only reads the data set."""
    extra = export.layout.extra
    if extra and not find_spec(extra):
        raise UserError(
            f"the `{export.name}` export needs {extra}, which is not installed: run `pip install {extra}`, "
            "or take it out of `export`"
        )
    ExportFolder(output, export.name).refuse_foreign()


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
