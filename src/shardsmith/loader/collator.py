"""Turn rows into the padded tensors that a `transformers` model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.loader.batch import columns_of
from shardsmith.rows.builder import RowBuilder
from shardsmith.rows.padding import IGNORE, padded, real_positions


@dataclass(frozen=True)
class Collator:
    builder: RowBuilder
    max_length: int | None = None
    pad_to_multiple_of: int = 1
    isolate_documents: bool = True
    tensors: Literal["torch", "numpy"] = "torch"

    def __post_init__(self) -> None:
        if self.tensors not in ("torch", "numpy"):
            raise UserError(f"`tensors` is {self.tensors!r}: use 'torch' or 'numpy'.")
        if self.pad_to_multiple_of < 1 or (self.max_length or 0) % self.pad_to_multiple_of:
            raise UserError("`pad_to_multiple_of` must be at least 1, and `max_length` a multiple of it.")
        special = len(self.builder.prefix) + len(self.builder.suffix)
        if self.max_length is not None and self.max_length <= special:
            raise UserError(f"`max_length` leaves no room for text: raise it to at least {special + 1}.")

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        try:
            batch = self._collate(columns_of(rows))
        except KeyError as column:
            raise UserError(
                f"The rows have no column {column}. With `Trainer`, set `remove_unused_columns=False`."
            ) from None
        if self.tensors == "numpy":
            return batch
        import torch

        return {name: torch.from_numpy(matrix) for name, matrix in batch.items()}

    def _collate(self, stored: Rows) -> dict[str, np.ndarray]:
        # The stored rows set the width, so those that were padded ahead keep their fixed shape.
        rows, widest = self.builder.unpad(stored), stored
        if self.max_length and stored["input_ids"].lengths.max() > self.max_length:
            rows = widest = self.builder.truncate(rows, self.max_length)
        inputs = rows["input_ids"]
        real = real_positions(inputs.lengths, self._width(widest["input_ids"]))
        batch = {"input_ids": padded(inputs, real, self.builder.vocabulary.filler), "attention_mask": real}
        if "labels" in rows:
            labelled = real_positions(rows["labels"].lengths, self._width(widest["labels"]))
            batch["labels"] = padded(rows["labels"], labelled, IGNORE)
        else:
            # The model shifts them.
            batch["labels"] = np.where(real, batch["input_ids"], np.int32(IGNORE))
        if "token_type_ids" in stored:
            batch["token_type_ids"] = np.zeros_like(real)
        if "seq_lengths" in rows and self.isolate_documents:
            batch |= _document_positions(rows["seq_lengths"], real.shape[1])
            # A document's first token does not follow from the document before it.
            batch["labels"][batch["position_ids"] == 0] = IGNORE
            # A mask makes `transformers` ignore the boundaries in `position_ids`. No real token looks ahead to padding.
            del batch["attention_mask"]
        return {name: matrix.astype(np.int64, copy=False) for name, matrix in batch.items()}

    def _width(self, column: Ragged) -> int:
        longest = int(column.lengths.max())
        return longest + -longest % self.pad_to_multiple_of


def _document_positions(seq_lengths: Ragged, width: int) -> dict[str, np.ndarray]:
    """Each token's position in its document, and that document's number in its row. Padding is one more document."""
    pieces = seq_lengths.wrap([], [0])
    lengths = pieces.values.astype(np.int64)
    lengths[pieces.offsets[1:] - 1] = width - seq_lengths.sums()
    return {
        "position_ids": ranges(0, lengths).reshape(-1, width),
        "seq_idx": np.repeat(ranges(0, pieces.lengths), lengths).reshape(-1, width),
    }
