"""Unigram, on `tokie`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches, cut, distinct, rejoin
from shardsmith.encode.engines import require
from shardsmith.encode.engines.tokie_engine import KEEP_ASCII, Tokie, normalizer
from shardsmith.encode.pipeline import HIDDEN, Pipeline, kinds
from shardsmith.encode.reference import Reference

SPACE = "▁"
METASPACE = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always", "split": True}
# tokie starts every text with a space. Put before a part from the middle of a word, this takes the space with it.
MID_WORD = "\U0010fffd"
UNKNOWN_PENALTY = 10  # the reference scores an unknown character this far below the worst piece
VISIBLE = [chr(code) for code in range(ord("!"), ord("~") + 1)]
WINDOW_BYTES = 4 << 20  # cutting at every seam takes tens of bytes of memory for each byte
LONGEST_WORD_MB = 3  # the search for a word's best pieces takes about 200


def load(pipeline: Pipeline, reference: Reference) -> Tokie:
    steps, normalizers = pipeline.pre_tokenizers, kinds(pipeline.normalizers)
    require(steps in ([METASPACE], [{"type": "WhitespaceSplit"}, METASPACE]), "an unusual pre-tokenizer")
    require(not pipeline.model["byte_fallback"] and pipeline.model["unk_id"] is not None, "no unknown token in use")
    pieces = [piece for piece, _ in pipeline.model["vocab"]]
    adapted, sums_are_exact = _adapt(pipeline, pieces)
    doubtful_ids = list(range(len(pieces), len(adapted.model["vocab"])))
    if not sums_are_exact:
        # tokie has its own score for the unknown token, and where sums are rounded even that can tip a tie.
        doubtful_ids.append(pipeline.model["unk_id"])

    normalize = normalizer(pipeline, reference)
    bare = replace(adapted, normalizers=[], pre_tokenizers=[METASPACE])
    if steps == [METASPACE]:
        return Tokie(bare, doubtful_ids, normalize)
    seams = np.zeros((256, 256), bool)
    if sums_are_exact and set(normalizers) <= KEEP_ASCII | {"Lowercase", "Precompiled"}:
        seams = _seams(pieces, normalize)
    if normalizers == ["Precompiled"]:
        return SeamedTokie(adapted, doubtful_ids, None, seams)
    return SeamedTokie(bare, doubtful_ids, lambda text: " ".join(normalize(text).split()), seams)


def _adapt(pipeline: Pipeline, pieces: list[str]) -> tuple[Pipeline, bool]:
    """The pipeline as tokie must see it to break ties as the reference does, and whether its scores add up exactly."""
    known = set(pieces)
    require(len(known) == len(pieces) and SPACE in known, "repeated pieces, or none for a space")
    require(not any(SPACE in piece[1:] or piece.startswith("<0x") for piece in pieces), "pieces that tokie misreads")
    # tokie never takes a character for unknown if a longer piece starts there. Stand-ins catch that.
    stand_ins = sorted(set("".join(piece for piece in pieces if not piece.startswith(HIDDEN))) - known)
    listed = [score for _, score in pipeline.model["vocab"]]
    scores = np.array([*listed, *[min(listed) - UNKNOWN_PENALTY] * len(stand_ins), 0.0])
    # Its JSON parser can be one bit off, but not on whole numbers, and scaling by a power of two keeps every tie.
    sums_are_exact = not (scores * 2.0**28 % 1).any()
    scores *= 2.0**28 if sums_are_exact else 2.0**56
    require(not (scores % 1).any() and np.abs(scores).max() < 2.0**63, "scores of too wide a range")
    vocabulary = list(zip([*pieces, *stand_ins, SPACE + MID_WORD], scores.astype(np.int64).tolist(), strict=True))
    return replace(pipeline, model={**pipeline.model, "vocab": vocabulary}), sums_are_exact


def _seams(pieces: list[str], normalize: Callable[[str], str]) -> np.ndarray:
    """For each two bytes, whether they are visible ASCII that no token spans."""
    seams = np.zeros((256, 256), bool)
    normalized = list(map(normalize, VISIBLE))
    if not set(normalized) <= set(VISIBLE):
        return seams
    text = np.frombuffer(" ".join(piece for piece in pieces if not piece.startswith(HIDDEN)).encode(), np.uint8)
    spanned = np.zeros((256, 256), bool)
    spanned[text[:-1], text[1:]] = True
    unknown = list(map(ord, set(VISIBLE).difference(pieces)))
    spanned[np.ix_(unknown, unknown)] = True  # a run of unknown characters is one token
    before, after = list(map(ord, VISIBLE)), list(map(ord, normalized))
    seams[np.ix_(before, before)] = ~spanned[np.ix_(after, after)]
    return seams


class SeamedTokie(Tokie):
    """For pipelines that split at whitespace. Cuts words further, at seams, and encodes each distinct part once.

    The search for a word's best pieces is slow, and in code most long words occur once, while their parts repeat.
    """

    def __init__(
        self, pipeline: Pipeline, doubtful_ids: list[int], prepare: Callable[[str], str] | None, seams: np.ndarray
    ) -> None:
        super().__init__(pipeline, doubtful_ids, prepare)
        self._seams = seams.ravel()
        self._space = next(index for index, (piece, _) in enumerate(pipeline.model["vocab"]) if piece == SPACE)

    def encode(self, texts: Ragged) -> Ragged:
        # With this, only a part from the middle of a word starts with a visible character.
        texts = _prefix(texts, _starts_visibly(texts), "\n")
        firsts = [
            start + seam
            for start in range(WINDOW_BYTES, len(texts.values), WINDOW_BYTES)
            for seam in self._seams_in(texts.values[start : start + WINDOW_BYTES])[:1]
        ]
        stretches = cut(texts, np.array(firsts, np.int64))
        ids = Ragged.concatenate(list(map(self._encode_by_part, batches(stretches, WINDOW_BYTES))))
        return rejoin(texts, stretches, ids)

    def _seams_in(self, data: np.ndarray) -> np.ndarray:
        # A combining mark after the second character could turn it into another.
        is_seam = self._seams.take(data[:-2].astype(np.uint16) << 8 | data[1:-1]) & (data[2:] < 0x80)
        return np.flatnonzero(is_seam) + 1

    def _encode_by_part(self, texts: Ragged) -> Ragged:
        parts = cut(texts, self._seams_in(texts.values))
        distinct_parts, which = distinct(parts)
        _refuse_long_words(distinct_parts)
        mid_word = _starts_visibly(distinct_parts)
        ids = super().encode(_prefix(distinct_parts, mid_word, MID_WORD))
        # tokie gives a blank text a space, where it should have no token.
        blank = ids.lengths == 1
        blank[blank] = ids.values[ids.offsets[:-1][blank]] == self._space
        surplus = mid_word | blank
        ids = Ragged.from_lengths(np.delete(ids.values, ids.offsets[:-1][surplus]), ids.lengths - surplus)
        return rejoin(texts, parts, ids.take(which))


def _refuse_long_words(parts: Ragged) -> None:
    limit = LONGEST_WORD_MB * 10**6
    for row in np.flatnonzero(parts.lengths > limit).tolist():
        word = max(parts[row].tobytes().split(), key=len, default=b"")
        if len(word) > limit:
            raise UserError(
                f"A document holds over {LONGEST_WORD_MB} MB with no space and no other place to cut it, from "
                f"{word[:40].decode(errors='ignore')!r} on. Remove it, or set tokenizer.engine to tokenizers, which "
                "has no limit but takes up to 200 bytes of memory for each byte."
            )


def _starts_visibly(texts: Ragged) -> np.ndarray:
    flags = texts.lengths > 0
    flags[flags] = texts.values[texts.offsets[:-1][flags]] > ord(" ")
    return flags


def _prefix(texts: Ragged, where: np.ndarray, prefix: str) -> Ragged:
    added, starts = np.frombuffer(prefix.encode(), np.uint8), texts.offsets[:-1][where]
    values = np.insert(texts.values, np.repeat(starts, len(added)), np.tile(added, len(starts)))
    return Ragged.from_lengths(values, texts.lengths + len(added) * where)
