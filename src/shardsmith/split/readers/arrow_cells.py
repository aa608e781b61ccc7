"""Take the wanted columns out of Arrow record batches, for Parquet, Arrow and Hub sources alike."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.cells import Cells
from shardsmith.core.texts import from_arrow, from_bytes, to_arrow, to_bytes
from shardsmith.split import strings
from shardsmith.split.readers import input_file
from shardsmith.split.readers.input_file import InputFile, Records

TEXT_TYPES = {
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
    pa.null(),
}
MAX_ROWS = 2**13  # at a time: rows may turn long without warning
NOT_UTF8 = b"\xff"  # stands for a nested value that holds such bytes, so that its row is refused like any other


class ArrowCells:
    def __init__(self, file: InputFile, schema: pa.Schema, first_row: int = 1) -> None:
        self.next_rows = 1  # how many rows should make a block, going by those seen last
        self._file = file
        self._row = first_row
        fields = list(_fields(list(schema)))
        names = [".".join(path) for path, _ in fields]
        self.paths: list[tuple[str, ...]] = []  # of each wanted column, through the structs that hold it
        for place, position in enumerate(file.positions(names)):
            if position is None:
                self.paths.append(())
                continue
            path, kind = fields[position]
            kind = kind.value_type if pa.types.is_dictionary(kind) else kind
            if names.count(names[position]) > 1:
                raise file.column_error(place, names, "is ambiguous")
            if file.is_text(place) and kind not in TEXT_TYPES:
                raise file.column_error(place, names, f"holds {kind}, not text")
            self.paths.append(path)

    def batches(self, stored: pa.RecordBatch) -> Iterator[Records]:
        """Convert the records a block at a time."""
        start = 0
        while start < len(stored):
            part = stored.slice(start, self.next_rows)
            columns = [_cells(part, path) if path else Cells.nulls(len(part)) for path in self.paths]
            lengths = sum((cells.texts.lengths for cells in columns), np.zeros(len(part), np.int64))
            fitting = len(part) * input_file.BLOCK_BYTES // (int(lengths.sum()) + 1)
            self.next_rows = max(1, min(fitting, 4 * self.next_rows, MAX_ROWS))
            if len(part) > 8 * self.next_rows:  # the rows have turned long: take fewer
                continue
            if lengths.max() > input_file.MAX_RECORD_BYTES:
                raise self._file.too_long(self._row + int(lengths.argmax()))
            yield self._without_bad_text(columns, np.arange(self._row, self._row + len(part)))
            start += len(part)
            self._row += len(part)

    def _without_bad_text(self, columns: list[Cells], rows: np.ndarray) -> Records:
        records = self._file.records(columns, rows)
        texts = [to_arrow(cells.texts) for cells in columns]
        if all(map(strings.all_utf8, texts)):
            return records
        is_good = np.array([all(map(strings.is_utf8, row)) for row in zip(*map(to_bytes, texts), strict=True)])
        for row in rows[~is_good].tolist():
            self._file.reject(row, "the text is not UTF-8", "Mend it")
        return records.take(np.flatnonzero(is_good))


def _fields(fields: list[pa.Field], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """The columns in their order, then the fields inside structs."""
    yield from (((*above, field.name), field.type) for field in fields)
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _fields(list(field.type), (*above, field.name))


def _cells(stored: pa.RecordBatch, path: tuple[str, ...]) -> Cells:
    column = stored.column(path[0])
    for name in path[1:]:
        column = pc.struct_field(column, [name])
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_nested(kind):
        return Cells(from_bytes([_as_json(value) for value in column]), np.ones(len(column), bool))
    if pa.types.is_floating(kind):
        is_json = _flags(pc.is_finite(column.cast(pa.float64())))  # JSON has no spelling for the others
    else:
        is_json = np.full(len(column), pa.types.is_integer(kind) or pa.types.is_decimal(kind) or kind == pa.bool_())
    if kind not in TEXT_TYPES and not pa.types.is_fixed_size_binary(kind):
        column = column.cast(pa.large_string())
    # By way of bytes, because a cast to text would refuse the whole batch for one bad cell.
    texts = column.cast(pa.large_binary()).view(pa.large_string())
    if texts.null_count:
        is_json |= _flags(texts.is_null())
        texts = pc.coalesce(texts, strings.column_of([b""])[0])
    return Cells(from_arrow(texts), is_json)


def _flags(array: pa.Array) -> np.ndarray:
    """A null counts as true."""
    return np.from_dlpack(pc.or_kleene(array, array.is_null()).cast("uint8")).astype(bool)


def _as_json(value: pa.Scalar) -> bytes:
    if not value.is_valid:
        return b""
    try:
        return json.dumps(
            value.as_py(), default=lambda leaf: leaf.decode() if isinstance(leaf, bytes) else str(leaf)
        ).encode()
    except UnicodeDecodeError:
        return NOT_UTF8
