"""Two checks against the reference: admission before the engine's first text, and an audit of every result."""

import random
import unicodedata
from pathlib import Path

import numpy as np
import tokenizers
import xxhash

from shardsmith.core.fingerprints import checksum
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings, rejoin
from shardsmith.core.user_cache import recall, remember
from shardsmith.encode.cutting import Cuts, into_passages
from shardsmith.encode.engine.stages import Encode, Unsupported
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.probes import SENTENCES, admission_probes, vocabulary_probes
from shardsmith.encode.reference import Reference

AUDIT_SHARE = 0.0005  # of the passages
LEAST_AUDITED = 2
LONGEST_AUDITED = 32 << 10  # bytes; of a longer sample, only an excerpt is
EXCERPT_BYTES = 2 << 10


def admit(encode: Encode, reference: Reference, pipeline: Pipeline, identity: object) -> None:
    """Raise `Unsupported` if the engine differs on a probe. `identity` is a JSON value that names the pipeline.

    Trying the whole vocabulary takes the reference up to a few seconds, so a pass is remembered.
    """
    _try(encode, reference, admission_probes(pipeline), "probes")
    code = [checksum(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    key = [identity, code, tokenizers.__version__, unicodedata.unidata_version]
    if recall("admissions", key) is None:
        _try(encode, reference, vocabulary_probes(pipeline), "entries of the vocabulary")
        remember("admissions", key, b"")


def _try(encode: Encode, reference: Reference, probes: list[str], kind: str) -> None:
    # The engine takes another path for a batch that is mostly ASCII.
    for is_ascii in (True, False):
        texts = from_strings([probe for probe in probes if probe.isascii() == is_ascii])
        if not _same(encode(texts), reference.encode(texts)):
            raise Unsupported(f"the engine gives other ids for some {kind}")


def cuts_hold(cuts: Cuts, reference: Reference) -> bool:
    texts = from_strings(SENTENCES)
    parts = into_passages(texts, cuts, size=1)
    return _same(rejoin(texts, parts, reference.encode(parts)), reference.encode(texts))


def sample_of(passages: Ragged) -> list[int]:
    """The text seeds the choice, so a rerun makes the same one."""
    count = min(len(passages), max(LEAST_AUDITED, round(AUDIT_SHARE * len(passages))))
    seed = xxhash.xxh3_64_intdigest(passages.offsets.tobytes() + passages.values[:LONGEST_AUDITED].tobytes())
    return random.Random(seed).sample(range(len(passages)), count)


def passes_audit(
    encode: Encode, reference: Reference, passages: Ragged, ids: Ragged, continues: np.ndarray, rows: list[int]
) -> bool:
    """Have the reference encode these passages again, each in one piece with the next if its document `continues`."""
    texts, found = [], []
    for row in rows:
        stop = row + 1 + continues[row]
        parts, part_ids = passages.slice(row, stop), ids.slice(row, stop)
        if len(parts.values) > LONGEST_AUDITED:
            ends = [parts[0][-EXCERPT_BYTES:], *([parts[1][:EXCERPT_BYTES]] if continues[row] else [])]
            parts = from_strings([end.tobytes().decode(errors="ignore") for end in ends])
            part_ids = encode(parts)
        texts.append(parts.values.tobytes().decode())
        found.append(part_ids.values.tolist())
    return found == reference.encode(from_strings(texts)).tolist()


def _same(ids: Ragged, expected: Ragged) -> bool:
    return np.array_equal(ids.offsets, expected.offsets) and np.array_equal(ids.values, expected.values)
