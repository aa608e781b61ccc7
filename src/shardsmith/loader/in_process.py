"""Text to rows with no workflow and no files, on the workflow's own engines and objectives."""

import os
import random
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pydantic

from shardsmith.config.objective import Objective
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.engine import Engine
from shardsmith.loader.boundaries import stackable
from shardsmith.loader.collator import Collator
from shardsmith.loader.row_list import RowList
from shardsmith.rows.builder import RowBuilder, builder_for
from shardsmith.rows.maker import RowMaker
from shardsmith.store.shards import to_record_batch
from shardsmith.tokenizer.loading import load_tokenizer
from shardsmith.tokenizer.saving import save_tokenizer

TEXTS_AT_A_TIME = 8192


def pack(
    data: Iterable[Any],
    tokenizer: Any,
    length: int = 1024,
    *,
    column: str = "text",
    seed: int | None = None,
    **settings: Any,
) -> Any:
    """Pack texts into `causal` rows, and return them as a torch-formatted `datasets.Dataset` in memory.

    `data` is a `datasets` data set, streamed or not, or any iterable of texts or of mappings. `tokenizer` is a
    `transformers` tokenizer, a Hub name or a path. With a `seed`, documents and rows are shuffled. `settings` are
    further keys of the config's `objective`, such as `packing`. Each row starts with BOS if there is one, unless
    `add_bos` is False, or None for the workflow's default.
    """
    import datasets

    if isinstance(data, str | Mapping):
        raise UserError("`data` must be one data set or a list of texts. Of several splits, pick one: data['train'].")
    if hasattr(data, "columns"):  # going through a data frame would give the names of its columns
        raise UserError(f"`data` is a table: give its column of texts, as in data[{column!r}].")
    tokenizer = _loaded(tokenizer)
    add_bos = getattr(tokenizer, "bos_token", None) is not None
    objective = _objective({"name": "causal", "length": length, "add_bos": add_bos} | settings)
    encoder, builder = _prepared(tokenizer, objective, threads=pa.cpu_count())
    documents = _encoded(data, column, encoder)
    if encoder.audit_failed and encoder.documents[Engine.name]:  # the ids that the fast engine gave are in doubt
        if isinstance(data, Iterator):
            raise UserError(
                "The fast engine failed an audit, so the texts must be encoded again, but `data` can be read only "
                "once: give a list or a data set."
            )
        documents = _encoded(data, column, encoder)
    blocks = _rows(documents, builder, np.random.default_rng(seed or 0), shuffle=seed is not None)
    table = pa.Table.from_batches(list(map(to_record_batch, _with_stackable_lengths(blocks))))
    # Without a fingerprint, `datasets` would make one by hashing every row.
    return datasets.Dataset(table, fingerprint=os.urandom(8).hex()).with_format("torch")


class TextCollator:
    """A `collate_fn` that tokenizes a batch of texts, or of mappings that hold them under `column`.

    `objective` is a name or a section, as in the config. By default a text becomes one row of at most 1,024 ids that
    ends in EOS. The `options` are the fields of `Collator`.
    """

    def __init__(
        self, tokenizer: Any, objective: str | Mapping[str, Any] = "tokens", *, column: str = "text", **options: Any
    ) -> None:
        settings = {"name": objective} if isinstance(objective, str) else dict(objective)
        if settings.setdefault("name", "tokens") == "tokens":
            settings = {"length": 1024, "add_eos": True} | settings
        self._tokenizer, self._column = _loaded(tokenizer), column
        self._objective = _objective({"overflow": "truncate"} | settings)
        self._encoder: Encoder | None
        self._encoder, self._builder = _prepared(self._tokenizer, self._objective)
        self._collator = Collator(self._builder, **options)

    def __getstate__(self) -> dict[str, Any]:
        # An encoder is pickled as the name of its folder, and this one's is gone.
        return self.__dict__ | {"_encoder": None}

    def __call__(self, records: Sequence[Any]) -> dict[str, Any]:
        self._encoder = self._encoder or _prepared(self._tokenizer, self._objective)[0]
        documents = self._encoder.encode(_texts(records, self._column))
        blocks = _rows([documents], self._builder, np.random.default_rng(random.getrandbits(64)), shuffle=False)
        return self._collator(
            RowList({name: Ragged.concatenate([rows[name] for rows in blocks]) for name in blocks[0]})
        )


