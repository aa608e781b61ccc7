"""The `datasets.Dataset` that holds `causal` rows. Importing this module imports `datasets`, which is slow."""

from typing import Any

import datasets

from shardsmith.loader.boundaries import stackable
from shardsmith.loader.row_list import join


class StackableDataset(datasets.Dataset):
    """Fills up the `seq_lengths` of a batch with zeros, so that a `DataLoader` with no collator can stack them.

    A transform could do that too, but `datasets` could then neither save nor stream the rows.
    """

    def __getitems__(self, keys: list[int]) -> list[dict[str, Any]]:
        """What `DataLoader` calls for a whole batch."""
        rows: list[dict[str, Any]] = super().__getitems__(keys)
        if self.format["type"] == "torch" and "seq_lengths" in rows[0]:
            filled = stackable(join([row["seq_lengths"].cpu().numpy() for row in rows]))
            for row, lengths in zip(rows, filled, strict=True):
                row["seq_lengths"] = row["seq_lengths"].new_tensor(lengths)
        return rows
