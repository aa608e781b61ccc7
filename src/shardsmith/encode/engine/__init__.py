"""The fast engine. It takes the reference's steps in the reference's order, each compiled and on many texts at once.

    added tokens -> normalizers -> added tokens -> pre-tokenizers -> word cache -> model

Making an engine compiles nothing and does not import Numba. Its first text does.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_arrow
from shardsmith.encode.engine.added_tokens import AddedTokens
from shardsmith.encode.engine.bpe import BPE
from shardsmith.encode.engine.normalizing import rewrite_of
from shardsmith.encode.engine.pre_tokenizing import ensure_mark, stages_of, start_mark
from shardsmith.encode.engine.stages import Encode, Rewrite, Unsupported, chain
from shardsmith.encode.engine.unigram import Unigram
from shardsmith.encode.engine.wordpiece import WordPiece
from shardsmith.encode.pipeline import Pipeline, Step
from shardsmith.encode.reference import Reference

MODELS: dict[str, Callable[[Step], Encode]] = {"BPE": BPE, "WordPiece": WordPiece, "Unigram": Unigram}
SLOT_BITS = 20  # the threads divide 2^20 slots among their word caches


class Engine:
    """Threads may call `encode` at once. They share the model, and each has caches of its own."""

    name = "shardsmith"

    def __init__(self, pipeline: Pipeline, reference: Reference, id_type: np.dtype, threads: int) -> None:
        self._slot_bits = SLOT_BITS - (threads - 1).bit_length()
        self._pipeline, self._id_type = pipeline, id_type
        self._raw_tokens = AddedTokens(pipeline.matched_tokens, False, reference)
        self._normal_tokens = AddedTokens(pipeline.matched_tokens, True, reference)
        self._start_mark = start_mark(pipeline)
        self._model = _model_of(pipeline)
        self._idle = [self._make_steps()]

    def _make_steps(self) -> tuple[list[Rewrite], Encode]:
        """The steps that learn as they go, and so serve one thread at a time."""
        normalizers = list(map(rewrite_of, self._pipeline.normalizers))
        return normalizers, chain(stages_of(self._pipeline, self._id_type, self._slot_bits), self._model)

    def encode(self, texts: Ragged) -> Ragged:
        to_arrow(texts).validate(full=True)  # on bytes that are not UTF-8, a kernel could read out of bounds
        try:
            steps = self._idle.pop()
        except IndexError:
            steps = self._make_steps()
        ids = self._encode(texts, *steps)
        self._idle.append(steps)  # not after an error, which may have left a cache half filled
        return ids

    def _encode(self, texts: Ragged, normalizers: list[Rewrite], encode_stretches: Encode) -> Ragged:
        raw = self._raw_tokens.split(texts)
        texts = raw.texts
        for normalize in normalizers:
            texts = normalize(texts)
        normal = self._normal_tokens.split(texts)
        texts = normal.texts
        if self._start_mark:
            starts_text = np.zeros(len(texts), bool)
            starts_text[normal.firsts[raw.firsts[:-1]]] = True
            texts = ensure_mark(self._start_mark, texts, starts_text)
        return raw.join(normal.join(encode_stretches(texts)))


def _model_of(pipeline: Pipeline) -> Encode:
    """A model that is not compiled runs on the reference, which then sees each distinct word once."""
    if pipeline.model["type"] in MODELS:
        with suppress(Unsupported):
            return MODELS[pipeline.model["type"]](pipeline.model)
    return Reference(replace(pipeline, normalizers=[], pre_tokenizers=[], added_tokens=[])).encode
