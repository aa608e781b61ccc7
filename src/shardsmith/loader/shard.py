"""Random access to the rows of one shard."""

from bisect import bisect_right
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.store.memory_map import map_file


class Shard:
    """A view of the whole file for each column, and where each record batch lies in it.

    So an open shard costs a few numbers a batch, however many rows it has, and reading a row makes no Arrow object.
    """

    def __init__(self, path: Path, size: int) -> None:
        if not path.exists() or path.stat().st_size != size:
            raise UserError(
                f"{path} is missing or has the wrong size. If a run has replaced the data set, load it again; "
                "otherwise `shardsmith verify` tells what is damaged."
            )
        mapped = map_file(path)
        batches = list(pa.ipc.open_stream(mapped))
        self.firsts = np.cumsum([0, *map(len, batches)]).tolist()
        self.offsets = np.frombuffer(mapped, np.int32)
        # For each column: its view, and for each batch where the offsets and the values start.
        self.columns: dict[str, tuple[np.ndarray, list[int], list[int]]] = {}
        for field in batches[0].schema:
            values = np.frombuffer(mapped, str(field.type.value_type))
            buffers = [batch[field.name].buffers() for batch in batches]
            self.columns[field.name] = (
                values,
                [(offsets.address - mapped.address) // self.offsets.itemsize for _, offsets, _, _ in buffers],
                [(data.address - mapped.address) // values.itemsize for _, _, _, data in buffers],
            )

    def row(self, number: int) -> list[np.ndarray]:
        """A view of the row in each column."""
        batch = bisect_right(self.firsts, number) - 1
        number -= self.firsts[batch]
        offset, views = self.offsets.item, []
        for values, offsets_at, values_at in self.columns.values():
            entry, base = offsets_at[batch] + number, values_at[batch]
            views.append(values[base + offset(entry) : base + offset(entry + 1)])
        return views

    def lengths(self, numbers: np.ndarray) -> np.ndarray:
        """How many input ids these rows store."""
        firsts = np.array(self.firsts)
        batches = np.searchsorted(firsts, numbers, "right") - 1
        entries = np.array(self.columns["input_ids"][1])[batches] + numbers - firsts[batches]
        return self.offsets[entries + 1] - self.offsets[entries]
