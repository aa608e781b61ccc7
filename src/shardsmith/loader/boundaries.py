"""Where the documents of packed rows begin and end, in each of the forms that a `transformers` model reads."""

import numpy as np

from shardsmith.core.ragged import Ragged, ranges
from shardsmith.rows.padding import padded, real_positions


def lengths_between(ids: Ragged, separator: int | None) -> Ragged:
    """The lengths of each row's documents, for rows that store none. A document ends with a separator or its row."""
    is_last = ids.values == separator
    is_last[ids.offsets[1:] - 1] = True
    lasts = np.flatnonzero(is_last)
    return Ragged.from_lengths(np.diff(lasts, prepend=-1), ids.count(lasts))


def stackable(seq_lengths: Ragged) -> np.ndarray:
    """The lengths as a matrix, filled up with zeros, so that a `DataLoader` with no collator can stack them."""
    return padded(seq_lengths, real_positions(seq_lengths.lengths, int(seq_lengths.lengths.max(initial=0))), 0)


def without_zeros(seq_lengths: Ragged) -> Ragged:
    kept = np.flatnonzero(seq_lengths.values)
    return Ragged.from_lengths(seq_lengths.values[kept], seq_lengths.count(kept))


def boundary_arguments(seq_lengths: Ragged, width: int, flat: bool) -> dict[str, np.ndarray]:
    """The arguments that keep documents apart in rows padded to `width`. A row's padding counts as one more document.

    With `flat`, they describe all the rows joined into one.
    """
    with_padding = seq_lengths.wrap([], [0])
    sizes = with_padding.values.astype(np.int64)
    sizes[with_padding.offsets[1:] - 1] = width - seq_lengths.sums()
    documents = without_zeros(Ragged(sizes, with_padding.offsets))
    lengths = documents.values
    numbers = np.arange(len(lengths)) if flat else ranges(0, documents.lengths)
    shape = (1, -1) if flat else (-1, width)
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    return {
        # Eager, SDPA and flex attention start a new document wherever the positions start again.
        "position_ids": ranges(0, lengths).reshape(shape),
        # FlashAttention looks at the positions only in a batch of one row. Linear attention reads these too.
        "cu_seq_lens_q": offsets,
        "cu_seq_lens_k": offsets,
        "max_length_q": np.array(lengths.max()),
        "max_length_k": np.array(lengths.max()),
        # Convolution and state-space kernels take no other type.
        "seq_idx": np.repeat(numbers.astype(np.int32), lengths).reshape(shape),
        # A model that makes a cache, as most do by default, ignores the boundaries in the positions.
        "use_cache": np.array(False),
    }
