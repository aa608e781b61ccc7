"""Text to bare ids, exactly as `transformers` gives them: on the fast engine, where that can be trusted to."""

import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.core.fingerprints import checksum
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches, from_arrow, from_strings, rejoin, to_arrow
from shardsmith.encode.cutting import Cuts, allowed_cuts, into_passages
from shardsmith.encode.engine import Engine
from shardsmith.encode.engine.stages import Encode, Unsupported
from shardsmith.encode.guard import admit, cuts_hold, passes_audit, sample_of
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.reference import Reference
from shardsmith.store.vocabulary import Vocabulary

SMALL_RUN_BYTES = 1 << 20  # the reference encodes this much in the time that the engine takes to start
BATCH_BYTES = 1 << 20  # among all threads: a batch takes up to 100 times its size in memory
PASSAGE_BYTES = 8 << 10
REFERENCE_PASSAGE_BYTES = 256 << 10  # it needs cuts only to bound its memory
MOST_THREADS = 4  # more would leave each too small a batch and word cache

Texts: TypeAlias = Ragged | pa.Array | pa.ChunkedArray | list[str]  # a Ragged holds UTF-8 bytes

log = logging.getLogger(__name__)


class Encoder:
    """`tokenizer_folder` is one that `save_tokenizer` wrote.

    The engine starts once the texts so far add up to more than a small run. `documents` counts them by what encoded
    them. The ids in `reserved` are treated as special, though the tokenizer does not flag them.
    """

    def __init__(
        self,
        tokenizer_folder: Path,
        engine: str = "auto",
        parse_special_tokens: bool = False,
        threads: int = 1,
        reserved: frozenset[int] = frozenset(),
    ) -> None:
        self._arguments = (tokenizer_folder, engine, parse_special_tokens, threads, reserved)
        folder = Path(tokenizer_folder)
        self.vocabulary = Vocabulary.load(folder)
        self.documents: Counter[str] = Counter()
        self.refusal: str | None = None  # why the engine does not take this tokenizer
        self.audit_failed = False  # once true, ids from earlier calls are in doubt too
        self._threads = min(threads, MOST_THREADS)

        stored, special = Pipeline.load(folder), {*self.vocabulary.special, *reserved}
        self._spellings = [token["content"] for token in stored.added_tokens if token["id"] in special]
        self._pipeline = stored if parse_special_tokens else stored.hiding(special)
        self._identity = [checksum(folder / "tokenizer.json"), [] if parse_special_tokens else sorted(special)]
        self._reference = Reference(self._pipeline)
        self._cuts = allowed_cuts(self._pipeline)
        if not cuts_hold(self._cuts, self._reference):
            self._cuts = Cuts.NOWHERE

        self._engine: Engine | None = None
        self._bytes_seen, self._is_admitted = 0, False
        if engine == "auto":
            try:
                self._engine = Engine(self._pipeline, self._reference, self.vocabulary.id_type, self._threads)
            except Unsupported as reason:
                self.refusal = str(reason)

    def __reduce__(self) -> tuple[type, tuple]:
        # Another process loads its own.
        return type(self), self._arguments

    @property
    def engine(self) -> str:
        """What a large run would go on with."""
        return Engine.name if self._engine else Reference.name

    def expect(self, text_bytes: int) -> None:
        """Say how large the whole run is, so that in a large one even the first texts go to the engine."""
        if text_bytes >= SMALL_RUN_BYTES:
            self._bytes_seen += text_bytes

    def encode(self, texts: Texts) -> Ragged:
        """A row of ids for each text, with no special tokens added."""
        documents = _as_bytes(texts)
        self._bytes_seen += len(documents.values)
        ids = None
        if self._engine and self._bytes_seen >= SMALL_RUN_BYTES:
            ids = self._on_engine(self._engine, documents)
        self.documents += Counter({Reference.name if ids is None else Engine.name: len(documents)})
        return self._on_reference(documents) if ids is None else ids

    def spelling_special(self, texts: Texts) -> int:
        """How many of the texts spell a special token."""
        import pyarrow.compute as pc

        if not self._spellings:
            return 0
        pattern = "|".join(map(re.escape, self._spellings))
        return pc.match_substring_regex(to_arrow(_as_bytes(texts)), pattern).true_count

    def _on_engine(self, engine: Engine, documents: Ragged) -> Ragged | None:
        """None if the engine fails a check, and then it is withdrawn."""
        passages = into_passages(documents, self._cuts, PASSAGE_BYTES)
        try:
            if not self._is_admitted:
                admit(engine.encode, self._reference, self._pipeline, self._identity)
                self._is_admitted = True
            ids = self._in_batches(engine.encode, passages, self._threads)
            continues = _continues(documents, passages)
            if passes_audit(engine.encode, self._reference, passages, ids, continues, sample_of(passages)):
                return rejoin(documents, passages, ids)
            log.warning("The engine differs from %s on a sample, so the latter takes over", Reference.name)
            self.audit_failed = True
        except Unsupported as reason:
            self.refusal = str(reason)
            log.warning("The fast engine does not take this tokenizer: %s", reason)
        self._engine = None
        return None

    def _on_reference(self, documents: Ragged) -> Ragged:
        encode = self._reference.encode  # it has threads of its own
        passages = into_passages(documents, self._cuts, REFERENCE_PASSAGE_BYTES)
        ids, continues = self._in_batches(encode, passages, threads=1), _continues(documents, passages)
        if passes_audit(encode, self._reference, passages, ids, continues, np.flatnonzero(continues).tolist()):
            return rejoin(documents, passages, ids)
        log.warning("The ids of a document differ from those of its passages, so documents are encoded whole")
        self._cuts = Cuts.NOWHERE  # every earlier cut was audited, so earlier ids stand
        return self._in_batches(encode, documents, threads=1)

    def _in_batches(self, encode: Encode, texts: Ragged, threads: int) -> Ragged:
        with ThreadPoolExecutor(threads) as pool:
            parts = (pool.map if threads > 1 else map)(encode, batches(texts, BATCH_BYTES // threads))
            return Ragged.collect(parts, self.vocabulary.id_type, len(texts.values))  # few have more ids than bytes


def _continues(documents: Ragged, passages: Ragged) -> np.ndarray:
    """For each passage, whether the next one is of the same document."""
    ends = passages.offsets[1:]
    return documents.offsets[np.searchsorted(documents.offsets, ends)] != ends


def _as_bytes(texts: Texts) -> Ragged:
    if isinstance(texts, Ragged):
        return texts
    if isinstance(texts, pa.ChunkedArray):
        return Ragged.concatenate([from_arrow(array) for array in texts.chunks if len(array)] or [from_strings([])])
    return from_arrow(texts) if isinstance(texts, pa.Array) else from_strings(texts)
