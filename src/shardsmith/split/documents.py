"""Records become documents: their cells are joined, the empty ones are dropped, and the rest are hashed."""

import numpy as np
import pyarrow as pa

from shardsmith.core.hashing import hash_each
from shardsmith.core.texts import from_arrow
from shardsmith.split import strings
from shardsmith.split.readers.input_file import Records
from shardsmith.split.streams import ID_KEY, Stream
from shardsmith.store.origins import OriginsBatch
from shardsmith.store.segments import ReadDocuments, StoredConversations


def documents_of(records: Records, stream: Stream) -> tuple[ReadDocuments, OriginsBatch]:
    """The documents, and the origins of all the records."""
    texts, cells, lines = _join(records.texts, stream.join), records.cells, records.lines
    is_document = from_arrow(texts).lengths > 0
    ids = None if stream.id_column is None else cells[0]
    origins = OriginsBatch(records.file, lines, is_document, ids, records.positions)
    kept = np.flatnonzero(is_document)
    if len(kept) < len(texts):
        texts, cells, lines = strings.take(texts, kept), [column.take(kept) for column in cells], lines[kept]
    hashes = hash_each(from_arrow(texts))
    groups = None
    if stream.grouped:
        *cells, group = cells
        groups = np.where(group.texts.lengths[:, None] > 0, hash_each(group.texts), hashes)
    stored = zip(stream.reading.cells, cells, strict=False)
    named = {str(wanted.column): column for wanted, column in stored if wanted.key != ID_KEY}
    conversations = _conversations(records, kept)
    return ReadDocuments(records.file, lines, from_arrow(texts), hashes, groups, named, conversations), origins


def _conversations(records: Records, kept: np.ndarray) -> StoredConversations | None:
    if records.conversations is None:
        return None
    stored = records.conversations.take(kept)
    return StoredConversations(stored, hash_each(stored))


def _join(columns: list[pa.Array], separator: str) -> pa.Array:
    joined, *others = columns
    for column in others:
        import pyarrow.compute as pc

        separators = strings.column_of([b"", separator.encode()])
        both = (from_arrow(joined).lengths > 0) & (from_arrow(column).lengths > 0)
        joined = pc.binary_join_element_wise(joined, column, strings.take(separators, both.astype(np.int64)))
    return joined
