"""Text to bare ids, exactly as `transformers` gives them, on the fastest engine that can be trusted to."""

import logging
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import any_part, batches, distinct, from_arrow, from_strings, rejoin, to_arrow
from shardsmith.encode.cutting import PASSAGE_BYTES, Cuts, allowed_cuts, into_passages, into_words
from shardsmith.encode.engines import Unsupported, load_engine
from shardsmith.encode.guard import Guard, differences
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.probes import SENTENCES, admission_probes
from shardsmith.encode.reference import Reference
from shardsmith.store.vocabulary import Vocabulary

BATCH_BYTES = 4 << 20
MOST_THREADS = 4  # each holds a batch in memory
AUDIT_SHARE = 0.002
LEAST_AUDITED = 4  # passages
LONGEST_AUDITED = 4 * PASSAGE_BYTES

Texts: TypeAlias = Ragged | pa.Array | pa.ChunkedArray | list[str]  # a Ragged holds UTF-8 bytes

log = logging.getLogger(__name__)


class Encoder:
    """`tokenizer_folder` is one that `save_tokenizer` wrote. `documents` counts those encoded so far, by engine."""

    def __init__(
        self, tokenizer_folder: Path, engine: str = "auto", parse_special_tokens: bool = False, threads: int = 1
    ) -> None:
        self._arguments = (tokenizer_folder, engine, parse_special_tokens, threads)
        self._threads = min(threads, MOST_THREADS)
        self.vocabulary = Vocabulary.load(Path(tokenizer_folder))
        self.documents: Counter[str] = Counter()
        stored = Pipeline.load(Path(tokenizer_folder))
        self._spellings = [token["content"] for token in stored.added_tokens if token["id"] in self.vocabulary.special]
        pipeline = stored if parse_special_tokens else stored.hiding(set(self.vocabulary.special))
        self._reference = Reference(pipeline)
        self._cuts = allowed_cuts(pipeline)
        if not self._cuts_hold():
            self._cuts = Cuts.NOWHERE
        self._by_word = engine == "auto" and self._cuts is Cuts.AT_WHITESPACE
        self._guard: Guard | None = None
        self.refusal: str | None = None  # why no fast engine took this tokenizer
        self.audit_failed = False  # once true, ids from earlier calls are in doubt too
        if engine == "auto":
            try:
                self._guard = self._admit(pipeline)
            except Unsupported as reason:
                self.refusal = str(reason)

    def __reduce__(self) -> tuple[type, tuple]:
        # Engines cannot be pickled, so a worker process loads its own.
        return type(self), self._arguments

    @property
    def engine(self) -> str:
        return self._guard.engine.name if self._guard else Reference.name

    def encode(self, texts: Texts) -> Ragged:
        """A row of ids for each text, with no special tokens added."""
        documents = _as_bytes(texts)
        passages = into_passages(documents, self._cuts)
        ids, routed = self._encode_passages(passages)
        if (self._guard or self._by_word) and not self._passes_audit(passages, ids):
            log.warning("%s differs from %s on a sample, so the latter takes over", self.engine, Reference.name)
            self._guard, self._by_word = None, False
            self.audit_failed = True
            ids, routed = self._encode_passages(passages)
        slow = int(any_part(documents, passages, routed).sum())
        self.documents += Counter({Reference.name: slow}) + Counter({self.engine: len(documents) - slow})
        return rejoin(documents, passages, ids)

    def spelling_special(self, texts: Texts) -> int:
        """How many of the texts spell a special token."""
        import pyarrow.compute as pc

        if not self._spellings:
            return 0
        pattern = "|".join(map(re.escape, self._spellings))
        return pc.match_substring_regex(to_arrow(_as_bytes(texts)), pattern).true_count

    def _encode_passages(self, passages: Ragged) -> tuple[Ragged, np.ndarray]:
        """The ids, and which passages a fast engine left to the reference, wholly or in part."""
        # A bytearray grows in place, where joining the batches at the end would hold every id twice.
        values, lengths, routed = bytearray(), [], []
        with ThreadPoolExecutor(self._threads) as pool:
            # The reference has threads of its own.
            spread = pool.map if self._guard and self._threads > 1 else map
            for ids, flags in spread(self._encode_batch, batches(passages, BATCH_BYTES)):
                values += ids.values.data
                lengths.append(ids.lengths)
                routed.append(flags)
        ids = Ragged.from_lengths(np.frombuffer(values, self.vocabulary.id_type), np.concatenate(lengths))
        return ids, np.concatenate(routed)

    def _encode_batch(self, passages: Ragged) -> tuple[Ragged, np.ndarray]:
        if not self._by_word:
            return self._encode_texts(passages)
        words = into_words(passages)
        distinct_words, which = distinct(words)
        ids, routed = self._encode_texts(distinct_words)
        return rejoin(passages, words, ids.take(which)), any_part(passages, words, routed.take(which))

    def _encode_texts(self, texts: Ragged) -> tuple[Ragged, np.ndarray]:
        if self._guard:
            ids, routed = self._guard.encode(texts)
        else:
            ids, routed = self._reference.encode(texts), np.zeros(len(texts), bool)
        return Ragged(ids.values.astype(self.vocabulary.id_type), ids.offsets), routed

    def _cuts_hold(self) -> bool:
        texts = from_strings(SENTENCES)
        parts = into_passages(texts, self._cuts, size=1)
        ids = rejoin(texts, parts, self._reference.encode(parts))
        return not differences(ids, self._reference.encode(texts)).any()

    def _admit(self, pipeline: Pipeline) -> Guard:
        guard = Guard(load_engine(pipeline, self._reference), self._reference, pipeline)
        probes = from_strings(admission_probes(pipeline))
        if differences(guard.encode(probes)[0], self._reference.encode(probes)).any():
            raise Unsupported(f"{guard.engine.name} gives other ids for some probes")
        return guard

    def _passes_audit(self, passages: Ragged, ids: Ragged) -> bool:
        """Compare a sample with the reference. The text seeds the choice, so a rerun makes the same one."""
        count = min(len(passages), max(LEAST_AUDITED, round(AUDIT_SHARE * len(passages))))
        seed = xxhash.xxh3_64_intdigest(passages.values.data)
        rows = np.array(random.Random(seed).sample(range(len(passages)), count), np.int64)
        is_long = passages.lengths[rows] > LONGEST_AUDITED
        excerpts = from_strings(
            [passages[row][:PASSAGE_BYTES].tobytes().decode(errors="ignore") for row in rows[is_long]]
        )
        sample = Ragged.concatenate([passages.take(rows[~is_long]), excerpts])
        found = [ids.take(rows[~is_long]), *([self._encode_batch(excerpts)[0]] if len(excerpts) else [])]
        return not differences(Ragged.concatenate(found), self._reference.encode(sample)).any()


def _as_bytes(texts: Texts) -> Ragged:
    if isinstance(texts, Ragged):
        return texts
    if isinstance(texts, pa.ChunkedArray):
        return Ragged.concatenate([from_arrow(array) for array in texts.chunks if len(array)] or [from_strings([])])
    return from_arrow(texts) if isinstance(texts, pa.Array) else from_strings(texts)
