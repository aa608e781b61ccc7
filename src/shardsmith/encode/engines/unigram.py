"""Unigram, on `tokie`."""

from dataclasses import replace

import numpy as np

from shardsmith.encode.engines import require
from shardsmith.encode.engines.tokie_engine import Tokie, normalizer
from shardsmith.encode.pipeline import HIDDEN, Pipeline, kinds
from shardsmith.encode.reference import Reference
from shardsmith.ragged import Ragged

SPACE = "▁"
UNKNOWN_PENALTY = 10  # the reference scores an unknown character this far below the worst piece


def load(pipeline: Pipeline, reference: Reference) -> Tokie:
    steps = pipeline.pre_tokenizers
    require(kinds(steps) in (["Metaspace"], ["WhitespaceSplit", "Metaspace"]), "a pre-tokenizer other than Metaspace")
    metaspace = steps[-1]
    require(
        metaspace == {**metaspace, "replacement": SPACE, "prepend_scheme": "always", "split": True}, "odd Metaspace"
    )
    require(not pipeline.model["byte_fallback"] and pipeline.model["unk_id"] is not None, "no use for an unknown token")
    adapted, doubtful_ids = _with_exact_scores(pipeline)
    normalize = normalizer(pipeline, reference)
    bare = replace(adapted, normalizers=[], pre_tokenizers=[metaspace])
    if len(steps) == 1:
        return Tokie(bare, doubtful_ids, normalize)
    if kinds(pipeline.normalizers) == ["Precompiled"]:
        return PrecompiledTokie(adapted, doubtful_ids)
    return Tokie(bare, doubtful_ids, lambda text: " ".join(normalize(text).split()))


def _with_exact_scores(pipeline: Pipeline) -> tuple[Pipeline, list[int]]:
    """The pipeline as tokie must see it to break ties as the reference does, and the ids that stay in doubt."""
    pieces = [piece for piece, _ in pipeline.model["vocab"]]
    scores = [score for _, score in pipeline.model["vocab"]]
    known = set(pieces)
    require(len(known) == len(pieces) and SPACE in known, "repeated pieces, or none for a space")
    require(not any(SPACE in piece[1:] or piece.startswith("<0x") for piece in pieces), "pieces that tokie misreads")
    # tokie never takes a character for unknown if a longer piece starts there. Stand-ins catch that.
    stand_ins = sorted(set("".join(piece for piece in pieces if not piece.startswith(HIDDEN))) - known)
    doubtful_ids = list(range(len(pieces), len(pieces) + len(stand_ins)))
    # Its JSON parser can be one bit off, but not on whole numbers, and scaling by a power of two keeps every tie.
    unscaled = np.array(scores + [min(scores) - UNKNOWN_PENALTY] * len(stand_ins))
    scaled = unscaled * 2.0**28
    if (scaled % 1).any():
        # Sums of such scores are rounded, so even tokie's different score for the unknown token can tip a tie.
        doubtful_ids.append(pipeline.model["unk_id"])
        scaled = unscaled * 2.0**56
    require(not (scaled % 1).any() and np.abs(scaled).max() < 2.0**63, "scores of too wide a range")
    vocabulary = list(zip(pieces + stand_ins, scaled.astype(np.int64).tolist(), strict=True))
    return replace(pipeline, model={**pipeline.model, "vocab": vocabulary}), doubtful_ids


class PrecompiledTokie(Tokie):
    """With SentencePiece's own normalizer, tokie gives a blank text a space where it should have no token."""

    def __init__(self, pipeline: Pipeline, doubtful_ids: list[int]) -> None:
        super().__init__(pipeline, doubtful_ids, None)
        self._space = next(index for index, (piece, _) in enumerate(pipeline.model["vocab"]) if piece == SPACE)

    def encode(self, texts: Ragged) -> Ragged:
        ids = super().encode(texts)
        lengths = ids.lengths
        single = np.flatnonzero(lengths == 1)
        blank = single[ids.values[ids.offsets[single]] == self._space]
        lengths[blank] = 0
        return Ragged.from_lengths(np.delete(ids.values, ids.offsets[blank]), lengths)