def _with_stackable_lengths(blocks: list[Rows]) -> list[Rows]:
    if "seq_lengths" not in blocks[0]:
        return blocks
    matrix = stackable(Ragged.concatenate([rows["seq_lengths"] for rows in blocks]))
    parts = np.split(matrix, np.cumsum([len(rows["seq_lengths"]) for rows in blocks[:-1]], dtype=np.int64))
    return [rows | {"seq_lengths": Ragged.from_matrix(part)} for rows, part in zip(blocks, parts, strict=True)]


def _objective(settings: dict[str, Any]) -> Objective:
    try:
        return Objective(**settings)
    except pydantic.ValidationError as error:
        faults = (f"{'.'.join(map(str, ('objective', *fault['loc'])))}: {fault['msg']}" for fault in error.errors())
        raise UserError("; ".join(faults)) from None


def _loaded(tokenizer: Any) -> Any:
    is_name = isinstance(tokenizer, str | os.PathLike)
    return load_tokenizer(Tokenizer(name=os.fspath(tokenizer))) if is_name else tokenizer


def _prepared(tokenizer: Any, objective: Objective, threads: int = 1) -> tuple[Encoder, RowBuilder]:
    with tempfile.TemporaryDirectory() as folder:
        save_tokenizer(tokenizer, Path(folder))
        encoder = Encoder(Path(folder), threads=threads)
        return encoder, builder_for(objective, encoder.vocabulary)


def _encoded(data: Iterable[Any], column: str, encoder: Encoder) -> list[Ragged]:
    import datasets

    if isinstance(data, datasets.Dataset):
        parts = _column_parts(data, column)
    else:
        records = iter(data)
        parts = (_texts(part, column) for part in iter(lambda: list(islice(records, TEXTS_AT_A_TIME)), []))
    return [encoder.encode(texts) for texts in parts]


def _column_parts(data: Any, column: str) -> Iterator[Any]:
    """A `datasets.Dataset`'s texts straight from Arrow, with no Python string made."""
    if column not in data.column_names:
        raise _no_column(column, data.column_names)
    for table in data.select_columns(column).with_format("arrow").iter(TEXTS_AT_A_TIME):
        texts = table[column]
        is_text = texts.type in (pa.string(), pa.large_string())
        yield texts.fill_null("") if is_text else _texts(texts.to_pylist(), column)


def _texts(records: Sequence[Any], column: str) -> list[str]:
    if isinstance(records[0], Mapping):
        if column not in records[0]:
            raise _no_column(column, list(records[0]))
        records = [record.get(column) for record in records]
    if strays := {type(text).__name__ for text in records if not isinstance(text, str | None)}:
        raise UserError(f"Expected texts, but found {', '.join(sorted(strays))}: check `column`.")
    return [text or "" for text in records]


def _no_column(column: str, found: list[str]) -> UserError:
    return UserError(
        f"There is no column {column!r}; found {found}. Set `column`, and with `Trainer` `remove_unused_columns=False`."
    )


def _rows(parts: list[Ragged], builder: RowBuilder, rng: np.random.Generator, shuffle: bool) -> list[Rows]:
    if not parts:
        raise UserError("There are no texts: the data set is empty.")
    maker = RowMaker(Ragged.concatenate(parts), builder)
    blocks = list(maker.blocks("train", np.arange(len(maker.documents)), rng, shuffle))
    if not blocks:
        raise UserError(f"None of the texts gives a row. Dropped: {maker.ledger.counts['dropped']}.")
    return blocks
