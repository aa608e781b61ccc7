"""Take the wanted columns out of Arrow record batches, for Parquet, Arrow and Hub sources alike."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.texts import from_arrow, to_bytes
from shardsmith.split import strings
from shardsmith.split.readers import input_file
from shardsmith.split.readers.input_file import Batch, InputFile

TEXT_TYPES = {
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
    pa.null(),
}
MAX_ROWS = 2**13  # at a time: rows may turn long without warning


class ArrowCells:
    def __init__(self, file: InputFile, schema: pa.Schema) -> None:
        self.next_rows = 1  # how many rows should make a block, going by those seen last
        self._file = file
        self._row = 1
        fields = list(_fields(list(schema)))
        names = [".".join(path) for path, _ in fields]
        self.paths = []  # of each wanted column, through the structs that hold it
        for place, position in enumerate(file.positions(names)):
            path, kind = fields[position]
            kind = kind.value_type if pa.types.is_dictionary(kind) else kind
            if names.count(names[position]) > 1:
                raise file.column_error(file.wanted[place], names, "is ambiguous")
            if pa.types.is_nested(kind) or (place < len(file.columns) and kind not in TEXT_TYPES):
                raise file.column_error(file.wanted[place], names, f"holds {kind}, not text")
            self.paths.append(path)

    def batches(self, records: pa.RecordBatch) -> Iterator[Batch]:
        """Convert the records a block at a time."""
        start = 0
        while start < len(records):
            part = records.slice(start, self.next_rows)
            batch = [_as_text(part, path) for path in self.paths]
            lengths = sum((from_arrow(column).lengths for column in batch), np.zeros(len(part), np.int64))
            fitting = len(part) * input_file.BLOCK_BYTES // (int(lengths.sum()) + 1)
            self.next_rows = max(1, min(fitting, 4 * self.next_rows, MAX_ROWS))
            if len(part) > 8 * self.next_rows:  # the rows have turned long: take fewer
                continue
            if lengths.max() > input_file.MAX_RECORD_BYTES:
                raise self._file.too_long(self._row + int(lengths.argmax()))
            yield self._without_bad_text(batch)
            start += len(part)
            self._row += len(part)

    def _without_bad_text(self, batch: Batch) -> Batch:
        if all(map(strings.all_utf8, batch)):
            return batch
        rows = zip(*map(to_bytes, batch), strict=True)
        good = np.array([all(map(strings.is_utf8, row)) for row in rows])
        for row in np.flatnonzero(~good).tolist():
            self._file.reject(self._row + row, "the text is not UTF-8", "Mend it")
        return [strings.take(column, np.flatnonzero(good)) for column in batch]


def _fields(fields: list[pa.Field], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """The columns in their order, then the fields inside structs."""
    yield from (((*above, field.name), field.type) for field in fields)
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _fields(list(field.type), (*above, field.name))


def _as_text(records: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    column = records.column(path[0])
    for name in path[1:]:
        column = pc.struct_field(column, [name])
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type not in TEXT_TYPES and not pa.types.is_fixed_size_binary(column.type):
        column = column.cast(pa.large_string())
    # By way of bytes, because a cast to text would refuse the whole batch for one bad cell.
    texts = column.cast(pa.large_binary()).view(pa.large_string())
    return pc.coalesce(texts, strings.column_of([b""])[0]) if texts.null_count else texts
