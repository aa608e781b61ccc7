"""Records become documents: their cells are joined, the empty ones are dropped, and the rest are hashed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardsmith.core.texts import from_arrow
from shardsmith.split import strings
from shardsmith.split.readers.input_file import Batch


@dataclass(frozen=True)
class Documents:
    texts: pa.ChunkedArray
    lengths: np.ndarray  # in bytes
    hashes: np.ndarray
    groups: np.ndarray | None  # hashes of the `group_by` values

    @classmethod
    def from_records(cls, batch: Batch, join: str, grouped: bool) -> Documents:
        texts = _join(batch[:-1] if grouped else batch, join)
        lengths = from_arrow(texts).lengths
        kept = np.flatnonzero(lengths)
        if len(kept) < len(texts):
            texts = strings.take(texts, kept)
        hashes = strings.hash_each(texts)
        groups = None
        if grouped:
            values = strings.take(batch[-1], kept)
            groups = np.where(from_arrow(values).lengths[:, None] > 0, strings.hash_each(values), hashes)
        return cls(pa.chunked_array([texts]), lengths[kept], hashes, groups)

    @classmethod
    def concatenate(cls, parts: Sequence[Documents]) -> Documents:
        groups = [part.groups for part in parts if part.groups is not None]
        return cls(
            pa.chunked_array([array for part in parts for array in part.texts.chunks], pa.large_string()),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.hashes for part in parts]),
            np.concatenate(groups) if groups else None,
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice) -> Documents:
        groups = None if self.groups is None else self.groups[rows]
        return Documents(self.texts[rows], self.lengths[rows], self.hashes[rows], groups)


def _join(columns: Batch, separator: str) -> pa.Array:
    joined, *others = columns
    separators = strings.column_of([b"", separator.encode()])
    for column in others:
        import pyarrow.compute as pc

        both = (from_arrow(joined).lengths > 0) & (from_arrow(column).lengths > 0)
        joined = pc.binary_join_element_wise(joined, column, strings.take(separators, both.astype(np.int64)))
    return joined
