"""Turn rows into the padded tensors that a `transformers` model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.loader.accelerate_loader import is_dispatching
from shardsmith.loader.batch import Batch
from shardsmith.loader.boundaries import boundary_arguments, lengths_between, without_zeros
from shardsmith.loader.row_list import columns_of
from shardsmith.rows.builder import RowBuilder
from shardsmith.rows.padding import IGNORE, padded, real_positions

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Collator:
    """`docs/training.md` describes the options."""

    builder: RowBuilder
    max_length: int | None = None
    pad_to_multiple_of: int = 1
    isolate_documents: bool | None = None
    tensors: Literal["torch", "numpy"] = "torch"
    shape: Literal["rows", "flat", "documents"] | None = None

    def __post_init__(self) -> None:
        if self.tensors not in ("torch", "numpy"):
            raise UserError(f"`tensors` is {self.tensors!r}: use 'torch' or 'numpy'.")
        if self.pad_to_multiple_of < 1 or (self.max_length or 0) % self.pad_to_multiple_of:
            raise UserError("`pad_to_multiple_of` must be at least 1, and `max_length` a multiple of it.")
        special = len(self.builder.prefix) + len(self.builder.suffix)
        if self.max_length is not None and self.max_length <= special:
            raise UserError(f"`max_length` leaves no room for text: raise it to at least {special + 1}.")
        self._check_isolation()

    def _check_isolation(self) -> None:
        if self.shape not in (None, "rows", "flat", "documents"):
            raise UserError(f"`shape` is {self.shape!r}: use 'rows', 'flat' or 'documents'.")
        if self._isolates and not self.builder.can_isolate:
            raise UserError(
                f"The documents of a packed `{self.builder.objective.name}` row share one target, so they cannot be "
                "isolated: leave `isolate_documents` out, or build the rows with `objective.packing: none`."
            )
        if self.shape and not self._isolates:
            raise UserError(
                f"`shape={self.shape!r}` is a way to isolate documents: it needs packed `causal` or `mlm` rows and "
                "`isolate_documents=True`. Otherwise leave it out."
            )

    @property
    def _isolates(self) -> bool:
        """Whether documents have to be kept apart. A row that is not packed holds only one."""
        if self.builder.is_causal:
            return self.isolate_documents is None or self.isolate_documents
        return bool(self.isolate_documents) and self.builder.packing != "none"

    @property
    def _shape(self) -> str:
        # Many encoders ignore the boundaries within a row and say nothing, so they get a row for each document.
        return self.shape or ("rows" if self.builder.is_causal else "documents")

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        try:
            arrays = self._collate(columns_of(rows))
        except KeyError as column:
            raise UserError(
                f"The rows have no column {column}. With `Trainer`, set `remove_unused_columns=False`."
            ) from None
        return arrays if self.tensors == "numpy" else Batch.from_arrays(arrays)

    def _collate(self, stored: Rows) -> Arrays:
        # The stored rows set the width, so those that were padded ahead keep their fixed shape.
        rows, widest = self.builder.unpad(stored), stored
        if self.max_length and stored["input_ids"].lengths.max() > self.max_length:
            rows = widest = self.builder.truncate(rows, self.max_length)
        seq_lengths = self._seq_lengths(rows) if self._isolates else None
        rows = rows | {"labels": self.builder.labels(rows, isolated=self._isolates)}
        if seq_lengths is not None and self._shape == "documents":
            rows = widest = self.builder.one_document_to_a_row(rows, seq_lengths)
            seq_lengths = None

        batch = self._padded(rows, widest)
        if "token_type_ids" in stored:
            batch["token_type_ids"] = np.zeros_like(batch["input_ids"])
        return batch if seq_lengths is None else self._isolated(batch, seq_lengths)

    def _seq_lengths(self, rows: Rows) -> Ragged:
        if "seq_lengths" in rows:
            return without_zeros(rows["seq_lengths"])
        return lengths_between(rows["input_ids"], self.builder.vocabulary.eos)

    def _padded(self, rows: Rows, widest: Rows) -> Arrays:
        inputs = rows["input_ids"]
        real = real_positions(inputs.lengths, self._width(widest["input_ids"]))
        batch = {"input_ids": padded(inputs, real, self.builder.vocabulary.filler), "attention_mask": real}
        label_width = self._width(widest.get("labels", widest["input_ids"]))
        batch["labels"] = padded(rows["labels"], real_positions(rows["labels"].lengths, label_width), IGNORE)
        return {name: matrix.astype(np.int64) for name, matrix in batch.items()}

    def _width(self, column: Ragged) -> int:
        longest = int(column.lengths.max())
        return longest + -longest % self.pad_to_multiple_of

    def _isolated(self, batch: Arrays, seq_lengths: Ragged) -> Arrays:
        if is_dispatching():
            raise UserError(
                "accelerate is cutting up each batch, which would spoil the boundaries of packed documents. Set "
                "`dispatch_batches=False`; with `Trainer`, `accelerator_config={'dispatch_batches': False}`."
            )
        # A mask makes `transformers` ignore the boundaries. Padding is a document of its own, so nothing attends to it.
        width = batch.pop("attention_mask").shape[1]
        boundaries = boundary_arguments(seq_lengths, width, flat=self.shape == "flat")
        batch = {name: matrix.reshape(boundaries["position_ids"].shape) for name, matrix in batch.items()}
        return batch | boundaries
